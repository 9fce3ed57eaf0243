/* One picture of `gramsift ctl top`. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"

/* Rates are those between the two stats. Every line fits 80 columns. */
void screen_draw(json_t *before, json_t *now, size_t most_lines, struct buffer *out);
