/* Preloaded by the tests to kill the program at the KILL_AT'th step of storing a file. A write is
 * half done by then. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool is_last_step(void)
{
    static long steps;
    const char *chosen = getenv("KILL_AT");
    return chosen && ++steps == strtol(chosen, NULL, 10);
}

static void take_step(void)
{
    if (is_last_step())
        raise(SIGKILL);
}

ssize_t write(int fd, const void *buf, size_t n)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || !is_last_step())
        return NEXT(write)(fd, buf, n);
    NEXT(write)(fd, buf, n / 2);
    return raise(SIGKILL);
}

int fsync(int fd)
{
    take_step();
    return NEXT(fsync)(fd);
}

int linkat(int fromfd, const char *from, int tofd, const char *to, int flags)
{
    take_step();
    return NEXT(linkat)(fromfd, from, tofd, to, flags);
}

int rename(const char *old, const char *new)
{
    take_step();
    return NEXT(rename)(old, new);
}
