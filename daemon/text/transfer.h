/* The encodings that bytes travel in. All of these append. Decoders take any input, and write no
 * more than they read. */
#pragma once

#include "base/buffer.h"

/* It skips foreign characters, and goes on after padding. */
void base64_decode(struct bytes text, struct buffer *out);

/* In a header, an underscore is a space. */
void quoted_printable_decode(struct bytes text, bool in_header, struct buffer *out);

/* A web form's + and %41. */
void percent_decode(struct bytes text, struct buffer *out);

void base64_encode(struct bytes bytes, struct buffer *out);
