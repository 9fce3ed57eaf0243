/* What the daemon tells of itself. docs/monitoring.md describes it. */
#pragma once

#include "server/server.h"

/* One of the plain numbers that `stats` and /metrics share. */
struct figure {
    const char *group, *name, *help;
    uint64_t value;
    bool only_grows;
};

#define MAX_FIGURES 48

/* Returns how many there are. */
size_t stats_figures(const struct server *server, struct figure *figures);

/* Each is a new JSON object. */
json_t *stats_report(struct server *server);
json_t *stats_models(struct server *server);
json_t *stats_refusal(const struct error *error);

/* Takes over the value. The line is ASCII, so it cannot steer a terminal. */
void stats_write_line(json_t *value, struct buffer *out);
