#include "run/input/layers.h"

void read_ahead_fill(struct source *source, struct read_ahead *ahead, layer_read *beneath)
{
    if (ahead->beneath >= SOURCE_ENDED)
        return;
    buffer_drop_front(&ahead->bytes, ahead->taken);
    ahead->taken = 0;
    ahead->bytes.size += beneath(source, buffer_room(&ahead->bytes, AHEAD_BYTES), AHEAD_BYTES);
    ahead->beneath = source->state;
}

void read_ahead_show_state(struct source *source, struct read_ahead *ahead, bool has_more)
{
    source->state = has_more ? SOURCE_FLOWING : ahead->beneath;
    ahead->has_more = has_more;
}

size_t read_ahead_pass_on(struct source *source, struct read_ahead *ahead, layer_read *beneath,
                          uint8_t *to, size_t size)
{
    struct bytes given = bytes_first(read_ahead_bytes(ahead), size);
    ahead->has_more = false;
    if (given.size == 0 && ahead->beneath < SOURCE_ENDED)
        return beneath(source, to, size);
    memcpy(to, given.at, given.size);
    ahead->taken += given.size;
    read_ahead_show_state(source, ahead, read_ahead_bytes(ahead).size > 0);
    read_ahead_trim(ahead);
    return given.size;
}

/* No magic number has a line ending in it, so a client that sends one short line is not kept
 * waiting. */
bool read_ahead_start(struct source *source, struct read_ahead *ahead, layer_read *beneath)
{
    read_ahead_fill(source, ahead, beneath);
    struct bytes start = read_ahead_bytes(ahead);
    return ahead->recognised = start.size >= MAGIC_BYTES || bytes_has(start, '\n') ||
                               ahead->beneath >= SOURCE_ENDED;
}

void read_ahead_trim(struct read_ahead *ahead)
{
    if (read_ahead_bytes(ahead).size)
        return;
    buffer_free(&ahead->bytes);
    ahead->taken = 0;
}
