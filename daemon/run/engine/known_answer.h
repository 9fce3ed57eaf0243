/* An engine gets work only once it has scored a small built-in corpus exactly as the plain kernel
 * does. The corpus has tags, entities, several scripts, long tokens and a long document; the models
 * count all and once, with one column and with many. */
#pragma once

#include "kernels/cpu/kernel.h"
#include "run/device/device.h"

bool known_answer_on_cpu(const struct cpu_kernel *kernel, struct error *error);

/* A device that fails is marked as failed. */
bool known_answer_on_device(struct device *device, uint64_t timeout, struct error *error);
