/* The energy that processor packages (RAPL) and NVIDIA GPUs (NVML) use. */
#pragma once

#include <stdbool.h>

#define POWERCAP_FOLDER "/sys/class/powercap"

struct meter;

/* Takes the counters that can be read, which may be none. */
struct meter *meter_open(const char *powercap_folder);
void meter_close(struct meter *meter);

/* Joules since the last call; NAN if there is no counter. */
double meter_take(struct meter *meter);
