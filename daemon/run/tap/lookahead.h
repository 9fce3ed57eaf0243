/* With thousands of flows, nearly all the time for a segment would go in waiting for its flow's
 * memory. So segments gather here, and the memory of all of them is fetched at once. */
#pragma once

#include "core/base/memory.h"
#include "run/tap/registry.h"

#define LOOKAHEAD_SEGMENTS 16
#define LOOKAHEAD_BYTES (32 * KIB)

struct arrival {
    struct packet segment; /* its ends are sorted */
    int side;
    uint64_t hash, time;
};

struct lookahead {
    struct arrival arrivals[LOOKAHEAD_SEGMENTS];
    size_t count, used;
    uint8_t payloads[LOOKAHEAD_BYTES];
};

/* Returns whether the arrivals must be used now, before the frame's memory is gone. */
bool lookahead_add(struct lookahead *lookahead, const struct registry *flows,
                   const struct packet *segment, uint64_t time);

void lookahead_prefetch(const struct lookahead *lookahead, const struct registry *flows);
