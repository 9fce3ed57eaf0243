/* What detectors found in a document, and must not be shown. A mask is as long as what it hides, so
 * offsets still hold. */
#pragma once

#include "core/base/buffer.h"

/* Of a document's text without its markup. */
struct extent {
    size_t start, end;
};

/* One thread's. All zeros is ready for use. */
struct secrets {
    struct buffer extents, masked;
};

void secrets_add(struct secrets *secrets, struct extent extent);

static inline void secrets_forget(struct secrets *secrets)
{
    secrets->extents.size = 0;
}

/* The text from `start` to `end`, masked. It lasts until the next call. */
struct bytes secrets_mask(struct secrets *secrets, struct bytes text, size_t start, size_t end);

/* Masks their copies in the strings of the JSON from `start` on, also as a URL spells them. */
void secrets_mask_copies(const struct secrets *secrets, struct bytes text, struct buffer *json,
                         size_t start);

void secrets_reset(struct secrets *secrets, size_t keep);
