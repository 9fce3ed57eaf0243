#include "core/base/bytes.h"

typedef uint8_t octets __attribute__((vector_size(16)));

static octets equal_at(const uint8_t *at, char wanted)
{
    octets loaded;
    memcpy(&loaded, at, sizeof loaded);
    return (octets)(loaded == (uint8_t)wanted);
}

/* memmem builds a table at each call, and is slow to pass over prose. This looks for the first and
 * last bytes, at sixteen places at once. */
size_t bytes_search(struct bytes bytes, size_t from, const char *text)
{
    const size_t size = strlen(text), last = size - 1;
    size_t at = from;
    for (; at < bytes.size && bytes.size - at >= last + sizeof(octets); at += sizeof(octets)) {
        const octets both =
            equal_at(bytes.at + at, text[0]) & equal_at(bytes.at + at + last, text[last]);
        uint64_t halves[2];
        memcpy(halves, &both, sizeof halves);
        if (!(halves[0] | halves[1]))
            continue;
        for (size_t half = 0; half < 2; half++) {
            for (uint64_t left = halves[half] & 0x0101010101010101; left; left &= left - 1) {
                const size_t place = at + 8 * half + (size_t)__builtin_ctzll(left) / 8;
                if (memcmp(bytes.at + place, text, size) == 0)
                    return place;
            }
        }
    }
    for (; at < bytes.size && bytes.size - at >= size; at++)
        if (bytes.at[at] == (uint8_t)text[0] && memcmp(bytes.at + at, text, size) == 0)
            return at;
    return bytes.size;
}
