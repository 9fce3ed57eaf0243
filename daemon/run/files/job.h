/* The unit in which files are shared among threads: one large input, or a few small ones in a row.
 * One thread at a time reads a job, and one delivers it. Each read makes a chunk, and the chunks
 * are delivered in that order. */
#pragma once

#include "run/files/files.h"
#include "run/files/split.h"

/* Some of a chunk's events, all of one input. */
struct segment {
    struct input *input;
    size_t count;
    bool ends_input;
};

struct chunk {
    TAILQ_ENTRY(chunk) in_job, in_flight;
    struct file_job *job;
    enum {
        CHUNK_READING,
        CHUNK_FRAMED, /* a piece, which waits for those before it to be accepted */
        CHUNK_JUDGING,
        CHUNK_READY, /* it has its events, and has given its batch back */
    } state;
    struct batch *batch;
    struct piece piece;
    struct buffer segments;
    struct event_list events;
};

TAILQ_HEAD(chunk_queue, chunk);

/* How far a job has been read. */
struct cursor {
    size_t inputs_read;
    enum input_state state;
};

struct file_job {
    TAILQ_ENTRY(file_job) in_files;
    struct chunk_queue chunks;
    size_t chunk_count;
    bool is_being_read, is_being_delivered;

    size_t input_count;
    struct cursor cursor;
    enum {
        JOB_WHOLE,
        JOB_SPLIT,
        JOB_REJOINING, /* it waits for its pieces, and then reads on as a whole */
    } mode;
    struct split split;
    size_t open_pieces; /* that are not yet accepted or thrown away */

    struct input inputs[];
};

/* Takes as many of the files as suit one job, which is at least one. */
struct file_job *file_job_new(struct input_setup *setup, const struct input_file *files,
                              size_t count, uint64_t first_number, size_t batch_bytes);
void file_job_free(struct file_job *job);

static inline struct input *job_present_input(struct file_job *job)
{
    return &job->inputs[job->cursor.inputs_read];
}

/* Fills the chunk's batch, from as many inputs as that takes. */
void job_read(struct file_job *job, struct cursor *cursor, struct chunk *chunk, bool may_tap);

void chunk_add_segment(struct chunk *chunk, struct segment segment);

/* False once the receiver says to stop. */
bool chunk_deliver(const struct chunk *chunk, const struct receiver *receiver);

size_t chunk_memory(const struct chunk *chunk);
void chunk_free(struct chunk *chunk);
