/* What an experiment runs on: some threads, or an OpenCL device with the benchmarks' kernels.
 *
 * A rig keeps its first failure and then does nothing, so an experiment checks once, at its end. */
#pragma once

#include "run/device/device.h"
#include "run/engine/engine.h"

struct rig {
    char name[48];
    const struct cpu_kernel *kernel; /* NULL for a device */
    size_t threads;

    struct device *device;
    cl_program program;
    size_t group_size;

    double seconds; /* that a measurement takes at least */
    bool failed;
    struct error error;
};

/* The CPU kernels come first, and there is always one. */
struct rigs {
    struct rig all[MAX_CHOSEN + MAX_DEVICES + 1];
    size_t count, cpu_count;
};

/* Without `options->engines`, they are the best CPU kernel and every device. */
bool rigs_open(struct rigs *rigs, const struct engine_options *options, double seconds,
               struct error *error);

/* False, with the reason, if any has failed. */
bool rigs_are_sound(const struct rigs *rigs, struct error *error);
void rigs_close(struct rigs *rigs);

PRINTF_LIKE(2) void rig_fail(struct rig *rig, const char *pattern, ...);

/* Calls `pass` once unmeasured, and then for the rig's seconds. Returns passes a second, or NAN. */
double rig_rate(struct rig *rig, void (*pass)(void *), void *context);

/* The rest is for devices. A buffer starts as a copy of `host`, if that is not NULL. */
cl_mem rig_buffer(struct rig *rig, cl_mem_flags flags, size_t size, const void *host);
void rig_release(cl_mem buffer);

/* These three wait until they are done, and so for all that was launched before. */
void rig_write(struct rig *rig, cl_mem buffer, const void *from, size_t size);
void rig_write_mapped(struct rig *rig, cl_mem buffer, const void *from, size_t size);
void rig_read(struct rig *rig, cl_mem buffer, void *to, size_t size);

struct rig_argument {
    size_t size;
    const void *value;
};

#define BUFFER_ARGUMENT(buffer)   \
    {                             \
        sizeof(cl_mem), &(buffer) \
    }
#define COUNT_ARGUMENT(count)       \
    {                               \
        sizeof(cl_uint), &(cl_uint) \
        {                           \
            (cl_uint)(count)        \
        }                           \
    }

/* Does not wait. `items` is rounded up to whole groups. The last argument is all zeros. */
void rig_launch(struct rig *rig, const char *name, size_t items,
                const struct rig_argument *arguments);
#define RIG_LAUNCH(rig, kernel, items, ...) \
    rig_launch(rig, kernel, items, (const struct rig_argument[]){__VA_ARGS__, {0}})
void rig_wait(struct rig *rig);
