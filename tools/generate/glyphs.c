/* Prints the table that kernels/glyph.h describes, from utf8proc's Unicode data. */
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "kernels/glyph.h"

#define CODE_POINTS (GLYPH_PAGES * 256)
#define LONGEST_MAPPING 32

static const struct {
    int32_t first, last;
} unspaced_scripts[] = {
    {0x0e00, 0x0eff},   /* Thai, Lao */
    {0x1000, 0x109f},   /* Myanmar */
    {0x1780, 0x17ff},   /* Khmer */
    {0x3005, 0x3007},   /* Han iteration marks and zero */
    {0x3021, 0x3029},   /* Han numerals */
    {0x3038, 0x303b},   /* more of them */
    {0x3040, 0x30ff},   /* kana */
    {0x31f0, 0x31ff},   /* small katakana */
    {0x3400, 0x9fff},   /* Han */
    {0xa9e0, 0xa9ff},   /* Myanmar, extended */
    {0xaa60, 0xaa7f},   /* Myanmar, extended */
    {0xf900, 0xfaff},   /* Han, compatibility */
    {0x1aff0, 0x1b16f}, /* old kana */
    {0x20000, 0x3ffff}, /* Han, extended */
};

static bool composes_backwards[CODE_POINTS];
static uint32_t table[GLYPH_PAGES + CODE_POINTS];

static enum glyph_role role_of(int32_t code)
{
    const utf8proc_property_t *property = utf8proc_get_property(code);
    if (property->boundclass == UTF8PROC_BOUNDCLASS_EXTENDED_PICTOGRAPHIC ||
        property->boundclass == UTF8PROC_BOUNDCLASS_REGIONAL_INDICATOR)
        return GLYPH_SOLO;
    if (property->category < UTF8PROC_CATEGORY_LU || property->category > UTF8PROC_CATEGORY_NO)
        return GLYPH_GAP;
    for (size_t i = 0; i < sizeof unspaced_scripts / sizeof *unspaced_scripts; i++)
        if (code >= unspaced_scripts[i].first && code <= unspaced_scripts[i].last)
            return GLYPH_SOLO;
    return GLYPH_WORD;
}

static utf8proc_ssize_t decompose(int32_t code, int32_t *parts, int options)
{
    int boundary = 0;
    return utf8proc_decompose_char(code, parts, LONGEST_MAPPING, (utf8proc_option_t)options,
                                   &boundary);
}

/* Marks each character that can merge into the one before it. */
static void find_composers(void)
{
    for (int32_t code = 0; code < CODE_POINTS; code++) {
        int32_t parts[LONGEST_MAPPING], composed[LONGEST_MAPPING];
        utf8proc_ssize_t count = decompose(code, parts, UTF8PROC_DECOMPOSE);
        if (count < 2)
            continue;
        memcpy(composed, parts, sizeof parts);
        if (utf8proc_normalize_utf32(composed, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE) == 1)
            for (utf8proc_ssize_t i = 1; i < count; i++)
                composes_backwards[parts[i]] = true;
    }
}

static bool is_combining(int32_t code)
{
    return utf8proc_get_property(code)->combining_class != 0;
}

static uint32_t entry_for(int32_t code)
{
    int32_t mapped[LONGEST_MAPPING];
    utf8proc_ssize_t count = decompose(
        code, mapped, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    if (count == 0)
        return GLYPH_SILENT << GLYPH_ROLE_SHIFT;
    uint32_t hard = GLYPH_HARD | (uint32_t)role_of(code) << GLYPH_ROLE_SHIFT;
    if (composes_backwards[mapped[0]] || is_combining(mapped[0]))
        hard |= GLYPH_MARK;
    if (composes_backwards[mapped[0]])
        return hard;
    count = utf8proc_normalize_utf32(mapped, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);

    enum glyph_role role = role_of(mapped[0]);
    uint32_t entry = (uint32_t)role << GLYPH_ROLE_SHIFT;
    if (count == 1 && mapped[0] == code)
        return entry | (is_combining(code) ? GLYPH_MARK : 0);

    uint8_t bytes[4 * LONGEST_MAPPING] = {0};
    utf8proc_ssize_t size = 0;
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        if (role_of(mapped[i]) != role)
            return hard;
        entry |= is_combining(mapped[i]) ? GLYPH_MARK : 0;
        size += utf8proc_encode_char(mapped[i], bytes + size);
    }
    if (role == GLYPH_GAP)
        return entry;
    if (size > 3 || (role == GLYPH_SOLO && count > 1) || is_combining(code))
        return hard;
    return entry | (uint32_t)size << GLYPH_SIZE_SHIFT | (uint32_t)text_peek(bytes, bytes + 3, 3);
}

static uint32_t pair_for(uint32_t code)
{
    struct glyph glyph = glyph_read(table, 0x80c0 | code >> 6 | (code & 0x3f) << 8);
    if (glyph.flags == 0 && glyph.role == GLYPH_GAP)
        return 0;
    bool simple = glyph.flags == 0 && glyph.role == GLYPH_WORD && glyph.folded_size == 2;
    return simple ? glyph.folded : GLYPH_PAIR_OTHER;
}

int main(void)
{
    find_composers();
    uint32_t size = GLYPH_PAGES;
    for (int32_t page = 0; page < GLYPH_PAGES; page++) {
        for (int32_t i = 0; i < 256; i++)
            table[size + (uint32_t)i] = entry_for(page * 256 + i);
        uint32_t twin = GLYPH_PAGES;
        while (memcmp(table + twin, table + size, 256 * sizeof *table) != 0)
            twin += 256;
        table[page] = twin;
        size += twin == size ? 256 : 0;
    }
    printf("/* Generated from Unicode %s. */\n#include \"kernels/glyph.h\"\n"
           "const uint32_t glyph_table[] = {\n",
           utf8proc_unicode_version());
    for (uint32_t i = 0; i < size; i++)
        printf("%u,%s", table[i], i % 16 == 15 ? "\n" : "");
    printf("};\nconst size_t glyph_table_bytes = sizeof glyph_table;\n");
    printf("const uint16_t glyph_pairs[GLYPH_PAIRS] = {\n");
    for (uint32_t code = 0; code < GLYPH_PAIRS; code++)
        printf("%u,%s", pair_for(code), code % 16 == 15 ? "\n" : "");
    printf("};\n");
    return fflush(stdout) != 0;
}
