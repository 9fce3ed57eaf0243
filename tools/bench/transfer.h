/* How fast bytes go from pinned memory to a device. */
#pragma once

#include "tools/bench/panel.h"
#include "tools/bench/rig.h"

/* In bytes a second. */
double transfer_rate(struct rig *rig, size_t size);

/* Each device's rate by size. */
void transfer_add_panel(struct rigs *rigs, struct sheet *sheet);
