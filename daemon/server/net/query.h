/* Settings in the form of a URL's query: key=value&key=value. */
#pragma once

#include "core/base/option.h"

/* The rows' texts then point into `storage`, which must start empty. */
bool query_read(const struct option_row *rows, struct bytes query, struct buffer *storage,
                struct error *error);
