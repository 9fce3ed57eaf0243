#pragma once

#include <stddef.h>
#include <stdint.h>

/* Some documents, rows or terms, by their indexes. Its owner frees those. */
struct subset {
    uint32_t *indexes;
    size_t count;
};

/* Empty, with room for `most`. */
struct subset subset_new(size_t most);
struct subset subset_of_all(size_t count);
struct subset subset_copy(struct subset subset);

/* The `count` indexes with the highest values, highest first; the lowest index wins a tie. The
 * values must not be negative. */
struct subset subset_of_highest(const float *values, size_t value_count, size_t count);

/* The same order on every machine. */
void subset_shuffle(struct subset subset, uint64_t *seed);

static inline void subset_add(struct subset *subset, size_t index)
{
    subset->indexes[subset->count++] = (uint32_t)index;
}
