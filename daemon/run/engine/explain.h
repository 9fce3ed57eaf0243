/* Which terms made a score. The document is scored once more, with a listener. */
#pragma once

#include "core/model/verdict.h"
#include "kernels/cpu/scorer.h"

/* For one thread and one set of models. All zeros is ready for use. */
struct explainer {
    struct term_counts {
        uint32_t *by_slot;
        struct buffer slots; /* those that are not 0 */
    } tables[MAX_MODELS];
    const struct model_set *models;
    struct scorer *scorer; /* of the models' own tables, whose slots have spellings */
    int64_t *totals;
    struct buffer ranked;
};

struct contribution {
    uint32_t slot, count;
    int64_t units;
    struct bytes spelling;
};

void explainer_count(struct explainer *explainer, const struct model_set *models,
                     const struct document *document, struct bytes normalised);

/* The counted terms of one model, weightiest for `label` first. Valid until the next call. */
const struct contribution *explainer_rank(struct explainer *explainer, size_t model, int label,
                                          size_t *count);

void explainer_free(struct explainer *explainer);
