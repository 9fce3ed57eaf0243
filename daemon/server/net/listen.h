/* Listening sockets. */
#pragma once

#include "server/net/address.h"

/* Sets a non-blocking descriptor for each of the address's endpoints, or -1 where the machine lacks
 * that family; close them even on failure. A port of 0 becomes the one that the system chose. */
bool listen_on(struct address *address, int fds[MAX_ENDPOINTS], struct error *error);
