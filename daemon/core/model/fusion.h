/* Several models in one table, so that one probe serves them all. Probing is mostly waiting for
 * memory: four separate tables took five times as long as one.
 *
 * Each model has its own columns. A trained model has one more before them, which is 1 for each of
 * its terms, so that its part of the totals reads just as its own table's would. */
#pragma once

#include "core/model/model.h"

struct fusion {
    struct term_table table;
    void *memory;
    size_t size;
};

/* Whether these count alike, and are small enough together. */
bool fusion_is_worthwhile(const struct model *const *models, size_t count);

/* On false the models must keep their own tables. */
bool fusion_build(struct fusion *fusion, const struct model *const *models, size_t count);
void fusion_free(struct fusion *fusion);

static inline uint32_t fusion_columns(const struct model *model)
{
    return model->table.shape.columns + !model_is_term_list(model);
}
