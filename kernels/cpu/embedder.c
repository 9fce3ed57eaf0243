#include "kernels/cpu/embedder.h"

#define MOST_CACHED_WORDS ((size_t)1 << 17)
#define MOST_CACHE_BYTES ((size_t)24 << 20)

static size_t entry_bytes(const struct embedding_shape *shape)
{
    return (ROUNDED_SUMS_BYTES(shape->width) + sizeof(struct cached_word) + 63) / 64 * 64;
}

/* Without character n-grams a word is one row, and there is nothing to remember. */
static size_t entry_count(const struct embedding_shape *shape)
{
    size_t fitting = MOST_CACHE_BYTES / entry_bytes(shape);
    return !shape->longest ? 0 : fitting < MOST_CACHED_WORDS ? fitting : MOST_CACHED_WORDS;
}

size_t embedder_bytes(const struct embedding_shape *shape)
{
    return sizeof(struct embedder) + entry_count(shape) * entry_bytes(shape);
}

struct embedder *embedder_start(void *memory, const struct embedding_table *table)
{
    struct embedder *embedder = memory;
    embedder->table = *table;
    embedder->entry_bytes = entry_bytes(&table->shape);
    embedder->entry_count = entry_count(&table->shape);
    return embedder;
}
