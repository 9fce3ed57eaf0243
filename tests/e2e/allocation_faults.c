/* Preloaded by the tests to refuse one allocation: the FAIL_ALLOCATION'th, of all that the program
 * and its libraries make once it runs. It says so on standard error. */
#include <dlfcn.h>
#include <errno.h>
#include <fts.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

static atomic_long countdown;

__attribute__((constructor)) static void arm(void)
{
    const char *chosen = getenv("FAIL_ALLOCATION");
    countdown = chosen ? strtol(chosen, NULL, 10) : 0;
}

static _Thread_local bool is_exempt;

/* glibc's crashes if it cannot allocate its first entry. */
FTS *fts_open(char *const *paths, int options, int (*compare)(const FTSENT **, const FTSENT **))
{
    __typeof__(fts_open) *real = (__typeof__(fts_open) *)dlsym(RTLD_NEXT, "fts_open");
    is_exempt = true;
    FTS *tree = real(paths, options, compare);
    is_exempt = false;
    return tree;
}

static bool is_due(void)
{
    static const char note[] = "an allocation was refused\n";
    if (is_exempt || atomic_fetch_sub(&countdown, 1) != 1 ||
        write(STDERR_FILENO, note, sizeof note - 1) < 0)
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return is_due() ? NULL : real_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return is_due() ? NULL : real_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return is_due() ? NULL : real_realloc(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return is_due() ? NULL : real_memalign(alignment, size);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return is_due() ? MAP_FAILED : mmap64(addr, len, prot, flags, fd, offset);
}
