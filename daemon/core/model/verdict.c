#include "core/model/verdict.h"

#include <assert.h>
#include <math.h>

int best_label(const double *scores, size_t count, int excluded)
{
    int best = excluded == 0;
    for (int label = best + 1; label < (int)count; label++)
        if (scores[label] > scores[best] && label != excluded)
            best = label;
    return best;
}

void scores_to_probabilities(const double *scores, size_t count, struct curve curve,
                             double *probabilities)
{
    const double top = scores[best_label(scores, count, NO_LABEL)],
                 width = curve.temperature * curve.tail;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double odds = width / (width + (top - scores[i]));
        for (int power = 1; power < curve.tail; power *= 2)
            odds *= odds;
        total += probabilities[i] = odds;
    }
    for (size_t i = 0; i < count; i++)
        probabilities[i] /= total;
}

double verdict_worth(const struct model *model, int64_t units, int64_t tokens)
{
    static const double scales[MAX_DECIMALS + 1] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    if (model_is_term_list(model))
        return (double)units / scales[model->decimals];
    bool by_length = model->length_power != 0 && tokens > 0;
    return (double)units * (by_length ? model->unit / sqrt((double)tokens) : model->unit);
}

int64_t verdict_term_units(const struct model *model, uint32_t slot, int label)
{
    if (model->label_count > 2)
        return table_weight(&model->table, slot, (uint32_t)label);
    int64_t units = table_weight(&model->table, slot, 0);
    return label == 1 || model_is_term_list(model) ? units : -units;
}

void verdict_score_labels(const struct classifier *classifier, const int64_t *totals,
                          struct label_scores *all)
{
    const struct model *model = classifier->model;
    const int64_t *sums = totals + classifier->totals_offset + 1;
    double unit = verdict_worth(model, 1, verdict_tokens(classifier, totals));
    assert(model->label_count >= 2);
    for (size_t label = 0; label < model->label_count; label++) {
        int64_t sum = model->label_count > 2 ? sums[label] : label == 1 ? sums[0] : -sums[0];
        all->scores[label] = model->biases[label] + (double)sum * unit;
    }
    scores_to_probabilities(all->scores, model->label_count, model->curve, all->probabilities);
}

struct verdict verdict_decide(const struct classifier *classifier, const int64_t *totals)
{
    const struct model *model = classifier->model;
    const int64_t *own = totals + classifier->totals_offset;
    if (model_is_term_list(model)) {
        double score = verdict_worth(model, own[1], totals[0]);
        int label = score > classifier->threshold ? LABEL_MATCH : LABEL_NOMATCH;
        return (struct verdict){label, label, score, NAN};
    }
    struct label_scores all;
    verdict_score_labels(classifier, totals, &all);
    int target = classifier->target, label = best_label(all.scores, model->label_count, target);
    int subject = target == NO_LABEL ? label : target;
    /* NOLINTBEGIN(clang-analyzer-core.*): it cannot tell that a target is one of the labels */
    if (all.probabilities[subject] > classifier->threshold)
        label = subject;
    if (own[0] == 0 || all.probabilities[label] < classifier->min_probability)
        label = NO_LABEL;
    /* NOLINTEND(clang-analyzer-core.*) */
    return (struct verdict){label, subject, all.scores[subject], all.probabilities[subject]};
}

/* Each match votes with its score, and the winner's score is its share of the votes. */
struct verdict verdict_from_matches(const struct classifier *classifier,
                                    const struct searcher *searcher)
{
    const struct model *model = classifier->model;
    if (!model->votes) {
        double score = searcher->match_count ? searcher->matches[0].score : 0;
        int label = score > classifier->threshold ? LABEL_MATCH : LABEL_NOMATCH;
        return (struct verdict){label, label, score, NAN};
    }
    double votes[MAX_LABELS] = {0}, total = 0;
    for (const struct match *match = searcher->matches;
         match < searcher->matches + searcher->match_count; match++) {
        votes[model->index->labels[match->reference]] += match->score;
        total += match->score;
    }
    int best = best_label(votes, model->label_count, NO_LABEL);
    return (struct verdict){total > 0 ? best : NO_LABEL, best, total > 0 ? votes[best] / total : 0,
                            NAN};
}
