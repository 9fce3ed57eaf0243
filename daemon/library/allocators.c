/* The linker sends the library's own calls of malloc and its kin here (--wrap), and those of its
 * private copy of jansson. The program around it keeps the real ones. So all that we allocate is in
 * a ledger, with no care taken where that happens. */
#include "core/base/ledger.h"
#include "core/base/memory.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): they are declarations */
#define WRAPPED(type, name, ...)                            \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type noted_##name(__VA_ARGS__) __asm__("__wrap_" #name)
/* NOLINTEND(bugprone-macro-parentheses) */

WRAPPED(void *, malloc, size_t size);
WRAPPED(void *, calloc, size_t count, size_t size);
WRAPPED(void *, aligned_alloc, size_t alignment, size_t size);
WRAPPED(void *, reallocarray, void *memory, size_t count, size_t size);
WRAPPED(void, free, void *memory);

/* Debian builds that copy for programs, and its way of reaching stdin is closed to a shared
 * library. It only compares files with it, to word a message. */
void *no_stdin __asm__("__wrap_stdin");

/* jansson would take a refusal for a syntax error, or not notice it. */
static void *note(void *memory)
{
    return ledger_in_use() ? ledger_note(memory_check(memory), NULL) : memory;
}

void *noted_malloc(size_t size)
{
    return note(real_malloc(size));
}

void *noted_calloc(size_t count, size_t size)
{
    return note(real_calloc(count, size));
}

void *noted_aligned_alloc(size_t alignment, size_t size)
{
    return note(real_aligned_alloc(alignment, size));
}

void *noted_reallocarray(void *memory, size_t count, size_t size)
{
    void *moved = real_reallocarray(memory, count, size);
    if (moved)
        ledger_forget(memory);
    return note(moved);
}

void noted_free(void *memory)
{
    real_free(ledger_forget(memory));
}
