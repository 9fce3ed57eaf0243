/* Low layers hand the reason for a failure back; whoever gives up logs it, once. */
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(pattern) __attribute__((format(printf, pattern, (pattern) + 1)))

enum exit_status {
    EXIT_DONE,
    EXIT_PARTLY_DONE, /* some documents were rejected */
    EXIT_NOT_DONE,
};

struct error {
    char text[512];
};

PRINTF_LIKE(2) void error_set(struct error *error, const char *pattern, ...);

/* Puts "CONTEXT: " before the reason that is already there. */
PRINTF_LIKE(2) void error_add_context(struct error *error, const char *pattern, ...);

/* The same as expressions that are false, for `return fail(...)`. */
#define fail(...) (error_set(__VA_ARGS__), false)
#define fail_within(...) (error_add_context(__VA_ARGS__), false)
