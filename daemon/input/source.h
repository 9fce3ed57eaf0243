/* A descriptor's bytes, with whatever hides the boundaries of documents undone. */
#pragma once

#include "base/buffer.h"
#include "base/rejection.h"

enum source_state {
    SOURCE_FLOWING,
    SOURCE_DRY, /* nothing more until the descriptor is readable again */
    SOURCE_ENDED,
    SOURCE_CUT,     /* the peer vanished */
    SOURCE_DAMAGED, /* the rest cannot be read */
};

struct source {
    int fd; /* not owned */
    enum source_state state;
    struct rejection failure; /* why it is cut or damaged */
    uint64_t bytes_read;      /* from the descriptor */

    bool recognised;
    uint8_t start[4]; /* read in order to recognise it, and not yet passed on */
    size_t start_size;
};

#define SOURCE_LEAST_READ 64

/* Makes at most a few calls of read(), and blocks only if the descriptor does. `size` is at least
 * SOURCE_LEAST_READ. Returns the bytes stored, which may be none in any state. */
size_t source_read(struct source *source, uint8_t *to, size_t size);
