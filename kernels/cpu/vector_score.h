/* Token keys to sums. Each pass packs its survivors for the next, so that the dear steps run on
 * full vectors and nothing branches on whether a term is known. */
#pragma once

#include "kernels/cpu/vector.h"

/* Appends to the candidates those of keys [from, to) that pass their bucket's filter. */
static inline size_t filter_terms(const struct term_table *table, const struct keys *terms,
                                  size_t from, size_t to, struct candidates *out, size_t count)
{
    const uint32_t *buckets = table->buckets;
    const uint32_t shift = table->shape.bucket_shift;
    for (size_t i = from; i < to; i += LANES) {
        lanes high = lanes_load(terms->high + i), low = lanes_load(terms->low + i);
        lanes bucket = lanes_gather(buckets, high >> shift);
        lanes both_set = bucket >> KEY_FILTER_BIT_A(low) & bucket >> KEY_FILTER_BIT_B(low);
        uint32_t passed = lanes_zero(~both_set & 1) & (uint32_t)first_bits(to - i);
        lanes_pack(out->high + count, high, passed);
        lanes_pack(out->low + count, low, passed);
        lanes_pack(out->bucket + count, bucket, passed);
        count += count_bits(passed);
    }
    return count;
}

/* Makes the first `count` terms one token longer; `skip` is their present length. */
static inline void lengthen_terms(struct keys *longer, const struct keys *terms,
                                  const struct keys *tokens, size_t skip, size_t count)
{
    for (size_t i = 0; i < count; i += LANES) {
        lanes high = lanes_load(terms->high + i), low = lanes_load(terms->low + i);
        lanes_store(longer->high + i, KEY_HALF_APPEND(high, lanes_load(tokens->high + i + skip)));
        lanes_store(longer->low + i, KEY_HALF_APPEND(low, lanes_load(tokens->low + i + skip)));
    }
}

static inline size_t confirm_candidates(const struct term_table *table, const struct candidates *in,
                                        size_t count, uint32_t *slots)
{
    const uint32_t *rows = (const uint32_t *)table->rows;
    const uint32_t slot_count = table->shape.slots, row_words = table->shape.row_bytes / 4;
    const uint32_t high_mask = key_high(table_key_mask(&table->shape));
    size_t found = 0;
    for (size_t i = 0; i < count; i += LANES) {
        lanes high = lanes_load(in->high + i), low = lanes_load(in->low + i);
        lanes slot = lanes_scale(KEY_SCATTER(high, low, lanes_load(in->bucket + i)), slot_count);
        lanes row = slot * row_words;
        lanes differ =
            (lanes_gather(rows, row) ^ low) | ((lanes_gather(rows + 1, row) ^ high) & high_mask);
        uint32_t same = lanes_zero(differ) & (uint32_t)first_bits(count - i);
        lanes_pack(slots + found, slot, same);
        found += count_bits(same);
    }
    return found;
}

static size_t find(const struct term_table *table, struct stretch *stretch, uint32_t *slots)
{
    const struct keys *tokens = table->shape.exact ? &stretch->whole : &stretch->stems;
    const struct keys *terms = tokens; /* indexed by their first token */
    size_t candidates = 0;
    uint32_t lengths = table->shape.lengths;
    for (uint32_t extra = 0; lengths && extra < stretch->count; extra++, lengths >>= 1) {
        size_t from = stretch->history > extra ? stretch->history - extra : 0;
        size_t to = stretch->count - extra;
        if (extra > 0) {
            lengthen_terms(&stretch->terms, terms, tokens, extra, to);
            terms = &stretch->terms;
        }
        if (lengths & 1)
            candidates = filter_terms(table, terms, from, to, &stretch->candidates, candidates);
    }
    return confirm_candidates(table, &stretch->candidates, candidates, slots);
}

_Static_assert(STRETCH_TERMS <= 1 << 16, "16-bit weights are summed in 32-bit lanes");

/* Sums whole rows, the key's lanes too, and leaves those out at the end. */
static inline void add_rows(const struct term_table *table, const uint32_t *slots, size_t count,
                            int64_t *sums)
{
    const uint32_t used_lanes = TRAINED_KEY_LANES + table->shape.columns;
    for (uint32_t first = 0; first < used_lanes; first += 2 * LANES) {
        lanes left = {0}, right = {0};
        bool wide = used_lanes - first > LANES;
        for (size_t i = 0; i < count; i++) {
            const int16_t *row = (const int16_t *)table_row(table, slots[i]) + first;
            left += lanes_widen(row);
            if (wide)
                right += lanes_widen(row + LANES);
        }
        uint32_t sum[2 * LANES];
        lanes_store(sum, left);
        lanes_store(sum + LANES, right);
        for (uint32_t lane = first ? first : TRAINED_KEY_LANES;
             lane < used_lanes && lane < first + 2 * LANES; lane++)
            sums[lane - TRAINED_KEY_LANES] += (int32_t)sum[lane - first];
    }
}

static void add(const struct term_table *table, const uint32_t *slots, size_t count, int64_t *sums)
{
    if (table->shape.columns > 1) {
        add_rows(table, slots, count, sums);
        return;
    }
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += table_weight(table, slots[i], 0);
    *sums += sum;
}
