/* The stats in Prometheus's text format. */
#pragma once

#include "server/server.h"

void metrics_write(struct server *server, struct buffer *out);
