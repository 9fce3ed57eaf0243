/* The last five minutes of the counts that the status page draws. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"
#include "core/base/clock.h"

#define HISTORY_SAMPLES 150
#define HISTORY_INTERVAL (2 * SECOND)

/* All zeros is empty. */
struct history {
    struct buffer samples[HISTORY_SAMPLES];
    size_t taken;
};

/* Takes over a report of `stats`, and keeps a part of it. */
void history_add(struct history *history, json_t *stats);

/* A JSON array of those parts, oldest first. */
void history_write(const struct history *history, struct buffer *out);
void history_free(struct history *history);
