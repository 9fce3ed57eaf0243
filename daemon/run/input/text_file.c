#include "run/input/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/text/binary.h"
#include "run/input/source.h"

bool text_file_read(const char *path, const char *charset, size_t limit, struct buffer *text,
                    struct error *error)
{
    int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct source source = {fd, charset};
    if (source.fd < 0)
        return fail(error, "cannot read %s: %m", path);
    while (source.state < SOURCE_ENDED && text->size <= limit)
        text->size += source_read(&source, buffer_room(text, MIB), MIB);
    close(source.fd);
    source_free(&source);
    bool good =
        text->size <= limit || fail(error, "%s is larger than %s", path, size_text(limit).text);
    good =
        good && ((source.state == SOURCE_ENDED && is_text(buffer_bytes(text), &source.failure)) ||
                 fail(error, "cannot read %s: %s", path, source.failure.why.text));
    if (good && !source.charset) {
        struct buffer raw = *text;
        *text = (struct buffer){0};
        if (!charset_decode_undeclared(buffer_bytes(&raw), text))
            log_warning("%s " UNDECLARED_WARNING, path);
        buffer_free(&raw);
    }
    return good;
}
