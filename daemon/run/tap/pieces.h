/* Bytes that came before their turn, in order and without overlap: the first copy of a byte wins.
 * Memory follows what has come, never the distance between. All zeros is empty. */
#pragma once

#include "core/base/bytes.h"

struct piece {
    uint64_t start;
    uint32_t size;
    uint32_t ack; /* of the segment that brought it */
    uint8_t data[];
};

struct pieces {
    struct piece **items;
    uint32_t first, count, capacity;
    uint32_t bytes;
};

void pieces_add(struct pieces *pieces, uint64_t start, struct bytes data, uint32_t ack);

/* Takes the first out, for the caller to free. */
struct piece *pieces_take(struct pieces *pieces);
void pieces_free(struct pieces *pieces);

static inline const struct piece *pieces_at(const struct pieces *pieces, size_t index)
{
    return pieces->items[pieces->first + index];
}

/* With the allocator's share. */
static inline size_t pieces_memory(const struct pieces *pieces)
{
    return pieces->bytes + pieces->count * (sizeof(struct piece) + 16) +
           pieces->capacity * sizeof(struct piece *);
}
