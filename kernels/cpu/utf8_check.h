/* Whether bytes are UTF-8. Each byte is compared with the three before it, so a vector of them is
 * checked without a branch. Each CPU kernel includes this, and so gets it in its own instructions.
 */
#pragma once

#include <string.h>

#include "kernels/cpu/kernel.h"

#ifdef VECTOR_BYTES
#define OCTETS VECTOR_BYTES
#else
#define OCTETS 16
#endif

/* Signed, because that is how most processors compare: 0x80 is the least, and ASCII the most. */
typedef int8_t octets __attribute__((vector_size(OCTETS)));
#define OCTET(value) ((int8_t)(value))

static inline octets octets_load(const uint8_t *from)
{
    octets value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline bool any_high_bit(octets value)
{
    uint64_t words[OCTETS / 8], all = 0;
    memcpy(words, &value, sizeof words);
    for (size_t i = 0; i < OCTETS / 8; i++)
        all |= words[i];
    return all & 0x8080808080808080;
}

/* Sets the high bit of each byte that cannot stand where it does. */
static inline octets utf8_faults(const uint8_t *at)
{
    octets byte = octets_load(at), last = octets_load(at - 1);
    octets second_last = octets_load(at - 2), third_last = octets_load(at - 3);
    octets must_continue = (last & (last > OCTET(0xbf))) |
                           (second_last & (second_last > OCTET(0xdf))) |
                           (third_last & (third_last > OCTET(0xef)));
    octets never_valid = ((byte & OCTET(0xfe)) == OCTET(0xc0)) | (byte & (byte > OCTET(0xf4)));
    octets below_a0 = byte < OCTET(0xa0), below_90 = byte < OCTET(0x90);
    octets overlong = ((last == OCTET(0xe0)) & below_a0) | ((last == OCTET(0xf0)) & below_90);
    octets no_character = ((last == OCTET(0xed)) & ~below_a0) | ((last == OCTET(0xf4)) & ~below_90);
    return (must_continue ^ (byte < OCTET(0xc0))) | never_valid | overlong | no_character;
}

static bool is_utf8(const uint8_t *text, size_t size)
{
    octets found = {0};
    size_t at = OCTETS;
    if (size >= OCTETS) {
        found = octets_load(text + size - OCTETS);
        for (size_t i = 0; i + OCTETS < size; i += OCTETS)
            found |= octets_load(text + i);
        if (!any_high_bit(found))
            return true;
    }
    /* Both ends are copied between zeros. */
    uint8_t head[3 + OCTETS] = {0}, tail[3 + OCTETS] = {0};
    memcpy(head + 3, text, size < OCTETS ? size : OCTETS);
    found = utf8_faults(head + 3);
    for (; at + OCTETS <= size; at += OCTETS)
        found |= utf8_faults(text + at);
    if (size >= OCTETS) {
        memcpy(tail, text + at - 3, size - at + 3);
        found |= utf8_faults(tail + 3);
    }
    return !any_high_bit(found);
}
