/* Both append plain text. Each tag becomes a space, unless it has space beside it already, and
 * entities are decoded. */
#pragma once

#include "core/base/buffer.h"

/* Gives the same tokens as the kernels find in SYNTAX_MARKUP. */
void markup_strip(struct bytes markup, struct buffer *out);

/* Also leaves out comments, scripts and styles, and takes the entities that browsers take without
 * ';'. */
void html_visible_text(struct bytes html, struct buffer *out);
