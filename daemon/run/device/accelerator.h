/* Runs the similarity kernels on a device, one call at a time. Any thread may call. After a fault
 * it says so once and refuses every call, and the callers do the work themselves. */
#pragma once

#include "core/model/offload.h"
#include "run/device/device.h"

/* It uses at most `memory` of the device's, or with 0 a quarter. The kernels are built when they
 * are first called. */
struct accelerator *accelerator_new(const struct device_info *info, size_t memory,
                                    uint64_t timeout);

/* Until it has its device, it leaves all work to the caller. */
void accelerator_attach(struct accelerator *interface, struct device *device);

/* Takes NULL. */
void accelerator_free(struct accelerator *interface);
