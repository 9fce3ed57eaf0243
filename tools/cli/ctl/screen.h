/* The stats as people read them: a picture of `gramsift ctl top`, and `gramsift ctl summary`. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"

/* Rates are those between the two stats. Every line fits 80 columns. */
void screen_draw(json_t *before, json_t *now, size_t most_lines, struct buffer *out);

/* The totals since the daemon started, in a few such lines. */
void screen_summarise(json_t *stats, struct buffer *out);
