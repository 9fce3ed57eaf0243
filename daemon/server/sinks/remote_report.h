/* What became of the events for a receiver, for the stats, the metrics and the health report. */
#pragma once

#include <stdint.h>

#include "core/base/error.h"

enum loss {
    LOSS_QUEUE_FULL,
    LOSS_TOO_LARGE, /* for a message, a request or the whole queue */
    LOSS_REFUSED,   /* in a way that a retry would not mend */
    LOSS_COUNT,
};

/* Of events. */
struct tally {
    uint64_t sent, shortened, lost[LOSS_COUNT];
};

struct remote_report {
    const char *name;
    struct tally tally;
    uint64_t lost_in_all, queued, queued_bytes;
    uint64_t last_loss;   /* since 1970 */
    struct error trouble; /* empty if the receiver took what it was last offered */
    bool is_stale;        /* its files could not be read again */
};

const char *loss_name(enum loss loss);
