#include "run/tap/pieces.h"

#include "core/base/memory.h"

static uint64_t end_of(const struct piece *piece)
{
    return piece->start + piece->size;
}

static size_t first_ending_after(const struct pieces *pieces, uint64_t place)
{
    size_t low = 0, high = pieces->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (end_of(pieces_at(pieces, middle)) > place)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void make_room(struct pieces *pieces)
{
    if (pieces->first + pieces->count < pieces->capacity)
        return;
    pieces->capacity = GREATER(pieces->capacity, 2 * pieces->count + 4);
    pieces->items = memory_resize(pieces->items, pieces->capacity, sizeof(struct piece *));
    memmove(pieces->items, pieces->items + pieces->first, pieces->count * sizeof(struct piece *));
    pieces->first = 0;
}

static void insert(struct pieces *pieces, size_t index, uint64_t start, struct bytes data,
                   uint32_t ack)
{
    struct piece *piece = memory_resize(NULL, 1, sizeof *piece + data.size);
    *piece = (struct piece){start, (uint32_t)data.size, ack};
    memcpy(piece->data, data.at, data.size);
    make_room(pieces);
    struct piece **place = pieces->items + pieces->first + index;
    memmove(place + 1, place, (pieces->count++ - index) * sizeof(struct piece *));
    *place = piece;
    pieces->bytes += piece->size;
}

void pieces_add(struct pieces *pieces, uint64_t start, struct bytes data, uint32_t ack)
{
    for (size_t index = first_ending_after(pieces, start); data.size; index++) {
        const struct piece *next = index < pieces->count ? pieces_at(pieces, index) : NULL;
        size_t step;
        if (next && next->start <= start) {
            step = end_of(next) - start;
        } else {
            step = next ? LESSER(data.size, next->start - start) : data.size;
            insert(pieces, index, start, bytes_first(data, step), ack);
        }
        start += step;
        data = bytes_after(data, step);
    }
}

struct piece *pieces_take(struct pieces *pieces)
{
    struct piece *piece = pieces->items[pieces->first++];
    pieces->bytes -= piece->size;
    if (--pieces->count == 0)
        pieces_free(pieces);
    return piece;
}

void pieces_free(struct pieces *pieces)
{
    for (size_t i = 0; i < pieces->count; i++)
        free(pieces->items[pieces->first + i]);
    free(pieces->items);
    *pieces = (struct pieces){0};
}
