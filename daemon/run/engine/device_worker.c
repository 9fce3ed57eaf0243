/* Keeps two batches on a device. It polls between naps, because waiting inside some drivers spins a
 * core, and because a hung device must not hang us. */
#include "core/base/log.h"
#include "run/engine/worker.h"

#define SHORTEST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (2 * MILLISECOND)

struct flight {
    struct job *job;
    struct batch *batch;
    uint64_t since;
};

struct crew {
    struct worker *worker;
    struct model_set *models;
    struct device_tables tables;
    struct flight flights[JOBS_PER_WORKER]; /* oldest first */
    size_t flying;
    struct job_times previous;
};

static bool launch(struct crew *crew, struct batch *batch, struct error *error)
{
    struct device *device = crew->worker->device;
    struct flight *flight = &crew->flights[crew->flying++];
    flight->batch = batch;
    /* A job under way keeps its own hold on the tables that it uses. */
    if (crew->models != batch->events.models) {
        model_set_release(crew->models);
        crew->models = model_set_hold(batch->events.models);
        if (!device_tables_load(device, &crew->tables, crew->models->tables,
                                crew->models->table_count, error))
            return false;
    }
    struct device_work work = {batch->memory, batch->memory_size, batch->capacity,
                               batch->spans,  batch->count,       (int64_t *)batch->totals.data};
    flight->since = clock_now();
    return !device->failed && job_start(flight->job, &crew->tables, work, error);
}

static uint64_t overlap(struct interval a, struct interval b)
{
    uint64_t start = GREATER(a.start, b.start), end = LESSER(a.end, b.end);
    return end > start ? end - start : 0;
}

static void count_times(struct crew *crew, const struct job_times *times)
{
    const struct interval *now = times->phases, *before = crew->previous.phases;
    for (int phase = 0; phase < JOB_PHASES; phase++) {
        crew->worker->phase_times[phase] += overlap(now[phase], now[phase]);
        if (phase != PHASE_COMPUTE)
            crew->worker->overlap_time += overlap(now[phase], before[PHASE_COMPUTE]) +
                                          overlap(before[phase], now[PHASE_COMPUTE]);
    }
    crew->previous = *times;
}

static void land(struct crew *crew)
{
    struct worker *worker = crew->worker;
    struct flight landed = crew->flights[0];
    size_t scored = 0;
    for (size_t i = 0; i < landed.batch->count; i++)
        scored += landed.batch->spans[i].on_device;
    worker->documents += scored;
    worker->batches++;
    worker->busy_time += clock_now() - landed.since;
    dispatch_from_device(worker->dispatch, landed.batch, true);
    memmove(crew->flights, crew->flights + 1, (JOBS_PER_WORKER - 1) * sizeof landed);
    crew->flights[JOBS_PER_WORKER - 1] = landed;
    crew->flights[0].since = clock_now();
    crew->flying--;
}

/* Lands the oldest job, or else says how long to wait before asking again. */
static bool check_oldest(struct crew *crew, uint64_t *nap, struct error *error)
{
    struct job_times times;
    enum job_state state = job_poll(crew->flights[0].job, &times, error);
    uint64_t waited = clock_now() - crew->flights[0].since;
    *nap = state == JOB_DONE ? 0 : LESSER(SHORTEST_NAP + waited / 8, LONGEST_NAP);
    if (state == JOB_DONE) {
        count_times(crew, &times);
        land(crew);
    }
    if (state == JOB_RUNNING && waited > crew->worker->device_timeout)
        return fail(error, "a batch has not come back after %g s", clock_seconds(waited));
    return state != JOB_FAILED;
}

/* True when the engine stops, false when the device fails. */
static bool fly(struct crew *crew, struct error *error)
{
    for (size_t i = 0; i < JOBS_PER_WORKER; i++)
        if (!(crew->flights[i].job = job_new(crew->worker->device, error)))
            return false;
    for (;;) {
        uint64_t nap = FOR_EVER;
        if (crew->flying > 0 && !check_oldest(crew, &nap, error))
            return false;
        if (nap == 0)
            continue;
        if (crew->flying == JOBS_PER_WORKER) {
            struct timespec time = clock_timespec(nap);
            nanosleep(&time, NULL);
            continue;
        }
        struct batch *batch = dispatch_next_staged(crew->worker->dispatch, nap);
        if (!batch && nap == FOR_EVER)
            return true;
        if (batch && !launch(crew, batch, error))
            return false;
    }
}

void *device_worker_run(void *argument)
{
    struct crew crew = {.worker = argument};
    struct device *device = crew.worker->device;
    struct error error;
    if (!fly(&crew, &error)) {
        if (!atomic_exchange(&device->failed, true))
            log_error("%s (%s) is retired, and other workers take its batches: %s",
                      crew.worker->name, device->info.name, error.text);
        dispatch_retire(crew.worker->dispatch);
        for (size_t i = 0; i < crew.flying; i++)
            dispatch_from_device(crew.worker->dispatch, crew.flights[i].batch, false);
    }
    for (size_t i = 0; i < JOBS_PER_WORKER; i++)
        job_free(crew.flights[i].job);
    device_tables_free(device, &crew.tables);
    model_set_release(crew.models);
    return NULL;
}
