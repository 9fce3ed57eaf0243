/* Each message of a pool becomes a feed, and is acknowledged once its events are stored. */
#pragma once

#include "server/doors/reactor.h"
#include "server/nats/pool.h"

/* Spreads the messages that have come over the reactors. Takes a pool of NULL. */
void nats_feeds_collect(struct pool *pool, struct reactors *reactors,
                        const struct event_style *style);
