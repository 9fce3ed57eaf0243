/* The name that Zeek, Suricata and others give a TCP connection: Corelight's Community ID, in
 * version 1 with the seed 0. */
#pragma once

#include "run/tap/packet.h"

struct community_id {
    char text[32];
};

struct community_id community_id_of(struct endpoints ends);
