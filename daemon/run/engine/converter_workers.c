#include "run/engine/converter_workers.h"

#include "run/process/thread.h"

struct converter_workers {
    struct dispatch *dispatch;
    pthread_mutex_t lock;
    pthread_cond_t wanted;
    struct batch_queue waiting;
    size_t unfinished, started, most;
    bool is_stopping;
    pthread_t threads[];
};

struct converter_workers *converter_workers_new(struct dispatch *dispatch, size_t count)
{
    struct converter_workers *workers = memory_new(1, sizeof *workers + count * sizeof(pthread_t));
    *workers = (struct converter_workers){dispatch, PTHREAD_MUTEX_INITIALIZER,
                                          PTHREAD_COND_INITIALIZER, .most = count};
    TAILQ_INIT(&workers->waiting);
    return workers;
}

/* NULL when stopping. */
static struct batch *next_batch(struct converter_workers *workers, bool has_finished_one)
{
    pthread_mutex_lock(&workers->lock);
    workers->unfinished -= has_finished_one;
    while (TAILQ_EMPTY(&workers->waiting) && !workers->is_stopping)
        pthread_cond_wait(&workers->wanted, &workers->lock);
    struct batch *batch = TAILQ_FIRST(&workers->waiting);
    if (batch)
        TAILQ_REMOVE(&workers->waiting, batch, in_engine);
    pthread_mutex_unlock(&workers->lock);
    return batch;
}

/* It may be idle for long, so it keeps no models and no memory between batches. */
static void *run(void *argument)
{
    struct converter_workers *workers = argument;
    struct worker worker = {.dispatch = workers->dispatch,
                            .workspace = workspace_start(cpu_kernel_at(0))};
    for (struct batch *batch = NULL; (batch = next_batch(workers, batch != NULL));) {
        cpu_worker_finish(&worker, batch);
        workspace_free(&worker.workspace);
    }
    return NULL;
}

void converter_workers_submit(struct converter_workers *workers, struct batch *batch)
{
    pthread_mutex_lock(&workers->lock);
    TAILQ_INSERT_TAIL(&workers->waiting, batch, in_engine);
    if (++workers->unfinished > workers->started && workers->started < workers->most)
        workers->threads[workers->started++] = thread_start("converter", run, workers);
    pthread_cond_signal(&workers->wanted);
    pthread_mutex_unlock(&workers->lock);
}

void converter_workers_free(struct converter_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->wanted);
    pthread_mutex_unlock(&workers->lock);
    for (size_t i = 0; i < workers->started; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_mutex_destroy(&workers->lock);
    pthread_cond_destroy(&workers->wanted);
    free(workers);
}
