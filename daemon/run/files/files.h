/* Runs a list of files through an engine. Every CPU worker reads, judges and delivers, whichever is
 * due, so no one thread limits the rest, and a batch mostly stays in one core's cache. */
#pragma once

#include "run/files/input.h"

/* Takes the events of each input in order. Returning false stops the run. */
struct receiver {
    bool (*deliver)(void *context, struct input *input, struct event_range events);
    bool (*end_input)(void *context, struct input *input);
    bool (*flush)(void *context); /* there will be nothing more for a while */
    void *context;

    /* It may be called for several inputs at once. Otherwise it is called by one thread at a time,
     * and in the order of the inputs. */
    bool is_concurrent;
};

struct files_plan {
    struct engine *engine;    /* started with `caller_works` */
    struct model_set *models; /* may be NULL */
    const struct renderer *renderer;
    struct input_setup *setup;
    struct receiver receiver;
};

/* Returns when all is delivered, or the receiver has stopped it. */
void files_run(const struct files_plan *plan, const struct input_file *files, size_t count);
