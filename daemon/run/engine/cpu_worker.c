#include <sys/eventfd.h>

#include "run/engine/worker.h"

bool cpu_worker_step(struct worker *worker, bool wait)
{
    struct task task = dispatch_next_task(worker->dispatch, wait);
    if (!task.batch)
        return false;
    uint64_t start = clock_now();
    if (task.stage) {
        workspace_stage(&worker->workspace, task.batch);
        dispatch_staged(worker->dispatch, task.batch);
    } else {
        int wake_fd = task.batch->wake_fd; /* the batch is not ours once it is done */
        worker->documents += workspace_finish(&worker->workspace, task.batch);
        worker->batches++;
        task.batch->done = true;
        if (wait)
            eventfd_write(wake_fd, 1);
    }
    worker->busy_time += clock_now() - start;
    return true;
}

void *cpu_worker_run(void *argument)
{
    while (cpu_worker_step(argument, true))
        continue;
    return NULL;
}
