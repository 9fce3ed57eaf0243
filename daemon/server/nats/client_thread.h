/* A thread that keeps a broker open for as long as the daemon runs, and says when it cannot. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "server/nats/broker.h"

/* An owner embeds this as its first member, and guards its own state with the same lock. */
struct courier {
    struct broker broker;
    enum stream_role role;
    const char *task; /* for the log: what is done at the server */

    /* Called again and again while the broker is open. It returns within a few seconds. */
    bool (*work)(struct courier *courier, struct error *error);

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool stopping, is_working, is_failing;
    atomic_uint_fast64_t failures;
};

/* Set the broker's plan, the role, the task and the work first. */
void courier_start(struct courier *courier);
void courier_stop(struct courier *courier);

/* With the lock held: until `changed` is signalled, or for that long. */
void courier_wait(struct courier *courier, uint64_t time);
