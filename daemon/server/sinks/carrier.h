/* A protocol that takes events to a receiver. It only makes attempts: the queue, the thread and the
 * retries are remote.c's. */
#pragma once

#include "server/sinks/receiver.h"
#include "server/sinks/remote_report.h"

struct attempt {
    struct bytes lines;   /* all that waits; the carrier takes off the front what it is done with */
    struct tally tally;   /* what became of those */
    struct error trouble; /* if the receiver failed or refused */
    uint64_t retry_after; /* how long the receiver asked to be left alone */
};

struct carrier {
    /* Adds its keys to the table. The receiver outlives the result. */
    void *(*create)(const struct receiver *receiver, struct option_row *keys);
    void (*destroy)(void *self);

    /* Checks the keys and reads their files, at the start and for each reload. It contacts nobody,
     * and a failure changes nothing. */
    bool (*load)(void *self, struct error *error);

    /* Sends some of the lines, in bounded time. False asks for a pause before the next attempt. */
    bool (*send)(void *self, struct attempt *attempt);

    uint64_t linger; /* how long a first event waits for company */
};

static inline uint64_t count_lines(struct bytes lines)
{
    uint64_t count = 0;
    for (; lines.size; count++)
        bytes_cut(&lines, '\n');
    return count;
}

/* The whole lines at the start that fit in `limit` bytes. */
static inline struct bytes lines_within(struct bytes lines, size_t limit)
{
    const struct bytes start = bytes_first(lines, limit);
    return bytes_first(start, start.size - bytes_after_last(start, '\n').size);
}
