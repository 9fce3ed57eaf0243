#pragma once

#include "base/buffer.h"

/* Appends text in SYNTAX_MARKUP as plain text with the same tokens: each tag becomes a space,
 * unless it has space beside it already, and entities are decoded. */
void markup_strip(struct bytes markup, struct buffer *out);
