/* What the daemon tells of itself. Each is a new JSON object. docs/daemon.md describes them. */
#pragma once

#include "server/server.h"

json_t *stats_report(struct server *server);
json_t *stats_models(struct server *server);
