#include "tools/train/subset.h"

#include <string.h>

#include "core/base/memory.h"

struct subset subset_new(size_t most)
{
    return (struct subset){memory_new(most, sizeof(uint32_t)), 0};
}

struct subset subset_of_all(size_t count)
{
    struct subset all = subset_new(count);
    while (all.count < count)
        subset_add(&all, all.count);
    return all;
}

struct subset subset_copy(struct subset subset)
{
    struct subset copy = subset_new(subset.count);
    memcpy(copy.indexes, subset.indexes, (copy.count = subset.count) * sizeof *copy.indexes);
    return copy;
}

static int ascending(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct subset subset_of_highest(const float *values, size_t value_count, size_t count)
{
    uint64_t *ranks = memory_new(value_count, sizeof *ranks);
    for (size_t i = 0; i < value_count; i++) {
        uint32_t bits; /* which order as such floats do */
        memcpy(&bits, &values[i], sizeof bits);
        ranks[i] = (uint64_t)~bits << 32 | i;
    }
    qsort(ranks, value_count, sizeof *ranks, ascending);
    struct subset highest = subset_new(LESSER(count, value_count));
    while (highest.count < LESSER(count, value_count))
        subset_add(&highest, (uint32_t)ranks[highest.count]);
    free(ranks);
    return highest;
}

void subset_shuffle(struct subset subset, uint64_t *seed)
{
    for (size_t left = subset.count; left > 1; left--) {
        *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
        size_t pick = (*seed >> 32) * left >> 32;
        uint32_t picked = subset.indexes[pick];
        subset.indexes[pick] = subset.indexes[left - 1];
        subset.indexes[left - 1] = picked;
    }
}
