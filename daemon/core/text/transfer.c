#include "core/text/transfer.h"

#include "kernels/cpu/kernel.h"

#define FOREIGN 0x80
#define SEXTET(c)                                         \
    (uint8_t)((c) >= 'A' && (c) <= 'Z'   ? (c) - 'A'      \
              : (c) >= 'a' && (c) <= 'z' ? (c) - 'a' + 26 \
              : (c) >= '0' && (c) <= '9' ? (c) - '0' + 52 \
              : (c) == '+'               ? 62             \
              : (c) == '/'               ? 63             \
                                         : FOREIGN)
static const uint8_t sextets[256] = {FOR_EVERY_BYTE(SEXTET)};

void base64_decode(struct bytes text, struct buffer *out)
{
    const uint8_t *at = text.at, *end = bytes_end(text);
    uint8_t *to = buffer_room(out, text.size);
    for (uint32_t bits = 0, count = 0; at < end; at++) {
        for (; count == 0 && end - at > 4; at += 4, to += 3) {
            uint32_t a = sextets[at[0]], b = sextets[at[1]], c = sextets[at[2]], d = sextets[at[3]];
            if ((a | b | c | d) & FOREIGN)
                break;
            uint32_t three = __builtin_bswap32(a << 26 | b << 20 | c << 14 | d << 8);
            memcpy(to, &three, sizeof three);
        }
        if (*at == '=')
            count = 0;
        if (sextets[*at] == FOREIGN)
            continue;
        bits = bits << 6 | sextets[*at];
        if ((count += 6) >= 8)
            *to++ = (uint8_t)(bits >> (count -= 8));
    }
    out->size = (size_t)(to - out->data);
}

/* Returns the size of the escape or soft line break that starts `text`, with its '='. */
static size_t decode_escape(struct bytes text, struct buffer *out)
{
    if (text.size >= 3 && byte_hex_value(text.at[1]) >= 0 && byte_hex_value(text.at[2]) >= 0) {
        buffer_add_byte(out,
                        (uint8_t)(byte_hex_value(text.at[1]) * 16 + byte_hex_value(text.at[2])));
        return 3;
    }
    size_t at = 1;
    while (at < text.size && (text.at[at] == ' ' || text.at[at] == '\t' || text.at[at] == '\r'))
        at++;
    if (at == text.size || text.at[at] == '\n')
        return at + 1;
    buffer_add_byte(out, '=');
    return 1;
}

void quoted_printable_decode(struct bytes text, bool in_header, struct buffer *out)
{
    while (text.size) {
        size_t plain = text.at[0] == '=' ? 0 : bytes_find(text, 0, '=');
        buffer_add(out, text.at, plain);
        for (size_t i = out->size - plain; in_header && i < out->size; i++)
            out->data[i] = out->data[i] == '_' ? ' ' : out->data[i];
        text = bytes_after(text, plain);
        if (text.size)
            text = bytes_after(text, decode_escape(text, out));
    }
}

void percent_decode(struct bytes text, struct buffer *out)
{
    uint8_t *to = buffer_room(out, text.size);
    for (size_t i = 0; i < text.size; i++) {
        uint64_t value;
        bool is_escape = text.at[i] == '%' && i + 2 < text.size &&
                         bytes_as_count((struct bytes){text.at + i + 1, 2}, 16, &value);
        *to++ = is_escape ? (uint8_t)value : text.at[i] == '+' ? ' ' : text.at[i];
        i += is_escape ? 2 : 0;
    }
    out->size = (size_t)(to - out->data);
}

void base64_encode(struct bytes bytes, char *to)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; bytes.size; bytes = bytes_after(bytes, 3)) {
        uint8_t three[3] = {0};
        memcpy(three, bytes.at, LESSER(bytes.size, sizeof three));
        uint32_t bits = (uint32_t)(three[0] << 16 | three[1] << 8 | three[2]);
        for (size_t i = 0; i < 4; i++)
            *to++ = (char)(i <= bytes.size ? digits[bits >> (18 - 6 * i) & 63] : '=');
    }
}
