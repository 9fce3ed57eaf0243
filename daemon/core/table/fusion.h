/* Several dictionaries in one table, so that one probe serves them all. Probing is mostly waiting
 * for memory: four separate tables took five times as long as one.
 *
 * Each has its own columns. One with trained rows has one more before them, which is 1 for each of
 * its terms, so that its part of the totals reads just as its own table's would. */
#pragma once

#include "core/base/budget.h"
#include "core/table/dictionary.h"

struct fusion {
    struct term_table table;
    void *memory;
    size_t size;
};

/* Whether these count alike, and are small enough together. */
bool fusion_is_worthwhile(const struct dictionary *const *parts, size_t count);

/* On false, either the budget has refused or the dictionaries must keep their own tables. */
bool fusion_build(struct fusion *fusion, const struct dictionary *const *parts, size_t count,
                  struct budget *budget, struct error *error);
void fusion_free(struct fusion *fusion);

static inline uint32_t fusion_columns(const struct dictionary *part)
{
    return part->table.shape.columns + !part->table.shape.exact;
}
