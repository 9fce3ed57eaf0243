#include "text/entity.h"

#include "base/utf8.h"
#include "kernels/glyph.h"
#include "text/charset.h"

#define LONGEST_NAME 32

static int compare_name(const void *name, const void *entity)
{
    return strcmp(name, ((const struct entity *)entity)->name);
}

static bool add_named(struct bytes name, struct buffer *out)
{
    char wanted[LONGEST_NAME + 1] = {0};
    memcpy(wanted, name.at, name.size);
    const struct entity *entity =
        bsearch(wanted, entities, entity_count, sizeof *entities, compare_name);
    if (entity)
        buffer_add_text(out, entity->text);
    return entity;
}

static bool add_numbered(struct bytes digits, struct buffer *out)
{
    int base = bytes_start_caseless(digits, "x") ? 16 : 10;
    uint32_t code = 0;
    digits = bytes_after(digits, base == 16);
    for (size_t i = 0; i < digits.size; i++) {
        int digit = byte_hex_value(digits.at[i]);
        if (digit < 0 || digit >= base)
            return false;
        code = LESSER(code * (uint32_t)base + (uint32_t)digit, 0x110000);
    }
    if (digits.size == 0)
        return false;
    /* Browsers read the numbers of the C1 controls as Windows-1252. */
    utf8_add(out, code == 0 ? UTF8_REPLACEMENT : code < 0x100 ? windows_1252((uint8_t)code) : code);
    return true;
}

size_t entity_decode(struct bytes text, struct buffer *out)
{
    bool numbered = bytes_start_with(text, "&#");
    size_t start = numbered ? 2 : 1, end = start;
    while (end < text.size && end <= LONGEST_NAME && ascii_is_word(text.at[end]))
        end++;
    struct bytes name = {text.at + start, end - start};
    if (end < text.size && text.at[end] == ';' &&
        (numbered ? add_numbered(name, out) : add_named(name, out)))
        return end + 1;
    buffer_add_byte(out, '&');
    return 1;
}
