/* Whether the daemon is doing its job, for /healthz, `stats` and systemd's watchdog. */
#pragma once

#include <jansson.h>

#include "server/server.h"

struct health *health_new(struct server *server);

/* Takes NULL. */
void health_free(struct health *health);

/* Feeds the watchdog, unless work has been waiting since the last time and none was done. */
void health_tick(struct health *health, uint64_t now);

/* A new array of sentences, which is empty if all is well. */
json_t *health_problems(const struct health *health);
