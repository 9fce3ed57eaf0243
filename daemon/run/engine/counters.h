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
    X(connections, accepted, "Clients and subscribers that were let in")            \
    X(connections, refused, "Connections refused by an allow rule or by the limit") \
    X(connections, stalled, "Clients cut off for stalling in mid-document")         \
    X(connections, tls_failed, "TLS handshakes that failed or timed out")           \
    X(reloads, succeeded, "Reloads that took effect")                               \
    X(reloads, failed, "Reloads that left the old models in use")                   \
    X(subscribers, missed, "Events that subscribers lost by falling behind")

/* Belongs to the thread of one event loop. */
struct counters {
#define X(group, name, help) uint64_t group##_##name;
    COUNTERS(X)
#undef X
};
