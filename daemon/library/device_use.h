/* The engine of a context: a CPU kernel, and perhaps an OpenCL device. Each worker keeps one batch
 * on the device, so with several threads one transfers while another computes. */
#pragma once

#include <sys/types.h>

#include "core/model/judge.h"
#include "run/device/job.h"

/* Close it even on failure. */
struct device_use {
    const struct cpu_kernel *kernel;
    struct device *device; /* or NULL */
    struct device_tables tables;
    char name[16];
};

bool device_use_open(struct device_use *use, const char *engine, const struct model_set *models,
                     struct error *error);
void device_use_close(struct device_use *use);

/* A driver does not survive fork, so a child leaves the device alone, and scores on the CPU. */
bool device_use_has_device(const struct device_use *use);

/* All zeros is ready for use. */
struct device_batch {
    struct job *job;
    struct pinned pinned;
    uint8_t *memory;
    size_t used;
    bool is_reduced;
    struct buffer spans, totals;
};

/* Empties it. Devices give whole verdicts if the models allow, and that is all that is wanted. */
bool device_batch_begin(struct device_batch *batch, const struct device_use *use,
                        const struct model_set *models, bool needs_only_verdicts,
                        struct error *error);

/* Adds a span for the text, or an unused one if it is not for the device. False if it is full. */
bool device_batch_add(struct device_batch *batch, const struct device_use *use,
                      const struct model_set *models, struct bytes text);

/* Waits until it is scored. A failure retires the device. */
bool device_batch_run(struct device_batch *batch, const struct device_use *use,
                      const struct model_set *models, struct error *error);

/* Gives the judge the verdicts of that span. False if the CPU must make them. */
bool device_batch_judge(const struct device_batch *batch, size_t index, struct judge *judge,
                        struct document *document);

/* Gives back what the driver holds. The rest is in the ledger. */
void device_batch_close(struct device_batch *batch, const struct device_use *use);
