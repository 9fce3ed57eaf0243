/* A loop's connections that are not through TLS's handshake yet. They have a short time and a limit
 * of their own, so that strangers cannot take the places of clients. */
#pragma once

#include "run/engine/counters.h"
#include "server/net/address.h"
#include "server/net/connection.h"
#include "server/net/loop.h"

#define MOST_HANDSHAKES 1024 /* of all loops together */

struct handshakes *handshakes_new(struct loop *loop, struct counters *counters, size_t most,
                                  double stall_timeout);

/* Takes NULL. */
void handshakes_free(struct handshakes *all);

/* Whether any is under way, and one began that recently. */
bool handshakes_have_begun(const struct handshakes *all, uint64_t since);

struct handshake_request {
    struct connection connection;
    struct endpoint peer;
    const char *door_name; /* for the log */

    /* Called on the loop, and takes over the connection. A failure is logged instead. */
    void (*on_success)(const struct handshake_request *request);
    void *owner;
    const void *door;
};

void handshakes_start(struct handshakes *all, const struct handshake_request *request);
