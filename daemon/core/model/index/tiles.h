/* Sums over references on a device, a tile at a time, so that they need not all fit its memory. */
#pragma once

#include "core/model/index/method.h"

/* The kernel takes the tile's starts, its rows and the number of work-items for each reference, and
 * then the call's own arguments. `sums` gets each reference's. False if the device did not do it.
 */
bool sum_on_device(const struct searcher *searcher, struct device_call call, const void *rows,
                   size_t row_bytes, size_t first, size_t count, uint64_t *sums);
