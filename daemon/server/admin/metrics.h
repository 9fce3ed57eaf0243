/* The stats in Prometheus's text format. */
#pragma once

#include "server/admin/health.h"

void metrics_write(const struct status *status, const struct health *health, struct buffer *out);
