/* A kernel's integer sums become scores, probabilities and a label. This is the only floating point
 * between a document and its verdict, so every engine gives the same bits. */
#pragma once

#include "core/model/index/method.h"
#include "core/model/model_set.h"

struct verdict {
    int label;   /* or NO_LABEL */
    int subject; /* the label that the score and probability describe */
    double score, probability;
    bool is_withheld; /* the model is not for this document, and the rest means nothing */
};

#define VERDICT_WITHHELD ((struct verdict){NO_LABEL, .is_withheld = true})

/* The first model that gave its verdict; `count` if none did. */
static inline size_t verdict_first_given(const struct verdict *verdicts, size_t count)
{
    size_t first = 0;
    while (first < count && verdicts[first].is_withheld)
        first++;
    return first;
}

/* Of every label of a trained model. */
struct label_scores {
    double scores[MAX_LABELS], probabilities[MAX_LABELS];
};

/* `totals` are the whole document's. */
struct verdict verdict_decide(const struct classifier *classifier, const int64_t *totals);

/* Of an index, whose searcher has found the document's matches. */
struct verdict verdict_from_matches(const struct classifier *classifier,
                                    const struct searcher *searcher);

void verdict_score_labels(const struct classifier *classifier, const int64_t *totals,
                          struct label_scores *all);

/* The document's length, as that model counts it. */
static inline int64_t verdict_tokens(const struct classifier *classifier, const int64_t *totals)
{
    const struct table_shape *shape = &classifier->model->table.shape;
    return totals[shape->baudot_words ? classifier->totals_offset + 1 + shape->columns : 0];
}

/* What `units` of weight add to a score in a document of that many tokens. */
double verdict_worth(const struct model *model, int64_t units, int64_t tokens);

/* The weight that the term in `slot` has for a label. */
int64_t verdict_term_units(const struct model *model, uint32_t slot, int label);

/* The best label other than `excluded`. The first wins a tie. */
int best_label(const double *scores, size_t count, int excluded);

void scores_to_probabilities(const double *scores, size_t count, struct curve curve,
                             double *probabilities);
