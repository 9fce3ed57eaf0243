#include "core/base/memory.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/base/ledger.h"
#include "core/base/log.h"

#define SMALL_PAGE (4 * KIB)
#define HUGE_PAGE (2 * MIB)

static THREAD_LOCAL jmp_buf *innermost_guard;

bool memory_guard(void (*work)(void *context), void *context)
{
    jmp_buf guard, *const outer = innermost_guard;
    if (setjmp(guard) != 0) {
        innermost_guard = outer;
        return false;
    }
    innermost_guard = &guard;
    work(context);
    innermost_guard = outer;
    return true;
}

void memory_run_out(void)
{
    if (innermost_guard)
        longjmp(*innermost_guard, 1);
    log_error("out of memory");
    _exit(EXIT_NOT_DONE);
}

void *memory_check(void *memory)
{
    if (!memory)
        memory_run_out();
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
    va_list arguments;
    va_start(arguments, pattern);
    const size_t size = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
    va_end(arguments);
    char *text = memory_new(size, 1);
    va_start(arguments, pattern);
    vsnprintf(text, size, pattern, arguments);
    va_end(arguments);
    return text;
}

size_t pages_cost(size_t size)
{
    if (size > SIZE_MAX / 2)
        return SIZE_MAX / 2; /* which no system gives */
    return size >= HUGE_PAGE / 4 ? ROUND_UP(size, HUGE_PAGE) : ROUND_UP(size + 1, SMALL_PAGE);
}

static void *map_pages(size_t size)
{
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

void *pages_try_new(size_t size)
{
    return ledger_note_mapping(map_pages(pages_cost(size)), pages_cost(size));
}

void *pages_new(size_t size)
{
    return memory_check(pages_try_new(size));
}

void pages_free(void *pages, size_t size)
{
    if (pages)
        munmap(ledger_forget(pages), pages_cost(size));
}
