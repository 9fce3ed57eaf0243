/* Finds the bucket words that give every key a slot of its own, as kernels/term.h reads them. */
#pragma once

#include "core/base/budget.h"
#include "kernels/term.h"

struct placement {
    uint32_t *buckets;
    size_t bucket_count;
    uint32_t *slots; /* of each key */
    size_t size;     /* of the pages that hold both */
};

/* The keys must differ. Sets the shape's bucket_shift and slots. */
bool placement_find(struct placement *placement, struct table_shape *shape, const uint64_t *keys,
                    size_t count, struct budget *budget, struct error *error);
void placement_free(struct placement *placement, struct budget *budget);
