/* Runs the similarity kernels on a device, one call at a time. Any thread may call. After a fault
 * it says so once and refuses every call, and the callers do the work themselves. */
#pragma once

#include "run/device/device.h"

#define MAX_ARGUMENTS 10

struct argument {
    enum {
        ARGUMENT_NONE,
        ARGUMENT_NUMBER,
        ARGUMENT_SENT,
        ARGUMENT_KEPT, /* never changes, so it stays on the device while there is room */
    } kind;
    size_t size; /* or the number */
    const void *host;
};

#define NUMBER(value) ((struct argument){ARGUMENT_NUMBER, value})
#define SENT(array, count) ((struct argument){ARGUMENT_SENT, (count) * sizeof *(array), array})
#define KEPT(array, count) ((struct argument){ARGUMENT_KEPT, (count) * sizeof *(array), array})

struct device_call {
    const char *kernel; /* it takes the result, the items and then the arguments */
    void *result;
    size_t result_size, items;
    struct argument arguments[MAX_ARGUMENTS];
    uint64_t owner; /* tells kept arrays apart that have had the same address */

    /* If not 0: the result is also an input, each item is a work-group, and the kernel is launched
     * this many times, with the step as its last argument. */
    size_t steps;
};

/* It uses at most `memory` of the device's, or with 0 a quarter. The kernels are built when they
 * are first called. */
struct accelerator *accelerator_new(struct device *device, size_t memory, uint64_t timeout);

/* Takes NULL. */
void accelerator_free(struct accelerator *accelerator);

/* How large an array should be, so that several fit. */
size_t accelerator_tile_bytes(const struct accelerator *accelerator);

bool accelerator_run(struct accelerator *accelerator, const struct device_call *call);
