/* Keeps a few batches on a device. It polls between naps, because waiting inside some drivers spins
 * a core, and because a hung device must not hang us. */
#include "core/base/log.h"
#include "run/engine/worker.h"

struct slot {
    struct job *job;
    struct batch *batch;
    uint64_t since;
};

struct device_queue {
    struct worker *worker;
    struct model_set *models;
    struct device_tables tables;
    struct slot slots[JOBS_PER_WORKER]; /* oldest first */
    size_t running;
    struct job_times previous;
};

static bool launch(struct device_queue *queue, struct batch *batch, struct error *error)
{
    struct device *device = queue->worker->device;
    struct slot *slot = &queue->slots[queue->running++];
    slot->batch = batch;
    /* A job under way keeps its own hold on the tables that it uses. */
    if (queue->models != batch->events.models) {
        model_set_release(queue->models);
        queue->models = model_set_hold(batch->events.models);
        if (!device_tables_load_models(device, &queue->tables, queue->models, error))
            return false;
    }
    struct device_work work = {batch->memory, batch->memory_size, batch->capacity,
                               batch->spans,  batch->count,       (int64_t *)batch->totals.data};
    work.reduced = batch->is_reduced ? BUFFER_ITEMS(&batch->totals, struct reduced) : NULL;
    slot->since = clock_now();
    return !device->failed && job_start(slot->job, &queue->tables, work, error);
}

static uint64_t overlap(struct interval a, struct interval b)
{
    uint64_t start = GREATER(a.start, b.start), end = LESSER(a.end, b.end);
    return end > start ? end - start : 0;
}

static void count_times(struct device_queue *queue, const struct job_times *times)
{
    const struct interval *now = times->phases, *before = queue->previous.phases;
    for (int phase = 0; phase < JOB_PHASES; phase++) {
        queue->worker->phase_times[phase] += overlap(now[phase], now[phase]);
        if (phase != PHASE_COMPUTE)
            queue->worker->overlap_time += overlap(now[phase], before[PHASE_COMPUTE]) +
                                           overlap(before[phase], now[PHASE_COMPUTE]);
    }
    for (int role = 0; role < KERNEL_ROLES; role++)
        queue->worker->kernel_times[role] += times->kernels[role];
    queue->previous = *times;
}

static void complete_oldest(struct device_queue *queue)
{
    struct worker *worker = queue->worker;
    struct slot oldest = queue->slots[0];
    size_t scored = 0;
    for (size_t i = 0; i < oldest.batch->count; i++)
        scored += oldest.batch->spans[i].on_device;
    worker->documents += scored;
    worker->batches++;
    worker->busy_time += clock_now() - oldest.since;
    dispatch_from_device(worker->dispatch, oldest.batch, true);
    memmove(queue->slots, queue->slots + 1, (JOBS_PER_WORKER - 1) * sizeof oldest);
    queue->slots[JOBS_PER_WORKER - 1] = oldest;
    queue->slots[0].since = clock_now();
    queue->running--;
}

/* Completes the oldest job, or else says how long to wait before asking again. */
static bool check_oldest(struct device_queue *queue, uint64_t *nap, struct error *error)
{
    struct job_times times;
    enum job_state state = job_poll(queue->slots[0].job, &times, error);
    uint64_t waited = clock_now() - queue->slots[0].since;
    *nap = state == JOB_DONE ? 0 : job_nap(waited);
    if (state == JOB_DONE) {
        count_times(queue, &times);
        complete_oldest(queue);
    }
    if (state == JOB_RUNNING && waited > queue->worker->device_timeout)
        return fail(error, "a batch has not come back after %g s", clock_seconds(waited));
    return state != JOB_FAILED;
}

/* True when the engine stops, false when the device fails. */
static bool serve_device(struct device_queue *queue, struct error *error)
{
    for (size_t i = 0; i < JOBS_PER_WORKER; i++)
        if (!(queue->slots[i].job = job_new(queue->worker->device, error)))
            return false;
    for (;;) {
        uint64_t nap = FOR_EVER;
        if (queue->running > 0 && !check_oldest(queue, &nap, error))
            return false;
        if (nap == 0)
            continue;
        if (queue->running == JOBS_PER_WORKER) {
            struct timespec time = clock_timespec(nap);
            nanosleep(&time, NULL);
            continue;
        }
        struct batch *batch =
            dispatch_next_staged(queue->worker->dispatch, queue->worker->device, nap);
        if (!batch && nap == FOR_EVER)
            return true;
        if (batch && !launch(queue, batch, error))
            return false;
    }
}

void *device_worker_run(void *argument)
{
    struct device_queue queue = {.worker = argument};
    struct device *device = queue.worker->device;
    struct error error;
    if (!serve_device(&queue, &error)) {
        if (!atomic_exchange(&device->failed, true))
            log_error("%s (%s) is retired, and other workers take its batches: %s",
                      queue.worker->name, device->info.name, error.text);
        dispatch_retire(queue.worker->dispatch);
        for (size_t i = 0; i < queue.running; i++)
            dispatch_from_device(queue.worker->dispatch, queue.slots[i].batch, false);
    }
    for (size_t i = 0; i < JOBS_PER_WORKER; i++)
        job_free(queue.slots[i].job);
    device_tables_free(device, &queue.tables);
    model_set_release(queue.models);
    return NULL;
}
