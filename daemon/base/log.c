#include "base/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/utf8.h"

#define PROGRESS_INTERVAL (200 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

/* Guarded by the lock of stderr. */
static bool progress_shown;
static uint64_t progress_due;

static void write_line(const char *severity, const char *ending, const char *pattern,
                       va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, pattern, arguments);
    utf8_make_printable(message);
    flockfile(stderr);
    fprintf(stderr, "%s%s: %s%s%s", progress_shown ? ERASE_LINE : "", program_invocation_short_name,
            severity, message, ending);
    progress_shown = !*ending;
    funlockfile(stderr);
}

#define WRITE_LINE(severity, ending)                      \
    do {                                                  \
        va_list arguments;                                \
        va_start(arguments, pattern);                     \
        write_line(severity, ending, pattern, arguments); \
        va_end(arguments);                                \
    } while (0)

void log_info(const char *pattern, ...)
{
    WRITE_LINE("", "\n");
}

void log_warning(const char *pattern, ...)
{
    WRITE_LINE("warning: ", "\n");
}

void log_error(const char *pattern, ...)
{
    WRITE_LINE("error: ", "\n");
}

int log_failure(const struct error *error)
{
    log_error("%s", error->text);
    return EXIT_NOT_DONE;
}

void log_progress(const char *pattern, ...)
{
    uint64_t now = clock_now();
    flockfile(stderr);
    if (now >= progress_due) {
        if (progress_due && isatty(STDERR_FILENO))
            WRITE_LINE("", "");
        progress_due = now + PROGRESS_INTERVAL;
    }
    funlockfile(stderr);
}

void log_progress_end(void)
{
    flockfile(stderr);
    if (progress_shown)
        fputs(ERASE_LINE, stderr);
    progress_shown = false;
    funlockfile(stderr);
}
