/* The daemon. Its main thread accepts connections, takes signals and answers operators; reactors
 * read and deliver; workers score. */
#pragma once

#include "server/config/settings.h"

/* Runs until it is told to stop, and returns the exit status. */
int server_run(const struct settings *settings);
