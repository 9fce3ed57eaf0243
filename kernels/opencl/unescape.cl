/* Copies the text for the tokenisers, and undoes JSON's escapes on the way. Every byte keeps its
 * place: what an escape leaves over is filled with characters that the tokenisers pass over, so
 * each chunk can be done alone. It also checks what the host has only assumed, that the text is the
 * inside of one string and is UTF-8. A document that is not goes back to the CPU, which says why.
 */

#define LONGEST_ESCAPE 12
#define MOST_BACKSLASHES 64

/* -1 unless \uXXXX is there. */
static inline int escaped_unit(__global const uchar *text, uint at, uint end)
{
    if (at + 6 > end || text[at] != '\\' || text[at + 1] != 'u')
        return -1;
    int unit = 0;
    for (uint i = 2; i < 6; i++) {
        uint byte = text[at + i], letter = (byte | 0x20) - 'a';
        if (!ascii_is_digit(byte) && letter >= 6)
            return -1;
        unit = unit << 4 | (int)(ascii_is_digit(byte) ? byte - '0' : letter + 10);
    }
    return unit;
}

struct unescaped {
    uint width; /* 0 if it is invalid */
    uint bytes, size;
};

static inline struct unescaped read_escape(__global const uchar *text, uint at, uint end)
{
    int unit = escaped_unit(text, at, end);
    if (unit < 0) {
        uint c = at + 1 < end ? text[at + 1] : 0;
        bool is_valid = c == 'n' || c == '"' || c == 't' || c == 'r' || c == '\\' || c == '/' ||
                        c == 'b' || c == 'f';
        return (struct unescaped){is_valid ? 2 : 0, 0x2020, 2};
    }
    uint code = unit;
    if (code < 0x80)
        return (struct unescaped){6, code, 1};
    if (code < 0x800)
        return (struct unescaped){6, 0x80c0 | code >> 6 | (code & 0x3f) << 8, 2};
    if (code - 0xd800 >= 0x800)
        return (struct unescaped){
            6, 0x8080e0 | code >> 12 | (code >> 6 & 0x3f) << 8 | (code & 0x3f) << 16, 3};
    uint low = escaped_unit(text, at + 6, end) - 0xdc00;
    if (code >= 0xdc00 || low >= 0x400)
        return (struct unescaped){6, ' ', 1};
    code = 0x10000 + ((code - 0xd800) << 10) + low;
    return (struct unescaped){12,
                              0x808080f0 | code >> 18 | (code >> 12 & 0x3f) << 8 |
                                  (code >> 6 & 0x3f) << 16 | (code & 0x3f) << 24,
                              4};
}

/* After the character come a zero-width space, if an odd number of bytes is left, and soft hyphens.
 */
static inline uchar unescaped_byte(struct unescaped escape, uint place)
{
    if (place < escape.size)
        return escape.bytes >> 8 * place;
    if (escape.size % 2 && place - escape.size < 3)
        return 0x8b80e2 >> 8 * (place - escape.size);
    return place % 2 ? 0xad : 0xc2;
}

/* `before` has the three bytes before it, the nearest lowest. */
static inline bool breaks_utf8(uint byte, uint before)
{
    uint last = before & 0xff;
    bool must_continue =
        last >= 0xc0 || (before >> 8 & 0xff) >= 0xe0 || (before >> 16 & 0xff) >= 0xf0;
    return must_continue != ((byte & 0xc0) == 0x80) || (byte & 0xfe) == 0xc0 || byte > 0xf4 ||
           (last == 0xe0 && byte < 0xa0) || (last == 0xed && byte > 0x9f) ||
           (last == 0xf0 && byte < 0x90) || (last == 0xf4 && byte > 0x8f);
}

static inline bool is_utf8_between(__global const uchar *text, const struct piece *piece,
                                   uint start, uint end)
{
    uint before = 0;
    bool is_broken = false;
    for (uint at = start - min(start - piece->document_start, 3U); at < end; at++) {
        is_broken |= at >= start && (text[at] | before) & 0x808080 && breaks_utf8(text[at], before);
        before = before << 8 | text[at];
    }
    return !is_broken && (end < piece->document_end || !breaks_utf8('"', before));
}

static inline bool unescape_between(__global const uchar *text, const struct piece *piece,
                                    uint start, uint end, __global uchar *out)
{
    uint at = start - min(start - piece->document_start, LONGEST_ESCAPE - 1U), backslashes = 0;
    while (at - backslashes > piece->document_start && text[at - backslashes - 1] == '\\')
        if (++backslashes == MOST_BACKSLASHES)
            return false;
    for (at -= backslashes % 2; at < end;) {
        uint byte = text[at];
        if (byte == '"')
            return false;
        if (byte != '\\') {
            if (at >= start)
                out[at] = byte;
            at++;
            continue;
        }
        struct unescaped escape = read_escape(text, at, piece->document_end);
        if (escape.width == 0)
            return false;
        for (uint i = 0; i < escape.width; i++, at++)
            if (at >= start && at < end)
                out[at] = unescaped_byte(escape, i);
    }
    return true;
}

/* Each piece gets `sharers` work-items: one, or one for each chunk. */
__kernel void unescape_pieces(__global const struct piece *pieces, uint first_piece,
                              uint piece_count, uint sharers, __global const uchar *text,
                              __global uchar *out, __global uint *faults)
{
    uint index = first_piece + get_global_id(0) / sharers;
    if (index >= piece_count)
        return;
    struct piece piece = pieces[index];
    uint start = piece.start + get_global_id(0) % sharers * PIECE_CHUNK;
    uint end = sharers > 1 ? min(start + PIECE_CHUNK, piece.end) : piece.end;
    if (start >= end)
        return;
    if (piece.syntax != SYNTAX_JSON) {
        for (uint at = start; at < end; at++)
            out[at] = text[at];
    } else if (!is_utf8_between(text, &piece, start, end) ||
               !unescape_between(text, &piece, start, end, out)) {
        atomic_or(&faults[piece.document], 1);
    }
}
