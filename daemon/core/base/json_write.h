/* JSON values for event lines. jansson is too slow for a million of those a second. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"

/* With its quotes. Invalid bytes become U+FFFD, so the result is always valid UTF-8. */
void json_write_string(struct buffer *out, struct bytes text);

void json_write_count(struct buffer *out, uint64_t count);

/* Exactly `units` / 10^`decimals`, without trailing zeros. At most 9 decimals. */
void json_write_decimal(struct buffer *out, int64_t units, unsigned decimals);

/* Rounded to six decimals. */
void json_write_real(struct buffer *out, double value);

/* For what is built with jansson. Invalid bytes become U+FFFD here too. */
json_t *json_from_text(struct bytes text);
