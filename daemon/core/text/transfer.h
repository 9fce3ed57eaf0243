/* The encodings that bytes travel in. Decoders append, take any input, and write no
 * more than they read. */
#pragma once

#include "core/base/buffer.h"

/* It skips foreign characters, and goes on after padding. */
void base64_decode(struct bytes text, struct buffer *out);

/* In a header, an underscore is a space. */
void quoted_printable_decode(struct bytes text, bool in_header, struct buffer *out);

/* A web form's + and %41. */
void percent_decode(struct bytes text, struct buffer *out);

/* Stores four characters for every three bytes, and no NUL. */
void base64_encode(struct bytes bytes, char *to);
