/* Reads the models, their settings and the doors' certificates again, on a thread of its own, and
 * then puts them all in use or none. Each batch holds its own set, so no document is split. */
#pragma once

#include "server/server.h"

/* NULL on failure. */
struct reload *reload_new(struct server *server, struct error *error);

/* Takes NULL. False if its thread is stuck, and so may yet look at the server. */
bool reload_free(struct reload *reload);

/* Returns the number of a reload that begins no earlier than now. Control is told its result. */
uint64_t reload_request(struct reload *reload);
