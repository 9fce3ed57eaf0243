/* The queues between intakes and workers, and the rule for who does what next.
 *
 *     fresh ──────────────── CPU: decode, score, render ─────────────────► done
 *       └─ CPU: decode ─► staged ─► device: score ─► scored ─► CPU: render ─┘
 *
 * Workers pull, so a faster one simply takes more. The queues are bounded by the pool of batches.
 * Any thread may call any of this. */
#pragma once

#include <pthread.h>

#include "run/engine/batch.h"

#define JOBS_PER_WORKER 2

struct dispatch {
    pthread_mutex_t lock;
    pthread_cond_t cpu_wanted, device_wanted;
    struct batch_queue fresh, staged, scored;
    bool cpu_scores; /* even while there are devices */
    bool stopping;
    size_t device_workers;
    size_t device_load; /* batches between being chosen for a device and coming back */
    size_t idle_cpus;
};

struct task {
    struct batch *batch; /* NULL if there is nothing to do */
    bool stage;          /* rather than finish */
};

void dispatch_init(struct dispatch *dispatch, bool cpu_scores, size_t device_workers);
void dispatch_stop(struct dispatch *dispatch);
void dispatch_destroy(struct dispatch *dispatch);

void dispatch_submit(struct dispatch *dispatch, struct batch *batch);

/* Whether a batch that was submitted now would be started at once. */
bool dispatch_is_hungry(struct dispatch *dispatch);

/* With `wait`, it returns nothing only when stopping. */
struct task dispatch_next_task(struct dispatch *dispatch, bool wait);
void dispatch_staged(struct dispatch *dispatch, struct batch *batch);

#define FOR_EVER UINT64_MAX

/* NULL when `patience` runs out, or when stopping. */
struct batch *dispatch_next_staged(struct dispatch *dispatch, uint64_t patience);

/* Unless `scored`, the device's work is ignored and a CPU scores the whole batch. */
void dispatch_from_device(struct dispatch *dispatch, struct batch *batch, bool scored);

/* A device worker leaves for good. */
void dispatch_retire(struct dispatch *dispatch);
