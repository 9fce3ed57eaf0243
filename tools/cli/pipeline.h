/* Runs files through the same engine that the daemon uses. Every command that reads documents is a
 * renderer and a consumer on this. */
#pragma once

#include "run/engine/stream.h"
#include "run/input/walk.h"

/* Takes the results, in the order of the inputs. False stops the run. Only `consume` must be set.
 */
struct consumer {
    /* What was rendered for one document. */
    bool (*consume)(void *context, const struct stream *input, struct bytes rendered,
                    struct error *error);
    void *context;
    bool (*end_input)(void *context, const struct stream *input, struct error *error);

    /* There will be nothing more for a while. */
    bool (*flush)(void *context, struct error *error);
};

struct pipeline {
    /* Set by flags, through these rows. */
    struct read_options read_options;
    struct tap_options tap_options;
    struct engine_options engine_options;
    struct text_list model_specs;
    struct option_row read_flags[READ_OPTION_ROWS + 2], engine_flags[ENGINE_ROWS], model_flags[2];

    /* Set by the command. Rejections are logged, and reach the renderer only if it `shows` them. */
    struct model_set *models; /* owned; may be NULL */
    struct renderer renderer;
    bool shows_rejections;
    bool quiet; /* without progress */
    int out_fd; /* where rendered bytes go, unless there is a consumer */
    struct consumer consumer;

    struct engine *engine;
    struct intake intake;
    atomic_uint_least64_t streams_opened; /* taps number their flows from this too */
    struct tap_setup taps;
    struct renderer wrapper;
    struct buffer out;
    size_t unreadable, rejections, guesses;
    atomic_uint never_seen; /* a bit for each field that no document has had */
    bool stopped;
    struct error why_stopped, first_rejection;
};

/* Sets the defaults and the rows. The pipeline must not move afterwards. */
void pipeline_init(struct pipeline *pipeline);

bool pipeline_load_models(struct pipeline *pipeline, struct error *error);
bool pipeline_start(struct pipeline *pipeline, struct error *error);

/* Reads one file, or all that the operands name. Some results may still be on their way. */
bool pipeline_read(struct pipeline *pipeline, const struct input_file *file);
void pipeline_read_all(struct pipeline *pipeline, const struct text_list *operands);

/* For a consumer that finds a document unusable. `seq` is its place in the input. */
void pipeline_reject(struct pipeline *pipeline, const struct stream *input, uint64_t seq,
                     struct bytes why);

/* Logs that an input cannot be read, and counts that against the exit status. */
void pipeline_complain(void *pipeline, const struct error *error);

/* Waits for every result so far. */
void pipeline_drain(struct pipeline *pipeline);

/* Drains, sums up what went wrong, and returns the exit status. */
int pipeline_finish(struct pipeline *pipeline);

/* Start, read all and finish. */
int pipeline_run(struct pipeline *pipeline, const struct text_list *operands);

void pipeline_free(struct pipeline *pipeline);
