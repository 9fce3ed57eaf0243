#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(error->text, sizeof error->text, pattern, arguments);
    va_end(arguments);
}

void error_add_context(struct error *error, const char *pattern, ...)
{
    char context[sizeof error->text / 2];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(context, sizeof context, pattern, arguments);
    va_end(arguments);
    struct error reason = *error;
    error_set(error, "%s: %s", context, reason.text);
}
