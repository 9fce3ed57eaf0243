#include "core/extract/converter.h"

#include <unistd.h>

#include "core/extract/sandbox.h"

#define MOST_ARGUMENTS 32

/* NULL if there is none. */
static char *find_program(const char *name)
{
    const char *folders = getenv("PATH");
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? memory_print("%s", name) : NULL;
    for (struct bytes rest = bytes_of(folders ? folders : "/usr/bin"); rest.size;) {
        const struct bytes folder = bytes_cut(&rest, ':');
        char *path = memory_print("%.*s/%s", (int)folder.size, (const char *)folder.at, name);
        if (folder.size && access(path, X_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

enum unread converter_read(struct extractor *extractor, enum converter converter, struct bytes data,
                           struct buffer *out)
{
    char *command = memory_print("%s", extractor->options->converters[converter]), *rest;
    char *arguments[MOST_ARGUMENTS + 1] = {strtok_r(command, " ", &rest)};
    for (size_t i = 1; i < MOST_ARGUMENTS && arguments[i - 1]; i++)
        arguments[i] = strtok_r(NULL, " ", &rest);
    char *program = arguments[0] ? find_program(arguments[0]) : NULL;
    const struct sandbox_job job = {program, arguments, .input = data,
                                    .most_output = extractor_text_room(extractor, out)};
    struct buffer text = {0};
    const enum unread unread = program ? sandbox_run(extractor, &job, &text) : UNREAD_NO_CONVERTER;
    charset_decode_undeclared(bytes_trim(buffer_bytes(&text)), out);
    buffer_free(&text);
    free(program);
    free(command);
    return unread;
}

/* Many are encrypted with an empty password, so only a failure shows that one is needed. */
enum unread pdf_read(struct extractor *extractor, struct bytes data, struct buffer *out)
{
    const enum unread unread = converter_read(extractor, CONVERTER_PDF, data, out);
    return unread == UNREAD_DAMAGED && bytes_search(data, 0, "/Encrypt") < data.size
               ? UNREAD_ENCRYPTED
               : unread;
}
