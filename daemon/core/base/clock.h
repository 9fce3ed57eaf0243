/* Times are nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECOND 1000ULL
#define MILLISECOND 1000000ULL
#define SECOND 1000000000ULL

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

/* Never goes back. */
static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline double clock_seconds(uint64_t time)
{
    return (double)time / SECOND;
}

static inline struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

/* Such as 2026-12-25T10:00:00.000123Z. */
struct timestamp {
    char text[28];
};

/* `time` is since 1970. */
struct timestamp timestamp_at(uint64_t time);

static inline struct timestamp timestamp_now(void)
{
    return timestamp_at(clock_read(CLOCK_REALTIME));
}
