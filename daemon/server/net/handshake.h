/* Connections that are not through TLS's handshake yet. They have a short time and a limit of their
 * own, so that strangers cannot take the places of clients. */
#pragma once

#include "server/doors/door.h"

struct handshakes *handshakes_new(void);

/* Takes NULL. */
void handshakes_free(struct handshakes *all);

/* Whether any is under way, and one began that recently. */
bool handshakes_have_begun(const struct handshakes *all, uint64_t since);

/* On success the connection goes to door_let_in. */
void handshakes_start(struct handshakes *all, struct door *door, int fd,
                      const struct endpoint *peer);
