#include "core/extract/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file.h"

#define STEP_BYTES (64 * KIB)
#define NOT_STARTED 127
#define FUNCTION_OUTPUT 3 /* libraries print to the usual one */

/* All is made ready beforehand, because a child of vfork may only make system calls. */
struct launch {
    const struct sandbox_job *job;
    int input, pipe[2], null;
    struct rlimit memory;
    char *environment[3];
    struct sock_fprog filter;
    struct sock_filter instructions[64];
};

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* It may open no socket, look into no other process, and not leave the group that we kill. */
static bool make_filter(struct launch *launch)
{
    static const int refused[] = {SCMP_SYS(socket),           SCMP_SYS(io_uring_setup),
                                  SCMP_SYS(ptrace),           SCMP_SYS(pidfd_getfd),
                                  SCMP_SYS(process_vm_readv), SCMP_SYS(process_vm_writev),
                                  SCMP_SYS(setsid),           SCMP_SYS(setpgid)};
    scmp_filter_ctx rules = seccomp_init(SCMP_ACT_ALLOW);
    const int exported = memfd_create("filter", MFD_CLOEXEC);
    bool good = rules && exported >= 0;
    for (size_t i = 0; good && i < COUNT_OF(refused); i++)
        good = seccomp_rule_add(rules, SCMP_ACT_ERRNO(EPERM), refused[i], 0) == 0;
    const ssize_t size = good && seccomp_export_bpf(rules, exported) == 0
                             ? pread(exported, launch->instructions, sizeof launch->instructions, 0)
                             : -1;
    launch->filter = (struct sock_fprog){
        (unsigned short)((size_t)size / sizeof(struct sock_filter)), launch->instructions};
    seccomp_release(rules);
    close_if_open(exported);
    return size > 0 && (size_t)size < sizeof launch->instructions;
}

/* A copy of this process starts with all that we have mapped. */
static size_t mapped_bytes(void)
{
    char text[32] = {0};
    const int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    const bool is_known = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    close_if_open(fd);
    return is_known ? strtoul(text, NULL, 10) * (size_t)getpagesize() : SIZE_MAX / 2;
}

static bool prepare(struct launch *launch, size_t memory)
{
    const char *folders = getenv("PATH");
    launch->environment[0] = memory_print("PATH=%s", folders ? folders : "/usr/bin");
    launch->environment[1] = "LC_ALL=C.UTF-8";
    memory += launch->job->function ? mapped_bytes() : 0;
    getrlimit(RLIMIT_AS, &launch->memory);
    launch->memory.rlim_cur = launch->memory.rlim_max = LESSER(memory, launch->memory.rlim_cur);
    return (launch->input = memfd_create("input", MFD_CLOEXEC)) >= 0 &&
           file_write(launch->input, launch->job->input) &&
           lseek(launch->input, 0, SEEK_SET) == 0 &&
           (launch->null = open("/dev/null", O_WRONLY | O_CLOEXEC)) >= 0 &&
           pipe2(launch->pipe, O_CLOEXEC) == 0 && make_filter(launch);
}

static _Noreturn void become_job(const struct launch *launch)
{
    const struct sandbox_job *job = launch->job;
    const int output = job->function ? FUNCTION_OUTPUT : STDOUT_FILENO;
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 ||
        dup2(launch->input, STDIN_FILENO) < 0 || dup2(launch->null, STDOUT_FILENO) < 0 ||
        dup2(launch->null, STDERR_FILENO) < 0 || dup2(launch->pipe[1], output) < 0 ||
        setrlimit(RLIMIT_AS, &launch->memory) != 0 ||
        setrlimit(RLIMIT_CORE, &(struct rlimit){0}) != 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &launch->filter) != 0)
        _exit(NOT_STARTED);
    closefrom(GREATER(output, STDERR_FILENO) + 1);
    if (job->function)
        _exit(!job->function(job->input, output));
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(job->program, job->arguments, launch->environment);
    _exit(NOT_STARTED);
}

/* posix_spawn can set no limits, and fork would copy the page tables of every model. */
static pid_t start(const struct launch *launch)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    const pid_t child = launch->job->function ? fork() : vfork();
    if (child == 0)
        become_job(launch);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    sigprocmask(SIG_SETMASK, &before, NULL);
    return child;
}

static int milliseconds_until(uint64_t deadline)
{
    const uint64_t now = clock_now();
    return now < deadline ? (int)((deadline - now) / MILLISECOND) + 1 : 0;
}

struct collection {
    int fd;
    uint64_t deadline;
    size_t most;
    struct buffer *output;
    enum unread unread; /* starts as too large, and is not that if it ends in another way */
};

static void collect(void *self)
{
    struct collection *collection = self;
    struct buffer *output = collection->output;
    const int fd = collection->fd;
    for (size_t total = 0; total <= collection->most;) {
        const int patience = milliseconds_until(collection->deadline);
        if (patience == 0) {
            collection->unread = UNREAD_TIMEOUT;
            return;
        }
        if (poll(&(struct pollfd){fd, POLLIN}, 1, patience) <= 0)
            continue;
        const ssize_t size = read(fd, buffer_room(output, STEP_BYTES), STEP_BYTES);
        if (size == 0) {
            collection->unread = UNREAD_NONE;
            return;
        }
        output->size += (size_t)GREATER(size, 0);
        total += (size_t)GREATER(size, 0);
    }
}

/* The child is left unreaped until its group has been killed, so that the id is still its own. */
static enum unread finish(pid_t child, uint64_t deadline, enum unread unread)
{
    siginfo_t end = {0};
    for (useconds_t nap = 50; !unread; nap = LESSER(2 * nap, 10000)) {
        if (waitid(P_PID, (id_t)child, &end, WEXITED | WNOHANG | WNOWAIT) != 0)
            return UNREAD_NONE; /* whoever started us has SIGCHLD ignored */
        if (end.si_pid)
            break;
        unread = milliseconds_until(deadline) ? UNREAD_NONE : UNREAD_TIMEOUT;
        usleep(nap);
    }
    kill(child, SIGKILL);
    kill(-child, SIGKILL);
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    if (unread || (end.si_code == CLD_EXITED && end.si_status == 0))
        return unread;
    return end.si_code == CLD_EXITED && end.si_status == NOT_STARTED ? UNREAD_NO_CONVERTER
                                                                     : UNREAD_DAMAGED;
}

enum unread sandbox_run(struct extractor *extractor, const struct sandbox_job *job,
                        struct buffer *output)
{
    struct launch launch = {job, -1, {-1, -1}, -1};
    enum unread unread = UNREAD_NO_CONVERTER;
    if ((extractor->needs_converter = extractor->may_not_wait))
        return unread;
    const pid_t child =
        prepare(&launch, extractor->options->converter_memory) ? start(&launch) : -1;
    close_if_open(launch.input);
    close_if_open(launch.null);
    close_if_open(launch.pipe[1]);
    struct collection collection = {launch.pipe[0], extractor->deadline, job->most_output, output,
                                    UNREAD_TOO_LARGE};
    const bool had_memory = child <= 0 || memory_guard(collect, &collection);
    if (child > 0)
        unread = finish(child, extractor->deadline, collection.unread);
    close_if_open(launch.pipe[0]);
    if (!had_memory) /* only now, so that no child is left behind */
        memory_run_out();
    free(launch.environment[0]);
    return unread;
}
