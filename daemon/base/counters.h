/* Every counter is declared here once: its group and name in `stats`, and what it counts. */
#pragma once

#include <stdint.h>

#define COUNTERS(X)                                                                 \
    X(documents, received, "Documents found in the inputs")                         \
    X(documents, scored, "Documents given a verdict")                               \
    X(documents, rejected, "Documents given an error")                              \
    X(documents, dropped, "Documents lost by an input that cannot wait")            \
    X(bytes, received, "Bytes read from the inputs")                                \
    X(batches, submitted, "Batches given to the workers")                           \
    X(connections, accepted, "Connections accepted, on all doors")                  \
    X(connections, refused, "Connections refused by an allow rule or by the limit") \
    X(subscribers, missed, "Events that subscribers lost by falling behind")

/* Belongs to the thread of one event loop. */
struct counters {
#define X(group, name, help) uint64_t group##_##name;
    COUNTERS(X)
#undef X
};
