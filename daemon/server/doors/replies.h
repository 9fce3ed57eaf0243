/* The lines that a client is sent on its own connection, and has yet to take. */
#pragma once

#include <event2/event.h>

#include "core/base/buffer.h"
#include "server/net/connection.h"

/* The owner sets the first five. */
struct replies {
    struct connection connection;
    bool are_wanted; /* until the client has gone */
    bool are_chunked;
    struct event *writable;   /* is added while some wait, and should call replies_send */
    atomic_size_t *all_bytes; /* that wait for any client */

    bool met_reset; /* which no read will then report */
    struct buffer waiting;
    size_t sent; /* of those */
};

/* With chunks, no lines at all end the response. */
void replies_add(struct replies *replies, struct bytes lines);

/* Returns whether the client took anything. */
bool replies_send(struct replies *replies);
void replies_forget(struct replies *replies);

static inline size_t replies_unsent(const struct replies *replies)
{
    return replies->waiting.size - replies->sent;
}
