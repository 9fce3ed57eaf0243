/* The keys of the parts of a vector of tokens at once, as kernels/word_parts.h defines them. The
 * stems stay in registers, and each run is one shift away from the last. */
#pragma once

#include "kernels/cpu/vector.h"

/* Half a vector of tokens. */
struct stems {
    wide_lanes first, second;
    wide_lanes is_wide, is_widest; /* all ones where letters have at least two bytes, or three */
};

static inline struct stems stems_of(wide_lanes first, wide_lanes second)
{
    const wide_lanes lead = first & 0xff;
    return (struct stems){first, second, -((TWO_BYTE_SCRIPTS - 1 - lead) >> 63),
                          -((THREE_BYTE_SCRIPTS - 1 - lead) >> 63)};
}

/* Each lane gets the value for its width. */
static inline wide_lanes by_width(const struct stems *stems, uint64_t one, uint64_t two,
                                  uint64_t three)
{
    return one ^ (stems->is_wide & (one ^ two)) ^ (stems->is_widest & (two ^ three));
}

/* Masks of the first so many bytes, which are given for each width; of one half of the stem. */
static inline wide_lanes bytes_by_width(const struct stems *stems, int32_t half, uint32_t one,
                                        uint32_t two, uint32_t three)
{
    return by_width(stems, low_bytes((int32_t)one - 8 * half), low_bytes((int32_t)two - 8 * half),
                    low_bytes((int32_t)three - 8 * half));
}

static inline wide_lanes absorb_stems(uint64_t seed, wide_lanes first, wide_lanes second)
{
    wide_lanes mixed = KEY_MIX_FIRST(wide_times, first ^ seed);
    mixed = KEY_MIX_BOTH(wide_times, mixed, second);
    return KEY_SPREAD(mixed);
}

static inline wide_lanes keys_of_letters(const struct stems *stems, uint64_t seed, uint32_t letters)
{
    return absorb_stems(
        seed, stems->first & bytes_by_width(stems, 0, letters, 2 * letters, 3 * letters),
        stems->second & bytes_by_width(stems, 1, letters, 2 * letters, 3 * letters));
}

/* Not zero where a stem is long enough for that prefix. */
static inline wide_lanes beyond_least(const struct stems *stems, uint32_t index)
{
    const uint32_t one = prefix_least_bytes(index, 1), two = prefix_least_bytes(index, 2),
                   three = prefix_least_bytes(index, 3);
    return (stems->first & ~bytes_by_width(stems, 0, one, two, three)) |
           (stems->second & ~bytes_by_width(stems, 1, one, two, three));
}

static inline void drop_letter(struct stems *stems)
{
    const wide_lanes bits = by_width(stems, 8, 16, 24);
    stems->first = stems->first >> bits | stems->second << (64 - bits);
    stems->second >>= bits;
}

/* A bit for each token of both halves whose value is not zero. */
static inline uint32_t tokens_where(wide_lanes left, wide_lanes right)
{
    lanes high, low;
    split_keys(left, right, &high, &low);
    return ~lanes_zero(high | low) & (uint32_t)first_bits(LANES);
}

static inline uint32_t store_parts(struct part_keys *parts, uint32_t count, wide_lanes left,
                                   wide_lanes right, uint32_t chosen)
{
    lanes high, low;
    split_keys(left, right, &high, &low);
    lanes_pack(parts->high + count, high, chosen);
    lanes_pack(parts->low + count, low, chosen);
    return count + count_bits(chosen);
}

/* Appends the parts of the `present` tokens to the `count` that there are. Returns the new count.
 */
static inline uint32_t add_word_parts(struct stems a, struct stems b, uint32_t present,
                                      struct part_keys *parts, uint32_t count)
{
    const uint32_t third_letter = PART_FIRST_PREFIX + 1;
    uint32_t chosen = present & ~tokens_where(a.first & 0xc0, b.first & 0xc0);
    if (chosen)
        count = store_parts(
            parts, count,
            absorb_stems(SEED_OF_SHAPE, a.first & PART_SHAPE_BITS, a.second & PART_SHAPE_BITS),
            absorb_stems(SEED_OF_SHAPE, b.first & PART_SHAPE_BITS, b.second & PART_SHAPE_BITS),
            chosen);
#pragma GCC unroll 3
    for (uint32_t index = PART_FIRST_PREFIX; index < PART_FIRST_RUN; index++)
        count =
            store_parts(parts, count, keys_of_letters(&a, SEED_OF_PREFIX, prefix_letters(index)),
                        keys_of_letters(&b, SEED_OF_PREFIX, prefix_letters(index)),
                        present & tokens_where(beyond_least(&a, index), beyond_least(&b, index)));
    while ((chosen = present & tokens_where(beyond_least(&a, third_letter),
                                            beyond_least(&b, third_letter)))) {
        count = store_parts(parts, count, keys_of_letters(&a, SEED_OF_RUN, PART_RUN_LETTERS),
                            keys_of_letters(&b, SEED_OF_RUN, PART_RUN_LETTERS), chosen);
        drop_letter(&a);
        drop_letter(&b);
    }
    return count;
}
