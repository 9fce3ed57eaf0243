#include "tools/bench/roofline/ceilings.h"

#include "run/process/thread.h"
#include "tools/bench/measure.h"
#include "tools/bench/roofline/loops.h"

/* For one thread in one pass: enough that starting the thread does not count. */
#define STREAMED_BYTES (256 * MIB)
#define RANDOM_READS (4 * MIB)
#define MULTIPLY_ADDS (256 * MIB)
#define ITEMS_PER_UNIT 4096 /* of a device's compute units, which then does as much as a thread */

#define GOLDEN_STEP 0x9e3779b9U /* never comes back near where it has lately been */

struct probe {
    struct rig *rig;
    void (*on_thread)(void *probe, size_t thread);
    void (*on_device)(struct probe *probe);
    size_t word_count, items;
    uint32_t *words;
    cl_mem device_words, results;
    volatile atomic_uint sink;
};

static void run_probe(void *context)
{
    struct probe *probe = context;
    if (probe->rig->device) {
        probe->on_device(probe);
        rig_wait(probe->rig);
    } else {
        thread_for_each(probe->rig->threads, probe->rig->threads, probe->on_thread, probe);
    }
}

/* How often a second a thread's share of the work is done. */
static double shares_per_second(struct probe probe)
{
    struct rig *rig = probe.rig;
    size_t size = probe.word_count * sizeof(uint32_t);
    size_t shares = rig->device ? rig->device->info.compute_units : rig->threads;
    uint64_t state = 1;
    probe.words = pages_new(size);
    for (size_t i = 0; i < probe.word_count; i++) /* a host may merge pages that are alike */
        probe.words[i] = next_random(&state);
    if (rig->device) {
        probe.items = shares * ITEMS_PER_UNIT;
        probe.device_words = rig_buffer(rig, CL_MEM_READ_ONLY, size, probe.words);
        probe.results = rig_buffer(rig, CL_MEM_WRITE_ONLY, probe.items * sizeof(uint32_t), NULL);
    }
    double rate = (double)shares * rig_rate(rig, run_probe, &probe);
    rig_release(probe.device_words);
    rig_release(probe.results);
    pages_free(probe.words, size);
    return rate;
}

/* Each thread keeps to its own part, so that none finds in the cache what another fetched. */
static void stream_on_thread(void *context, size_t thread)
{
    struct probe *probe = context;
    size_t parts = LESSER(probe->rig->threads, probe->word_count / 1024);
    size_t part = probe->word_count / parts / 64 * 64;
    uint32_t sum = 0;
    for (size_t left = STREAMED_BYTES / sizeof(uint32_t); left; left -= LESSER(left, part))
        sum += loops_like(probe->rig->kernel)
                   ->stream(probe->words + thread % parts * part, LESSER(left, part));
    probe->sink = sum;
}

static void stream_on_device(struct probe *probe)
{
    size_t count = STREAMED_BYTES / ITEMS_PER_UNIT / sizeof(cl_uint16);
    bool is_gpu = probe->rig->device->info.is_gpu;
    RIG_LAUNCH(probe->rig, "stream", probe->items, BUFFER_ARGUMENT(probe->device_words),
               COUNT_ARGUMENT(probe->word_count / 16 - 1), COUNT_ARGUMENT(count),
               COUNT_ARGUMENT(is_gpu ? 1 : count), COUNT_ARGUMENT(is_gpu ? probe->items : 1),
               BUFFER_ARGUMENT(probe->results));
}

double ceiling_streaming(struct rig *rig, size_t table_bytes)
{
    return STREAMED_BYTES * shares_per_second((struct probe){rig, stream_on_thread,
                                                             stream_on_device, table_bytes / 4});
}

static void read_on_thread(void *context, size_t thread)
{
    struct probe *probe = context;
    const uint32_t *words = probe->words;
    const uint64_t word_count = probe->word_count;
    uint32_t state = key_low(key_absorb(clock_now(), thread, 0)), sum = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < RANDOM_READS; i++, state += GOLDEN_STEP)
        sum += words[state * word_count >> 32];
    probe->sink = sum;
}

static void read_on_device(struct probe *probe)
{
    RIG_LAUNCH(probe->rig, "read_at_random", probe->items, BUFFER_ARGUMENT(probe->device_words),
               COUNT_ARGUMENT(probe->word_count), COUNT_ARGUMENT(RANDOM_READS / ITEMS_PER_UNIT),
               BUFFER_ARGUMENT(probe->results));
}

double ceiling_random_reads(struct rig *rig, size_t table_bytes)
{
    return RANDOM_READS * shares_per_second((struct probe){rig, read_on_thread, read_on_device,
                                                           GREATER(table_bytes / 4, 1)});
}

static void compute_on_thread(void *context, size_t thread)
{
    struct probe *probe = context;
    (void)thread;
    probe->sink = (unsigned)loops_like(probe->rig->kernel)->multiply_add(MULTIPLY_ADDS);
}

static void compute_on_device(struct probe *probe)
{
    RIG_LAUNCH(probe->rig, "multiply_add", probe->items,
               COUNT_ARGUMENT(MULTIPLY_ADDS / ITEMS_PER_UNIT / 64),
               BUFFER_ARGUMENT(probe->results));
}

double ceiling_arithmetic(struct rig *rig)
{
    return 2 * MULTIPLY_ADDS *
           shares_per_second((struct probe){rig, compute_on_thread, compute_on_device, 1});
}
