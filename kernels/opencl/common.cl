/* What the two families of kernels share. The host defines GROUP_SIZE and USE_FILTER.
 *
 * Each family has a kernel that turns text into token keys, run once for a batch, and one that
 * turns keys into sums, run once for each model. They take the same arguments. */

#define TOKENISE_PARAMETERS                                                                  \
    __global const struct piece *pieces, uint first_piece, uint piece_count,                 \
        __global long *results, uint row_size, __global const uchar *text,                   \
        __global const uint *glyphs, __global const uint *tag_events, __global ulong *stems, \
        __global ulong *wholes, __global struct stem *stem_bytes, uint want_stems,           \
        uint want_wholes, uint want_bytes

#define SCORE_PARAMETERS(input)                                                     \
    __global const struct piece *pieces, uint first_piece, uint piece_count,        \
        __global long *results, uint row_size, input, __global const uint *buckets, \
        __global const uchar *rows, struct table_shape shape, uint totals_offset,   \
        __global uint *seen, __global const struct stem *stem_bytes

#define STORE_KEYS(index, token)                    \
    do {                                            \
        if (want_stems)                             \
            stems[index] = (token).stem;            \
        if (want_wholes)                            \
            wholes[index] = (token).whole;          \
        if (want_bytes)                             \
            stem_bytes[index] = (token).stem_bytes; \
    } while (0)

/* For functions that are given local memory. If one stays out of line, the optimiser moves the
 * variable's address into it, and PoCL 3 then shares that variable between work-groups. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define MAX_PROBES 48

static inline uint first_probe(uint slot, uint size)
{
    return mul_hi(slot * 0x9e3779b1U, size);
}

/* Defines a function that tells whether this is the document's first use of `slot`. If its set is
 * too full to say, `*overflow` is set and a CPU scores the document. `claim` takes an empty place.
 */
#define DEFINE_FIRST_USE(name, space, claim)                                                 \
    ALWAYS_INLINE bool name(space uint *set, uint size, uint slot, bool *overflow)           \
    {                                                                                        \
        for (uint probes = 0, at = first_probe(slot, size); probes < MAX_PROBES; probes++) { \
            uint before = claim(set + at, 0, slot + 1);                                      \
            if (before == 0 || before == slot + 1)                                           \
                return before == 0;                                                          \
            at = at + 1 == size ? 0 : at + 1;                                                \
        }                                                                                    \
        *overflow = true;                                                                    \
        return false;                                                                        \
    }

static inline uint claim_alone(__global uint *place, uint empty, uint value)
{
    uint before = *place;
    if (before == empty)
        *place = value;
    return before;
}

/* For a set that several work-groups share, one work-group's, and one work-item's. */
DEFINE_FIRST_USE(first_use, __global, atomic_cmpxchg)
DEFINE_FIRST_USE(first_use_in_group, __local, atomic_cmpxchg)
DEFINE_FIRST_USE(first_use_alone, __global, claim_alone)

/* Enough for all the terms of so many tokens. */
static inline uint set_size_for(uint tokens, const struct table_shape *shape)
{
    return tokens * (popcount(shape->lengths) + shape->has_word_parts * PARTS_PER_TOKEN / 2) * 5 /
               4 +
           8;
}
