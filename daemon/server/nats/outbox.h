/* Stores publications in the order in which they come, however long the server is away. */
#pragma once

#include "server/nats/client_thread.h"
#include "server/nats/publication.h"

struct outbox {
    struct client_thread client;
    int wake_fd;                      /* written when it is no longer full */
    struct publication_queue waiting; /* under the lock */
    struct publication_queue sending; /* the thread's own */
    atomic_uint_fast64_t unstored_bytes, stored_bytes, acknowledged;
};

struct outbox *outbox_start(const struct nats_plan *plan, int wake_fd);

/* Takes them all. */
void outbox_add(struct outbox *outbox, struct publication_queue *publications);

/* While it is, inputs must wait. */
bool outbox_is_full(const struct outbox *outbox);

/* Stores the rest, unless the server takes nothing for that long. False if some is lost. */
bool outbox_free(struct outbox *outbox, uint64_t patience);
