#include "input/source.h"

#include <errno.h>
#include <unistd.h>

#include "base/utf8.h"

static size_t read_descriptor(struct source *source, uint8_t *to, size_t size)
{
    ssize_t got = read(source->fd, to, size);
    if (got >= 0) {
        source->state = got ? SOURCE_FLOWING : SOURCE_ENDED;
        source->bytes_read += (size_t)got;
        return (size_t)got;
    }
    if (errno == EAGAIN || errno == EINTR) {
        source->state = SOURCE_DRY;
        return 0;
    }
    bool vanished = errno == ECONNRESET || errno == ETIMEDOUT || errno == EHOSTUNREACH;
    source->state = vanished ? SOURCE_CUT : SOURCE_DAMAGED;
    (void)reject(&source->failure, REJECT_TRUNCATED, "the input broke off: %m");
    return 0;
}

size_t source_read(struct source *source, uint8_t *to, size_t size)
{
    if (source->recognised)
        return read_descriptor(source, to, size);
    memcpy(to, source->start, source->start_size);
    size_t got = read_descriptor(source, to + source->start_size, size - source->start_size);
    struct bytes start = {to, source->start_size + got}, mark = bytes_of(UTF8_BYTE_ORDER_MARK);
    if (start.size < mark.size && source->state < SOURCE_ENDED &&
        bytes_equal(start, bytes_first(mark, start.size))) {
        memcpy(source->start, to, source->start_size = start.size);
        return 0;
    }
    source->recognised = true;
    if (!bytes_start_with(start, UTF8_BYTE_ORDER_MARK))
        return start.size;
    memmove(to, to + mark.size, start.size - mark.size);
    return start.size - mark.size;
}
