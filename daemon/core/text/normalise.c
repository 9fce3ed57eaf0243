/* utf8proc folds at a small fraction of the kernels' speed, so it sees only the few characters
 * around each hard glyph. The kernels fold the rest, as they always do. */
#include "core/text/normalise.h"

#include <utf8proc.h>

#include "core/base/utf8.h"
#include "core/text/markup.h"
#include "kernels/term.h"

/* Reordering marks is quadratic. No language stacks this many; Unicode itself suggests 30. */
#define SEGMENT_BYTES 256
#define GROWTH 18 /* the longest decomposition of one character */
#define FOLDING (UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE)

/* A segment is a character and all that may combine with it. */
struct segment {
    size_t start; /* in the output, whose end it reaches */
    bool hard;
};

static void fold_segment(struct buffer *out, size_t start)
{
    int32_t codes[(SEGMENT_BYTES + 4) * GROWTH];
    utf8proc_ssize_t count =
        utf8proc_decompose(out->data + start, (utf8proc_ssize_t)(out->size - start), codes,
                           COUNT_OF(codes), (utf8proc_option_t)FOLDING);
    if (count < 0)
        return;
    count = utf8proc_normalize_utf32(codes, count, UTF8PROC_COMPOSE | UTF8PROC_STABLE);
    out->size = start;
    for (utf8proc_ssize_t i = 0; i < count; i++)
        utf8_add(out, (uint32_t)codes[i]);
}

static void next_segment(struct segment *segment, struct buffer *out)
{
    if (segment->hard)
        fold_segment(out, segment->start);
    *segment = (struct segment){out->size, false};
}

struct bytes plain_text(struct normaliser *normaliser, struct bytes text, enum text_syntax syntax)
{
    if (syntax != SYNTAX_MARKUP)
        return text;
    normaliser->plain.size = 0;
    markup_strip(text, &normaliser->plain);
    return bytes_trim(buffer_bytes(&normaliser->plain));
}

struct bytes normalise(struct normaliser *normaliser, struct bytes text, enum text_syntax syntax)
{
    if (syntax == SYNTAX_NORMALISED)
        return text;
    text = plain_text(normaliser, text, syntax);
    struct buffer *out = &normaliser->normal;
    struct segment segment = {0};
    out->size = 0;
    for (size_t taken; text.size; text = bytes_after(text, taken)) {
        if (text.at[0] < 0x80) {
            next_segment(&segment, out);
            taken = ascii_prefix(text);
            buffer_add(out, text.at, taken);
            segment.start = out->size - 1;
            continue;
        }
        struct glyph glyph = first_glyph(text);
        taken = glyph.width;
        if (glyph.role == GLYPH_SILENT)
            continue;
        if (!glyph.flags || out->size - segment.start >= SEGMENT_BYTES)
            next_segment(&segment, out);
        segment.hard |= glyph.flags != 0;
        /* Stray bytes must not meet, once a silent glyph between them is gone, and turn valid. */
        buffer_add(out, taken == 1 ? (const uint8_t *)" " : text.at, taken);
    }
    next_segment(&segment, out);
    return buffer_bytes(out);
}

static void end_token(struct buffer *out)
{
    if (out->size && out->data[out->size - 1] != ' ')
        buffer_add_byte(out, ' ');
}

struct bytes spell_tokens(struct normaliser *normaliser, struct bytes text, enum text_syntax syntax)
{
    struct buffer *out = &normaliser->spelling;
    text = normalise(normaliser, text, syntax);
    out->size = 0;
    while (text.size) {
        struct glyph glyph = first_glyph(text);
        text = bytes_after(text, glyph.width);
        if (glyph.role == GLYPH_GAP || glyph.role == GLYPH_SOLO)
            end_token(out);
        if (glyph.role == GLYPH_WORD || glyph.role == GLYPH_SOLO)
            buffer_add(out, &glyph.folded, glyph.folded_size);
        if (glyph.role == GLYPH_SOLO)
            end_token(out);
    }
    end_token(out);
    return buffer_bytes(out);
}

uint64_t spelled_token_key(struct bytes spelled, bool whole)
{
    uint64_t key = 0;
    spelled = bytes_first(spelled, whole ? TOKEN_MAX_BYTES : TOKEN_STEM_BYTES);
    do {
        uint64_t words[2] = {0};
        for (size_t i = 0; i < LESSER(spelled.size, sizeof words); i++)
            words[i / 8] |= (uint64_t)spelled.at[i] << i % 8 * 8;
        key = key_absorb(key, words[0], words[1]);
        spelled = bytes_after(spelled, sizeof words);
    } while (spelled.size);
    return key;
}

void normaliser_reset(struct normaliser *normaliser, size_t keep)
{
    buffer_reset(&normaliser->plain, keep);
    buffer_reset(&normaliser->normal, keep);
    buffer_reset(&normaliser->spelling, keep);
}
