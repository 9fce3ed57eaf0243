/* The daemon's --interface and --pcap inputs. */
#pragma once

#include "server/server.h"
#include "tap/tally.h"

/* NULL on failure, with nothing started. */
struct taps *taps_start(struct server *server, struct error *error);

/* Their feeds end soon after this. */
void taps_stop(struct taps *taps);

/* Whether capture files were the only inputs, and have all been read. */
bool taps_were_all_the_work(const struct taps *taps);

const struct tap_totals *taps_totals(const struct taps *taps);

/* A new array, with each interface's name and state. */
json_t *taps_describe(const struct taps *taps);

/* Returns whether every file was read to its end. Takes NULL. */
bool taps_free(struct taps *taps);
