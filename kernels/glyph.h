/* What one character, entity or tag opening means to the tokeniser, for the host and OpenCL alike.
 *
 * NFKC_Casefold maps nearly every character alone, to at most three bytes, so a generated table
 * does it. The rest depend on their neighbours or grow longer. They are "hard": a kernel that meets
 * one gives up, and the host normalises the document and submits it again. */
#pragma once

#include "kernels/portable.h"

enum text_syntax {
    SYNTAX_PLAIN,
    SYNTAX_MARKUP,     /* with tags and entities */
    SYNTAX_NORMALISED, /* plain, and nothing in it is hard any more */
    SYNTAX_JSON,       /* the inside of a string, unchecked; only a device takes it */
};

enum glyph_role {
    GLYPH_GAP,    /* separates tokens */
    GLYPH_WORD,   /* joins its neighbours */
    GLYPH_SOLO,   /* a token by itself */
    GLYPH_SILENT, /* as if it were not there */
};

/* The table starts with the offset of each page of 256 code points. An entry holds, from its low
 * bits up: three replacement bytes, their count (0 to keep the character), the role and flags. */
#define GLYPH_PAGES 0x1100
#define GLYPH_SIZE_SHIFT 24
#define GLYPH_ROLE_SHIFT 26
#define GLYPH_MARK \
    (1U << 28) /* it joins the one before: two in a row may need reordering, which is hard */
#define GLYPH_HARD (1U << 29)

#ifndef __OPENCL_C_VERSION__
extern const uint32_t glyph_table[];
extern const size_t glyph_table_bytes;

/* For each two-byte character, its two folded bytes, or zeros for a gap, if it is as simple as
 * that. */
#define GLYPH_PAIRS 0x800
#define GLYPH_PAIR_OTHER 0xffff
extern const uint16_t glyph_pairs[GLYPH_PAIRS];
#endif

struct glyph {
    uint32_t width; /* bytes of input */
    uint32_t role;
    uint32_t flags;
    uint32_t folded; /* UTF-8, first byte lowest */
    uint32_t folded_size;
};

static inline bool ascii_is_letter(uint32_t byte)
{
    return (byte | 0x20) - 'a' < 26;
}

static inline bool ascii_is_digit(uint32_t byte)
{
    return byte - '0' < 10;
}

static inline bool ascii_is_word(uint32_t byte)
{
    return ascii_is_letter(byte) || ascii_is_digit(byte);
}

/* Decodes the character that starts in the low byte of `bytes`. Returns its width, 0 if invalid. */
static inline uint32_t utf8_decode(uint32_t bytes, uint32_t *code)
{
    uint32_t second = bytes >> 8 & 0x3f, third = bytes >> 16 & 0x3f;
    if (!(bytes & 0x80)) {
        *code = bytes & 0x7f;
        return 1;
    }
    if ((bytes & 0xc0e0) == 0x80c0) {
        *code = (bytes & 0x1f) << 6 | second;
        return *code >= 0x80 ? 2 : 0;
    }
    if ((bytes & 0xc0c0f0) == 0x8080e0) {
        *code = (bytes & 0x0f) << 12 | second << 6 | third;
        return *code >= 0x800 && *code - 0xd800 >= 0x800 ? 3 : 0;
    }
    *code = (bytes & 0x07) << 18 | second << 12 | third << 6 | (bytes >> 24 & 0x3f);
    return (bytes & 0xc0c0c0f8) == 0x808080f0 && *code - 0x10000 < 0x100000 ? 4 : 0;
}

/* `bytes` are the next four of the text, zero past its end. An invalid byte is a gap. */
static inline struct glyph glyph_read(GLOBAL const uint32_t *table, uint32_t bytes)
{
    struct glyph glyph = {1, GLYPH_GAP, 0, 0, 0};
    uint32_t code, width = utf8_decode(bytes, &code);
    if (width == 0)
        return glyph;
    uint32_t entry = table[table[code >> 8] + (code & 0xff)];
    uint32_t replaced = entry >> GLYPH_SIZE_SHIFT & 3;
    glyph.width = width;
    glyph.role = entry >> GLYPH_ROLE_SHIFT & 3;
    glyph.flags = entry & (GLYPH_MARK | GLYPH_HARD);
    glyph.folded = replaced ? entry & 0xffffff : bytes & 0xffffffffU >> (32 - 8 * width);
    glyph.folded_size = replaced ? replaced : width;
    return glyph;
}

/* `previous_flags` are those of the last glyph that was not silent. */
static inline bool glyph_is_hard(uint32_t flags, uint32_t previous_flags)
{
    return (flags & (GLYPH_HARD | previous_flags)) != 0;
}

/* Whether '<' followed by `next` opens a tag. */
static inline bool tag_opens_with(uint32_t next)
{
    return ascii_is_letter(next) || next == '/' || next == '!' || next == '?';
}

#define NAME4(a, b, c, d) ((uint64_t)(a) | (b) << 8 | (c) << 16 | (uint64_t)(d) << 24)

/* `name` is what stands between '&' and ';'. */
static inline bool entity_is_gap(uint64_t name)
{
    if ((name & 0xff) != '#')
        return name == NAME4('a', 'm', 'p', 0) || name == NAME4('l', 't', 0, 0) ||
               name == NAME4('g', 't', 0, 0) || name == NAME4('q', 'u', 'o', 't') ||
               name == NAME4('a', 'p', 'o', 's') || name == NAME4('n', 'b', 's', 'p');
    uint32_t code = 0;
    for (name >>= 8; name; name >>= 8) {
        if (!ascii_is_digit((uint32_t)name & 0xff))
            return false;
        code = code * 10 + ((uint32_t)name & 0x0f);
    }
    return code > 0 && code < 0x80 && !ascii_is_word(code);
}

/* `bytes` are eight that start with '&', zero past the text's end. Returns how many of them are a
 * gap: a whole entity for punctuation, or the '&' alone. 0 means that the entity is hard. */
static inline uint32_t entity_gap_width(uint64_t bytes)
{
    uint64_t name = 0;
    for (uint32_t i = 1; i < 8; i++) {
        uint32_t byte = (uint32_t)(bytes >> 8 * i) & 0xff;
        if (byte == ';' && i > 1)
            return entity_is_gap(name) ? i + 1 : 0;
        if (!ascii_is_word(byte) && !(byte == '#' && i == 1))
            return 1;
        name |= (uint64_t)byte << 8 * (i - 1);
    }
    return 0;
}

/* The `count` (at most 8) bytes at `at`, first byte lowest, with zeros from `end` on. */
static inline uint64_t text_peek(GLOBAL const uint8_t *at, GLOBAL const uint8_t *end,
                                 uint32_t count)
{
    uint64_t bytes = 0;
#ifndef __OPENCL_C_VERSION__
    if (end - at >= (ptrdiff_t)count) {
        __builtin_memcpy(&bytes, at, count);
        return bytes;
    }
#endif
    for (uint32_t i = 0; i < count && at + i < end; i++)
        bytes |= (uint64_t)at[i] << 8 * i;
    return bytes;
}
