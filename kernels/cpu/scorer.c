#include "kernels/cpu/scorer.h"

#include <stdlib.h>
#include <string.h>

struct tally {
    struct term_table table;
    /* To count once: a bit per slot, and the slots whose bits must be cleared afterwards. */
    uint64_t *seen;
    uint32_t *counted;
    size_t counted_size;
};

struct scorer {
    struct stretch stretch;
    alignas(64) uint32_t found[STRETCH_TERMS];
    const struct cpu_kernel *kernel;
    bool want_whole;
    uint32_t max_tokens;
    size_t totals_length, count;
    struct tally tallies[];
};

size_t totals_length(const struct term_table *tables, size_t count)
{
    size_t length = 1;
    for (size_t i = 0; i < count; i++)
        length += table_totals(&tables[i].shape);
    return length;
}

struct scorer *scorer_create(const struct cpu_kernel *kernel, const struct term_table *tables,
                             size_t count)
{
    size_t size = (sizeof(struct scorer) + count * sizeof(struct tally) + 63) / 64 * 64;
    struct scorer *scorer = aligned_alloc(64, size);
    if (!scorer)
        return NULL;
    memset(scorer, 0, size);
    scorer->kernel = kernel;
    scorer->count = count;
    scorer->max_tokens = 1;
    scorer->totals_length = totals_length(tables, count);
    for (size_t i = 0; i < count; i++) {
        const struct table_shape *shape = &tables[i].shape;
        struct tally *tally = &scorer->tallies[i];
        tally->table = tables[i];
        scorer->want_whole |= shape->exact != 0;
        if (table_max_tokens(shape) > scorer->max_tokens)
            scorer->max_tokens = table_max_tokens(shape);
        if (!shape->once)
            continue;
        tally->seen = calloc(shape->slots / 64 + 1, sizeof *tally->seen);
        tally->counted = calloc((size_t)shape->slots + 1, sizeof *tally->counted);
        if (!tally->seen || !tally->counted) {
            scorer_destroy(scorer);
            return NULL;
        }
    }
    return scorer;
}

void scorer_destroy(struct scorer *scorer)
{
    for (size_t i = 0; scorer && i < scorer->count; i++) {
        free(scorer->tallies[i].seen);
        free(scorer->tallies[i].counted);
    }
    free(scorer);
}

/* Copies the slots not seen before to `fresh`. No branch: repeats come at random. */
static size_t keep_fresh(uint64_t *seen, const uint32_t *slots, size_t count, uint32_t *fresh)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t slot = slots[i];
        uint64_t before = seen[slot / 64], after = before | 1ULL << slot % 64;
        seen[slot / 64] = after;
        fresh[kept] = slot;
        kept += before < after;
    }
    return kept;
}

static void forget_document(struct tally *tally)
{
    uint64_t *seen = tally->seen;
    for (size_t i = 0, count = tally->counted_size; i < count; i++)
        seen[tally->counted[i] / 64] = 0;
    tally->counted_size = 0;
}

static void score_stretch(struct scorer *scorer, int64_t *totals,
                          const struct hit_listener *listener)
{
    *totals++ += scorer->stretch.count - scorer->stretch.history;
    for (size_t i = 0; i < scorer->count; i++) {
        struct tally *tally = &scorer->tallies[i];
        uint32_t *slots = scorer->found;
        size_t count = scorer->kernel->find(&tally->table, &scorer->stretch, slots);
        if (tally->seen) {
            slots = tally->counted + tally->counted_size;
            count = keep_fresh(tally->seen, scorer->found, count, slots);
            tally->counted_size += count;
        }
        totals[0] += (int64_t)count;
        scorer->kernel->add(&tally->table, slots, count, totals + 1);
        if (listener)
            listener->heard(listener->context, i, slots, count);
        totals += table_totals(&tally->table.shape);
    }
}

bool scorer_run(struct scorer *scorer, const uint8_t *text, size_t size, enum text_syntax syntax,
                int64_t *totals, const struct hit_listener *listener)
{
    memset(totals, 0, scorer->totals_length * sizeof *totals);
    stretch_start(&scorer->stretch, text, size, syntax, scorer->want_whole);
    while (stretch_advance(&scorer->stretch, scorer->kernel, scorer->max_tokens))
        score_stretch(scorer, totals, listener);
    for (size_t i = 0; i < scorer->count; i++)
        forget_document(&scorer->tallies[i]);
    return !scorer->stretch.scanner.gave_up;
}
