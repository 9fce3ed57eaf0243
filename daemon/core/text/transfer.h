/* The encodings that bytes travel in. Decoders append, take any input, and write no
 * more than they read. */
#pragma once

#include "core/base/buffer.h"

/* It skips foreign characters, and goes on after padding. */
void base64_decode(struct bytes text, struct buffer *out);

/* The same for a mail's body, to which a list or a gateway may have added lines of plain text. */
void base64_decode_body(struct bytes text, struct buffer *out, struct buffer *footer);

/* Where the first uuencoded file starts; the text's size if it has none. */
size_t uuencode_find(struct bytes text);

/* Takes the file that starts the text, and returns its name. */
struct bytes uuencode_take(struct bytes *text, struct buffer *out);

/* Joins, in place, the lines of format=flowed (RFC 3676) from `start` on. */
void flowed_join_lines(struct buffer *text, size_t start, bool deletes_spaces);

/* In a header, an underscore is a space. */
void quoted_printable_decode(struct bytes text, bool in_header, struct buffer *out);

/* %41; and in a web form, + for a space. */
void percent_decode(struct bytes text, bool in_form, struct buffer *out);

/* Stores four characters for every three bytes, and no NUL. */
void base64_encode(struct bytes bytes, char *to);
