/* The JSON that the control socket and HTTP answer with. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"

/* A new object. */
json_t *answer_refusal(const struct error *error);

/* Takes over the value. The line is ASCII, so it cannot steer a terminal. */
void answer_write(json_t *value, struct buffer *out);
