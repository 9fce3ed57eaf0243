/* Encodings other than UTF-8. Bytes that make no sense in an encoding become U+FFFD. */
#pragma once

#include <iconv.h>

#include "core/base/buffer.h"

#define CHARSET_WESTERN "CP1252"
#define KEPT_CONVERTERS 8

/* iconv's name for a label such as mail and web pages carry, or NULL if it is unknown. Labels come
 * from strangers, so only a fixed list of iconv's converters is ever used. */
const char *charset_named(struct bytes label);

/* Opening a converter is slow, so a thread keeps its latest. All zeros is ready for use. */
struct converters {
    struct converter {
        const char *name;
        iconv_t state;
    } kept[KEPT_CONVERTERS];
    size_t next;
    bool was_converted; /* the whole input was, so its labels may be out of date */
};

void converters_free(struct converters *converters);

/* Appends `text` as UTF-8: what is valid is kept, and the other bytes are read as Windows-1252. */
void charset_decode_by_guess(struct bytes text, struct buffer *out);

/* Appends `text` as UTF-8. `charset` is from charset_named. It guesses if that is NULL, or one of
 * those that are often claimed falsely: ASCII, Latin-1 and UTF-8. */
void charset_decode(struct converters *converters, const char *charset, struct bytes text,
                    struct buffer *out);

/* NULL if the system lacks the converter. */
iconv_t charset_open(const char *to, const char *from);

/* Converts what fits, takes it from `in`, and returns the size of the result. Unless `at_end`, a
 * character that is cut short stays in `in`. `unit` is how many bytes to drop at a fault. */
size_t charset_convert(iconv_t state, size_t unit, struct bytes *in, bool at_end, uint8_t *out,
                       size_t room);
size_t charset_unit(const char *charset);

/* By a byte-order mark, or by the zeros in UTF-16's ASCII. NULL if it is neither UTF-16 nor UTF-32.
 */
const char *charset_of_wide_text(struct bytes start);

/* Whether the bytes beyond ASCII are Western words and punctuation, rather than damaged UTF-8. */
bool charset_is_likely_windows_1252(struct bytes text);

/* Whether the text is in some other encoding, rather than a little damaged. */
bool charset_is_far_from_utf8(struct bytes text);

void windows_1252_decode(struct bytes text, struct buffer *out);

/* The code point of a byte. The five that Windows leaves out stay controls. */
uint32_t windows_1252(uint8_t byte);
