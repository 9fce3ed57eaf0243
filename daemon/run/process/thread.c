#include "run/process/thread.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "core/base/log.h"
#include "core/base/memory.h"

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, argument);
    if (failure) {
        log_error("cannot start a thread: %s; memory is short, or try fewer --threads",
                  strerror(failure));
        _exit(EXIT_NOT_DONE);
    }
    pthread_setname_np(thread, name);
    return thread;
}

struct tasks {
    void (*task)(void *, size_t);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void *run_tasks(void *argument)
{
    struct tasks *tasks = argument;
    for (size_t i; (i = atomic_fetch_add(&tasks->next, 1)) < tasks->count;)
        tasks->task(tasks->context, i);
    return NULL;
}

void thread_for_each(size_t count, size_t threads, void (*task)(void *, size_t), void *context)
{
    struct tasks tasks = {task, context, count, 0};
    threads = LESSER(threads, count);
    pthread_t *helpers = memory_new(threads, sizeof *helpers);
    for (size_t i = 1; i < threads; i++)
        helpers[i] = thread_start("worker", run_tasks, &tasks);
    run_tasks(&tasks);
    for (size_t i = 1; i < threads; i++)
        pthread_join(helpers[i], NULL);
    free(helpers);
}
