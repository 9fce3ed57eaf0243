/* Puts IP datagrams together again. */
#pragma once

#include "core/base/buffer.h"
#include "run/tap/registry.h"

struct fragments {
    struct registry registry;
    struct entry_list by_age;
    size_t memory, max_memory;
    uint64_t *given_up; /* counts the fragments that never became a datagram */
    struct buffer whole;
};

void fragments_init(struct fragments *fragments, size_t max_memory, uint64_t *given_up);
void fragments_free(struct fragments *fragments);

/* True if that completes a datagram. The packet is then its payload, until the next call. */
bool fragments_add(struct fragments *fragments, struct packet *packet, uint64_t now);
void fragments_expire(struct fragments *fragments, uint64_t now);
