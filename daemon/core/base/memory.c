#include "core/base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/log.h"

#define SMALL_PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

void *memory_check(void *memory)
{
    if (!memory) {
        log_error("out of memory");
        _exit(EXIT_NOT_DONE);
    }
    return memory;
}

void *memory_new(size_t count, size_t size)
{
    return memory_check(calloc(count ? count : 1, size));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return memory_check(reallocarray(memory, count ? count : 1, size));
}

char *memory_print(const char *pattern, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, pattern);
    int size = vasprintf(&text, pattern, arguments);
    va_end(arguments);
    return memory_check(size < 0 ? NULL : text);
}

size_t pages_cost(size_t size)
{
    if (size > SIZE_MAX / 2)
        return SIZE_MAX / 2; /* which no system gives */
    return size >= HUGE_PAGE / 4 ? ROUND_UP(size, HUGE_PAGE) : ROUND_UP(size + 1, SMALL_PAGE);
}

void *pages_try_new(size_t size)
{
    size = pages_cost(size);
    size_t slack = size >= HUGE_PAGE ? HUGE_PAGE : 0;
    uint8_t *start =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    if (!slack)
        return start;
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before)
        munmap(start, before);
    munmap(start + before + size, slack - before);
    madvise(start + before, size, MADV_HUGEPAGE);
    return start + before;
}

void *pages_new(size_t size)
{
    return memory_check(pages_try_new(size));
}

void pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(pages, pages_cost(size));
}
