/* The queues between intakes and workers, and the rule for who does what next.
 *
 *     fresh ──────────────── CPU: decode, score, render ─────────────────► done
 *       └─ CPU: decode ─► staged ─► device: score ─► scored ─► CPU: render ─┘
 *
 * Workers pull, so a faster one simply takes more. The queues are bounded by the allocator.
 *
 * Fresh batches are taken by self-clocked fair queueing: a batch is due as many bytes after its
 * stream's previous one, or after now, as it holds. So a small client passes a busy feed's queue.
 * Any thread may call any of this. */
#pragma once

#include <pthread.h>

#include "core/base/clock.h"
#include "run/engine/batch.h"

#define JOBS_PER_WORKER 3 /* one being sent, one computed and one read back */

/* Batches are sized to take a worker this long, and one that takes longer is queued again. */
#define TIME_SLICE (10 * MILLISECOND)

struct dispatch {
    pthread_mutex_t lock;
    pthread_cond_t cpu_wanted, device_wanted;
    struct batch_queue fresh, staged, scored;
    bool cpu_scores; /* even while there are devices */
    bool stopping;
    size_t device_workers;
    size_t device_load; /* batches between being chosen for a device and coming back */
    size_t idle_cpus;
    atomic_uint_least64_t nudges;

    atomic_uint_least64_t now; /* when the batch that was started last was due */
    atomic_size_t slice_bytes; /* of records that take a time slice; SIZE_MAX if that is many */
    atomic_bool may_reduce;    /* on every device */

    /* If it `weighs_devices`, they get work only while that costs the CPUs less than doing it. The
     * costs are in nanoseconds a KiB, by a CPU alone and by way of a device; 0 until they are
     * known. */
    bool weighs_devices;
    atomic_uint_least64_t costs[2], last_device_cost;
};

struct task {
    struct batch *batch; /* NULL if there is nothing to do */
    bool stage;          /* rather than finish */
};

void dispatch_init(struct dispatch *dispatch, bool cpu_scores, bool weighs_devices);

/* They are about to ask for batches. */
void dispatch_add_device_workers(struct dispatch *dispatch, size_t count);
void dispatch_stop(struct dispatch *dispatch);
void dispatch_destroy(struct dispatch *dispatch);

/* The batch says when it is due. */
void dispatch_submit(struct dispatch *dispatch, struct batch *batch);

/* Learns that a worker took `time` for that many bytes. */
void dispatch_note_speed(struct dispatch *dispatch, size_t bytes, uint64_t time);

void dispatch_note_cost(struct dispatch *dispatch, bool by_device, size_t bytes, uint64_t time);

/* How much the next batch should be filled with. */
size_t dispatch_batch_bytes(const struct dispatch *dispatch);

/* Batches start small again, as is right for models of unknown speed. */
void dispatch_forget_speed(struct dispatch *dispatch);

/* Whether a batch that was submitted now would be started at once. */
bool dispatch_is_hungry(struct dispatch *dispatch);

/* It waits while `nudges` is as the caller last saw it, and so not at all for NO_WAIT. */
#define NO_WAIT UINT64_MAX
struct task dispatch_next_task(struct dispatch *dispatch, uint64_t nudges);

/* For workers that have other work too: ends the wait of one of them, or of all. */
void dispatch_nudge(struct dispatch *dispatch, bool all);

void dispatch_staged(struct dispatch *dispatch, struct batch *batch);

#define FOR_EVER UINT64_MAX

/* Not one that is pinned for another working device. NULL when `patience` runs out, or when
 * stopping. */
struct batch *dispatch_next_staged(struct dispatch *dispatch, const struct device *device,
                                   uint64_t patience);

/* Unless `scored`, the device's work is ignored and a CPU scores the whole batch. */
void dispatch_from_device(struct dispatch *dispatch, struct batch *batch, bool scored);

/* A device worker leaves for good. */
void dispatch_retire(struct dispatch *dispatch);
