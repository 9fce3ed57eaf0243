/* What taps count. Each count is declared here once: its name in `stats`, its reason if it is one
 * of several under that name, and what it counts. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* clang-format off */
#define TALLIES(X) \
    X(PACKETS,          "packets",         NULL,          "Packets read") \
    X(BYTES,            "bytes",           NULL,          "Bytes of those packets") \
    X(FLOWS,            "flows",           NULL,          "TCP connections seen") \
    X(DROPPED,          "dropped",         NULL,          "Documents that found the queue full") \
    X(DROP_BUFFER,      "kernel_drops",    "buffer_full", "Packets lost before they were read") \
    X(DROP_INTERFACE,   "kernel_drops",    "interface",   "") \
    X(GAP_TIMEOUT,      "gaps",            "timeout",     "Stretches missing from TCP streams") \
    X(GAP_CROWDED,      "gaps",            "window_full", "") \
    X(GAP_FLOW_ENDED,   "gaps",            "flow_ended",  "") \
    X(GAP_SNAP_LENGTH,  "gaps",            "snap_length", "") \
    X(GAP_LATE,         "gaps",            "too_late",    "") \
    X(EVICT_FLOWS,      "evictions",       "max_flows",   "Flows forgotten early") \
    X(EVICT_MEMORY,     "evictions",       "max_memory",  "") \
    X(PACKET_OTHER,     "skipped_packets", "not_tcp",     "Packets that gave no TCP segment") \
    X(PACKET_MALFORMED, "skipped_packets", "malformed",   "") \
    X(PACKET_FRAGMENT,  "skipped_packets", "incomplete",  "") \
    X(FLOW_ENCRYPTED,   "skipped_flows",   "encrypted",   "Flows that were not read to their end") \
    X(FLOW_UPGRADED,    "skipped_flows",   "upgraded",    "") \
    X(FLOW_UNKNOWN,     "skipped_flows",   "unknown",     "") \
    X(BODY_NOT_TEXT,    "skipped_bodies",  "not_text",    "Bodies that are no documents") \
    X(BODY_CODING,      "skipped_bodies",  "coding",      "") \
    X(BODY_HEADLESS,    "skipped_bodies",  "no_header",   "") \
    X(BODY_HEADER_ONLY, "skipped_bodies",  "header_only", "")
/* clang-format on */

enum tap_tally {
#define X(symbol, name, reason, help) TALLY_##symbol,
    TALLIES(X)
#undef X
    TALLY_COUNT
};

struct tally_row {
    const char *name, *reason, *help;
};

extern const struct tally_row tally_rows[TALLY_COUNT];

/* Of all the program's taps, which add to it now and then. */
struct tap_totals {
    atomic_uint_least64_t counts[TALLY_COUNT];
    atomic_uint_least64_t open_flows, memory;
    atomic_uint_least64_t last_packet; /* its time */
};

/* The sum of all counts that share this one's name. */
uint64_t tally_sum(const struct tap_totals *totals, enum tap_tally tally);

/* Says in a line or two what was seen and what was not read, unless there were no packets. */
void tally_log(const struct tap_totals *totals);
