#include "run/input/text_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/text/binary.h"
#include "run/input/source.h"

static bool always(void *context, struct bytes start)
{
    (void)context;
    (void)start;
    return true;
}

bool text_file_read(const char *path, const char *charset, size_t limit, struct buffer *text,
                    struct error *error)
{
    int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct source source = {fd, charset, .may_guess = always};
    if (source.fd < 0)
        return fail(error, "cannot read %s: %m", path);
    while (source.state < SOURCE_ENDED && text->size <= limit)
        text->size += source_read(&source, buffer_room(text, MIB), MIB);
    close(source.fd);
    source_free(&source);
    if (source.guess)
        log_warning("%s %s", path, source_guess_warning(&source));
    if (source.guess == GUESS_WINDOWS) {
        struct buffer raw = *text;
        *text = (struct buffer){0};
        charset_decode_by_guess(buffer_bytes(&raw), text);
        buffer_free(&raw);
    }
    if (text->size > limit)
        return fail(error, "%s is larger than %s", path, size_text(limit).text);
    return (source.state == SOURCE_ENDED && is_text(buffer_bytes(text), &source.failure)) ||
           fail(error, "cannot read %s: %s", path, source.failure.why.text);
}
