/* What this process may use: the least that the machine, its cgroups and its rlimits allow. */
#pragma once

#include <stddef.h>

size_t limits_cores(void);
size_t limits_memory(void);

/* How much more it could take now. Cached files do not count, since the kernel gives them up. */
size_t limits_spare_memory(void);
