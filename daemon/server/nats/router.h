/* Gathers events into letters by their subjects, PREFIX.MODEL.LABEL. */
#pragma once

#include "run/engine/event_list.h"
#include "server/nats/publication.h"

/* The owner sets the first three. */
struct sorter {
    const char *prefix;
    uint64_t origin;    /* of all its events, which always come in the same order */
    size_t local_bytes; /* as in a letter */

    uint64_t events;    /* so far */
    struct buffer bins; /* the letters that are being filled */
};

/* A verdict goes under each model that judged. Letters that become full are added to `done`. */
void sorter_add(struct sorter *sorter, struct event_range events, struct letter_queue *done);

/* Adds the rest, and leaves nothing to free. */
void sorter_flush(struct sorter *sorter, struct letter_queue *done);
