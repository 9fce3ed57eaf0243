#pragma once

#include <jansson.h>

#include "core/base/buffer.h"

/* Sends a command line to a control socket. `answer` gets the line that comes back, if one does.
 * Returns it parsed, or NULL if the command was not obeyed. */
json_t *control_ask(const char *path, struct bytes command, struct buffer *answer,
                    struct error *error);

json_t *control_stats(const char *path, struct error *error);
