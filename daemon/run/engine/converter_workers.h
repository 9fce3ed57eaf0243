/* The workers that may wait for a converter. In the daemon the others hand them any batch whose
 * next record needs one, and go on with other streams. Their threads start when they are first
 * needed. */
#pragma once

#include "run/engine/worker.h"

struct converter_workers *converter_workers_new(struct dispatch *dispatch, size_t count);

/* Every batch must be back. Takes NULL. */
void converter_workers_free(struct converter_workers *workers);

/* Any thread may call this. */
void converter_workers_submit(struct converter_workers *workers, struct batch *batch);
