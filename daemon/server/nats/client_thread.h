/* A thread that keeps a broker open for as long as the daemon runs, and says when it cannot. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "server/nats/broker.h"

/* An owner embeds this as its first member, and guards its own state with the same lock. */
struct client_thread {
    struct broker broker;
    enum stream_role role;
    const char *task; /* for the log: what is done at the server */

    /* Called again and again while the broker is open. It returns within a few seconds. */
    bool (*work)(struct client_thread *client, struct error *error);

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    atomic_bool stopping, is_working, is_failing;
    atomic_uint_fast64_t failures;
};

/* Set the broker's plan, the role, the task and the work first. */
void client_thread_start(struct client_thread *client);
void client_thread_stop(struct client_thread *client);

/* With the lock held: until `changed` is signalled, or for that long. */
void client_thread_wait(struct client_thread *client, uint64_t time);
