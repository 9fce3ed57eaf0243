#pragma once

/* Shows a daemon's stats until q is pressed; if the output is no terminal, once. Returns the exit
 * status. */
int top_run(const char *path, double interval);
