#pragma once

#include "server/config/settings.h"

/* Applies the invocation's INI file to the rows, which are those of `settings`. */
void config_file_read(struct settings *settings, const struct option_row *rows,
                      struct mistakes *mistakes);
