/* The clients of --http doors. libevent 2.1's own server is not used, because it can neither limit
 * its connections nor turn a peer away before it has stored the body. */
#pragma once

#include "server/doors/door.h"

struct web *web_new(struct server *server);

/* After the feeds. Takes NULL. */
void web_free(struct web *web);

/* When there are too many, the longest idle makes way. False if none is idle. */
bool web_admit(struct web *web, const struct door *door, struct connection connection);
void web_tick(struct web *web, uint64_t now);

/* Whether some documents are still being posted, or a request that began that recently awaits its
 * answer. */
bool web_is_reading(const struct web *web, uint64_t since);

/* Refuses the documents that are still being posted. */
void web_cut(struct web *web);
