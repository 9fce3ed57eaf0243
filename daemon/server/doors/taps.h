/* The daemon's --interface and --pcap inputs. */
#pragma once

#include "run/input/interface.h"
#include "server/server.h"

/* NULL on failure, with nothing started. */
struct taps *taps_start(struct server *server, struct error *error);

/* Their feeds end soon after this. */
void taps_stop(struct taps *taps);

/* Whether capture files were the only inputs, and have all been read. */
bool taps_were_all_the_work(const struct taps *taps);

const struct tap_totals *taps_totals(const struct taps *taps);

/* Of one of the settings' interfaces. */
enum interface_state taps_interface_state(const struct taps *taps, size_t index);

/* Returns whether every file was read to its end. Takes NULL. */
bool taps_free(struct taps *taps);
