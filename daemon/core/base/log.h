/* Messages for people, on standard error. Any thread. Control characters and invalid bytes are
 * replaced, so a message may quote users' text. */
#pragma once

#include "core/base/error.h"

PRINTF_LIKE(1) void log_info(const char *pattern, ...);
PRINTF_LIKE(1) void log_warning(const char *pattern, ...);
PRINTF_LIKE(1) void log_error(const char *pattern, ...);

/* From now on each kind of message comes at most 10 times in 10 s. Call log_tick now and then, to
 * say how many were left out. */
void log_limit_rate(void);
void log_tick(bool is_last);

/* Logs the error and returns EXIT_NOT_DONE. */
int log_failure(const struct error *error);

/* Shows a status line that the next message replaces. It appears only on a terminal, and only
 * once the work has gone on for a moment. */
PRINTF_LIKE(1) void log_progress(const char *pattern, ...);
void log_progress_end(void);
