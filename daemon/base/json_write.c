#include "base/json_write.h"

#include <math.h>

#include "base/utf8.h"

#define EVERY_BYTE(value) (0x0101010101010101ULL * (value))

/* Whether all eight bytes are printable ASCII that needs no escape. */
static bool is_plain(uint64_t word)
{
    uint64_t low = word - EVERY_BYTE(' '), high = word + EVERY_BYTE(1);
    uint64_t quote = (word ^ EVERY_BYTE('"')) - EVERY_BYTE(1);
    uint64_t backslash = (word ^ EVERY_BYTE('\\')) - EVERY_BYTE(1);
    return !((word | low | high | quote | backslash) & EVERY_BYTE(0x80));
}

static size_t plain_prefix(struct bytes text)
{
    size_t size = 0;
    for (uint64_t word; text.size - size >= 8; size += 8) {
        memcpy(&word, text.at + size, 8);
        if (!is_plain(word))
            break;
    }
    while (size < text.size && text.at[size] >= ' ' && text.at[size] < 0x7f &&
           text.at[size] != '"' && text.at[size] != '\\')
        size++;
    return size;
}

/* Writes the first character, which is not plain, and returns its width. Controls and line
 * separators are escaped even where JSON allows them, for terminals and line readers. */
static size_t write_special(struct buffer *out, struct bytes text)
{
    static const char specials[] = "\"\\\n\r\t", letters[] = "\"\\nrt", hex[] = "0123456789abcdef";
    uint32_t code;
    size_t width = utf8_read(text, &code);
    const char *special = memchr(specials, text.at[0], sizeof specials - 1);
    if (width == 0) {
        utf8_add(out, UTF8_REPLACEMENT);
        return 1;
    }
    if (special) {
        char escape[] = {'\\', letters[special - specials]};
        buffer_add(out, escape, sizeof escape);
    } else if (code < 0xa0 || code == 0x2028 || code == 0x2029) {
        char escape[] = {
            '\\', 'u', hex[code >> 12], hex[code >> 8 & 15], hex[code >> 4 & 15], hex[code & 15]};
        buffer_add(out, escape, sizeof escape);
    } else {
        buffer_add(out, text.at, width);
    }
    return width;
}

void json_write_string(struct buffer *out, struct bytes text)
{
    buffer_add_byte(out, '"');
    while (text.size) {
        size_t taken = plain_prefix(text);
        if (taken)
            buffer_add(out, text.at, taken);
        else
            taken = write_special(out, text);
        text = bytes_after(text, taken);
    }
    buffer_add_byte(out, '"');
}

/* Digits are made last first. Copying a fixed amount saves a call. */
struct digits {
    char text[48];
    size_t first;
};

static inline void write_digits(struct buffer *out, struct digits *digits, uint64_t whole)
{
    do
        digits->text[--digits->first] = (char)('0' + whole % 10);
    while (whole /= 10);
    memcpy(buffer_room(out, 24), digits->text + digits->first, 24);
    out->size += 24 - digits->first;
}

void json_write_count(struct buffer *out, uint64_t count)
{
    write_digits(out, &(struct digits){.first = 24}, count);
}

void json_write_decimal(struct buffer *out, int64_t units, unsigned decimals)
{
    struct digits digits = {.first = 24};
    uint64_t rest = units < 0 ? -(uint64_t)units : (uint64_t)units;
    if (units < 0)
        buffer_add_byte(out, '-');
    for (; decimals && rest % 10 == 0; decimals--)
        rest /= 10;
    if (decimals) {
        for (; decimals; decimals--, rest /= 10)
            digits.text[--digits.first] = (char)('0' + rest % 10);
        digits.text[--digits.first] = '.';
    }
    write_digits(out, &digits, rest);
}

void json_write_real(struct buffer *out, double value)
{
    if (fabs(value) < 1e12)
        json_write_decimal(out, (int64_t)(value * 1e6 + copysign(0.5, value)), 6);
    else if (isfinite(value))
        buffer_print(out, "%.17g", value);
    else
        buffer_add_text(out, "null");
}
