/* Allocation that does not return failure. Every buffer is bounded by a setting, so running out
 * means that the limits do not fit the machine: the program says so and exits. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "core/base/error.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define ROUND_UP(value, step) (((value) + (step)-1) / (step) * (step))

/* Passes on what another allocator returned. */
__attribute__((returns_nonnull)) void *memory_check(void *memory);

/* Zeroed. These three are released with free(). */
__attribute__((returns_nonnull)) void *memory_new(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
PRINTF_LIKE(1) char *memory_print(const char *pattern, ...);

/* Zeroed and page-aligned; on huge pages if it is large, which speeds up random reads. */
void *pages_new(size_t size);
void pages_free(void *pages, size_t size);

/* The one that does return failure, as NULL. budget.h builds on it. */
void *pages_try_new(size_t size);

/* What pages of that size take from the system. */
size_t pages_cost(size_t size);

#define CACHE_LINE 64

/* Takes NULL, and memory that is not there. */
static inline void memory_prefetch(const void *memory, size_t size)
{
    for (size_t at = 0; memory && at < size + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch((const char *)memory + at, 1);
}
