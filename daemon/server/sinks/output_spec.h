/* TARGET,key=value,... as --output takes it. Every output has the keys of a subscriber's filter. */
#pragma once

#include "core/base/option.h"
#include "server/sinks/filter.h"

/* Appends to a table of MAX_OPTION_ROWS rows, whose unused ones are zeros. */
void output_spec_add_keys(struct option_row *keys, const struct option_row *more);

/* Cuts `spec` down to its target; texts that `more_keys` get point into the rest. Unlike a
 * subscriber, an output cannot be warned that a label is missing, so that is an error. Without
 * models, only the form is checked. Free the filter even on failure. */
bool output_spec_read(char *spec, const struct option_row *more_keys, struct model_set *models,
                      struct filter *filter, struct error *error);
