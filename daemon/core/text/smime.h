#pragma once

#include "core/base/buffer.h"

/* Appends what an opaque S/MIME signature wraps, without checking the signature. False if the data
 * is anything else, such as an encrypted message. */
bool smime_read_signed(struct bytes data, struct buffer *out);
