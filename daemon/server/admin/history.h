/* The last five minutes of the counts that the status page draws, and each worker's recent load. */
#pragma once

#include "server/server.h"

struct history *history_new(struct server *server);

/* Takes NULL. */
void history_free(struct history *history);

void history_tick(struct history *history, uint64_t now);

/* A JSON array, oldest first, of objects that are parts of `stats`. */
void history_write(const struct history *history, struct buffer *out);

/* The share of the last two seconds in which it was busy. */
double history_worker_load(const struct history *history, size_t worker);
