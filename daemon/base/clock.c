#include "base/clock.h"

#include <stdio.h>

struct timestamp timestamp_now(void)
{
    struct timespec now = clock_timespec(clock_read(CLOCK_REALTIME));
    struct tm date;
    struct timestamp stamp;
    size_t used = strftime(stamp.text, sizeof stamp.text, "%FT%T", gmtime_r(&now.tv_sec, &date));
    snprintf(stamp.text + used, sizeof stamp.text - used, ".%06uZ",
             (unsigned)now.tv_nsec / 1000 % 1000000);
    return stamp;
}
