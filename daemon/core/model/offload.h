/* How a model hands a heavy step to a device, without knowing what a device is. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

struct accelerator {
    /* Any thread may call. On false the caller does the work itself. */
    bool (*run)(struct accelerator *accelerator, const struct device_call *call);

    size_t tile_bytes; /* how large an array should be, so that several fit */
};
