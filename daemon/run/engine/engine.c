#include "run/engine/engine.h"

#include "core/base/log.h"
#include "run/engine/known_answer.h"
#include "run/process/limits.h"
#include "run/process/thread.h"

#define MOST_CPUS_BESIDE_GPU 16 /* that get large pinned batches of their own */

void engine_options_rows(struct engine_options *options, struct option_row *rows)
{
    const struct option_row table[ENGINE_ROWS] = {
        {"engine", OPTION_TEXT, &options->engines, "E[,E...]", ENGINE_NAMES},
        {"threads", OPTION_COUNT, &options->threads, "N", "CPU workers (default: by the cores)", 1,
         MAX_THREADS},
    };
    memcpy(rows, table, sizeof table);
}

static uint64_t device_timeout(const struct engine_options *options)
{
    return (uint64_t)(options->device_timeout * SECOND);
}

static struct device *open_tested(const struct device_info *info,
                                  const struct engine_options *options, struct error *error)
{
    struct tuning tuning = options->tuning ? *options->tuning : tuning_load(info);
    struct device *device = device_open(info, &tuning, error);
    /* Some drivers compile a kernel at its first launch. */
    if (device && known_answer_on_device(device, device_timeout(options) + 60 * SECOND, error))
        return device;
    device_close(device);
    return NULL;
}

/* Returns false if a device that the user insisted on cannot be used. */
static bool open_devices(struct engine *engine, const struct engine_choice *choice,
                         const struct engine_options *options, struct error *error)
{
    for (size_t i = 0; i < choice->device_count; i++) {
        if (!choice->mentions[i])
            continue;
        struct device *device = engine->devices[i] =
            open_tested(&choice->devices[i], options, error);
        if (!device) {
            error_add_context(error, "cannot use opencl:%zu (%s)", i, choice->devices[i].name);
            if (choice->required[i])
                return false;
            log_warning("%s", error->text);
            continue;
        }
        engine->batches.stages = true;
        engine->batches.batch_bytes =
            GREATER(engine->batches.batch_bytes, device->tuning.batch_bytes);
        if (device->tuning.copies && !engine->batches.pinned_for)
            engine->batches.pinned_for = device;
    }
    return engine->batches.stages || !choice->needs_a_device ||
           fail(error, "no OpenCL device can be used");
}

static size_t count_cpu_workers(const struct engine_choice *choice,
                                const struct engine_options *options)
{
    return GREATER(options->threads ? options->threads : limits_cores(), choice->kernel_count);
}

static void make_workers(struct engine *engine, const struct engine_choice *choice,
                         const struct engine_options *options)
{
    size_t cpus = count_cpu_workers(choice, options), count = cpus;
    for (size_t i = 0; i < choice->device_count; i++)
        count += engine->devices[i] ? choice->mentions[i] * options->device_workers : 0;
    struct worker *worker = engine->workers = memory_new(count, sizeof *worker);
    engine->worker_count = count;
    for (size_t i = 0; i < cpus; i++, worker++) {
        const struct cpu_kernel *kernel =
            choice->kernel_count ? choice->kernels[i % choice->kernel_count] : cpu_kernel_at(0);
        snprintf(worker->name, sizeof worker->name, "%s", kernel->name);
        worker->workspace = workspace_start(kernel);
    }
    for (unsigned i = 0; i < choice->device_count; i++) {
        for (size_t n = choice->mentions[i] * options->device_workers; engine->devices[i] && n;
             n--) {
            snprintf(worker->name, sizeof worker->name, "opencl:%u", i);
            worker->device_timeout = device_timeout(options);
            worker++->device = engine->devices[i];
        }
    }
    dispatch_init(&engine->dispatch, choice->kernel_count > 0, count - cpus);
}

size_t engine_cpu_workers(const struct engine *engine)
{
    size_t count = 0;
    while (count < engine->worker_count && !engine->workers[count].device)
        count++;
    return count;
}

static void make_batches(struct engine *engine, const struct engine_options *options)
{
    struct allocator *batches = &engine->batches;
    size_t cpus = engine_cpu_workers(engine), devices = engine->worker_count - cpus;
    if (options->batch_bytes || !batches->stages)
        batches->batch_bytes = options->batch_bytes ? options->batch_bytes : CPU_BATCH_BYTES;
    size_t for_one_stream = 2 * LESSER(cpus, batches->pinned_for ? MOST_CPUS_BESIDE_GPU : cpus) +
                            (JOBS_PER_WORKER + 2) * devices + 4;
    batches->shared = for_one_stream * 3 / 2;
    batches->reserved = cpus; /* so slow documents fill the workers before they fill these */
    allocator_init(batches);
}

/* A search waits for its device, document by document, so auto leaves that to the CPUs. Beside CPU
 * engines each device serves one worker. */
static void lend_devices(struct engine *engine, const struct engine_choice *choice,
                         const struct engine_options *options)
{
    size_t count = 0;
    for (size_t i = 0; choice->names_devices && i < choice->device_count; i++)
        if (engine->devices[i])
            engine->accelerators[count++] = accelerator_new(
                engine->devices[i], options->device_memory, device_timeout(options));
    for (size_t i = 0;
         count && i < engine_cpu_workers(engine) && (i < count || !choice->kernel_count); i++)
        engine->workers[i].workspace.accelerator = engine->accelerators[i % count];
}

struct engine *engine_start(const struct engine_options *options, struct error *error)
{
    struct engine *engine = memory_new(1, sizeof *engine);
    struct engine_choice choice;
    if (!engine_choose(&choice, options->engines, error) ||
        !open_devices(engine, &choice, options, error)) {
        engine_stop(engine);
        return NULL;
    }
    make_workers(engine, &choice, options);
    lend_devices(engine, &choice, options);
    make_batches(engine, options);
    for (size_t i = 0; i < engine->worker_count; i++) {
        struct worker *worker = &engine->workers[i];
        worker->dispatch = &engine->dispatch;
        worker->has_thread = worker->device || !options->caller_works;
        if (worker->has_thread)
            worker->thread = worker->device ? thread_start("device", device_worker_run, worker)
                                            : thread_start("worker", cpu_worker_run, worker);
    }
    return engine;
}

static void stop_workers(struct engine *engine)
{
    dispatch_stop(&engine->dispatch);
    for (size_t i = 0; i < engine->worker_count; i++) {
        if (engine->workers[i].has_thread)
            pthread_join(engine->workers[i].thread, NULL);
        workspace_free(&engine->workers[i].workspace);
    }
    dispatch_destroy(&engine->dispatch);
    free(engine->workers);
}

void engine_stop(struct engine *engine)
{
    if (!engine)
        return;
    if (engine->workers)
        stop_workers(engine);
    bool may_be_read = false; /* by a device that has failed but not stopped */
    for (size_t i = 0; i < MAX_DEVICES; i++)
        may_be_read |= engine->devices[i] && engine->devices[i]->failed;
    allocator_destroy(&engine->batches, may_be_read);
    for (size_t i = 0; i < MAX_DEVICES; i++)
        accelerator_free(engine->accelerators[i]);
    for (size_t i = 0; i < MAX_DEVICES; i++)
        device_close(engine->devices[i]);
    free(engine);
}
