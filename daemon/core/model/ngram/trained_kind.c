/* A trained model is linear: a label's score is its bias plus its terms' weights, which may be
 * scaled by the document's length. */
#include <assert.h>
#include <math.h>

#include "core/model/ngram/explain.h"
#include "core/model/ngram/ngram.h"

struct trained_model {
    struct dictionary dictionary;
    double biases[MAX_LABELS];
    double unit;         /* what a weight of 1 adds to a score */
    double length_power; /* 0 or 0.5 */
    struct curve curve;
};

static bool read_trained(struct model *model, struct trained_model *trained, struct error *error)
{
    const double limit = 1e9;
    struct curve *curve = &trained->curve;
    json_t *biases;
    if (!ngram_open(model, &trained->dictionary, false, error) ||
        !ngram_unpack(model, error, "{s:o,s:F,s:F,s:F,s:i}", "biases", &biases, "unit",
                      &trained->unit, "length_power", &trained->length_power, "temperature",
                      &curve->temperature, "tail", &curve->tail))
        return false;
    bool sane = json_array_size(biases) == model->label_count && fabs(trained->unit) < limit &&
                curve->temperature > 1 / limit && curve->temperature < limit && curve->tail >= 1 &&
                curve->tail <= LONGEST_TAIL &&
                (trained->length_power == 0 || trained->length_power == 0.5);
    for (size_t i = 0; i < model->label_count; i++) {
        trained->biases[i] = json_number_value(json_array_get(biases, i));
        sane &= fabs(trained->biases[i]) < limit;
    }
    return sane || fail(error, "its metadata is not a trained model's");
}

static bool open_trained(struct model *model, struct budget *budget, struct error *error)
{
    (void)budget;
    model->data = memory_new(1, sizeof(struct trained_model));
    return read_trained(model, model->data, error) || fail_within(error, "it is corrupt");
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

/* What a weight of 1 adds to a score in this document. Baudot has its own count of words. */
static double unit_in(const struct classifier *classifier, const int64_t *totals)
{
    const struct trained_model *trained = classifier->model->data;
    const struct table_shape *shape = &trained->dictionary.table.shape;
    int64_t tokens =
        totals[shape->baudot_words ? classifier->totals_offset + 1 + shape->columns : 0];
    bool by_length = trained->length_power != 0 && tokens > 0;
    return by_length ? trained->unit / sqrt((double)tokens) : trained->unit;
}

static void score_labels(const struct classifier *classifier, void *state,
                         const struct model_input *input, struct label_scores *all)
{
    const struct trained_model *trained = classifier->model->data;
    const int64_t *sums = input->totals + classifier->totals_offset + 1;
    const size_t labels = classifier->model->label_count;
    const double unit = unit_in(classifier, input->totals);
    (void)state;
    assert(labels >= 2);
    for (size_t label = 0; label < labels; label++) {
        int64_t sum = labels > 2 ? sums[label] : label == 1 ? sums[0] : -sums[0];
        all->scores[label] = trained->biases[label] + (double)sum * unit;
    }
    scores_to_probabilities(all->scores, labels, trained->curve, all->probabilities);
}

static bool judge(const struct classifier *classifier, void *state, const struct model_input *input,
                  struct verdict *verdict, struct rejection *rejection)
{
    struct label_scores all;
    (void)rejection;
    score_labels(classifier, state, input, &all);
    *verdict =
        verdict_from_probabilities(classifier, &all, input->totals[classifier->totals_offset] != 0);
    return true;
}

static void write_result(const struct classifier *classifier, void *state,
                         const struct model_input *input, const struct verdict *verdict,
                         const struct result_style *style, struct buffer *out)
{
    const struct trained_model *trained = classifier->model->data;
    verdict_write_probability(verdict->score, verdict->probability, out);
    if (style->top) {
        struct label_scores all;
        score_labels(classifier, state, input, &all);
        verdict_write_top(classifier, &all, style->top, out);
    }
    if (style->explain) {
        bool has_two_labels = classifier->model->label_count == 2;
        struct weighting weighting = {.column = has_two_labels ? 0 : (uint32_t)verdict->subject,
                                      .sign = has_two_labels && verdict->subject == 0 ? -1 : 1,
                                      .unit = unit_in(classifier, input->totals),
                                      .bias = trained->biases[verdict->subject]};
        explainer_write(state, input, &weighting, style->explain, out);
    }
}

const struct model_kind trained_kind = {
    .name = "trained",
    .number = KIND_TRAINED,
    .last_alphabet = ALPHABET_BAUDOT,
    .open = open_trained,
    .close = free,
    .configure = classifier_use_probabilities,
    .state_bytes = explainer_bytes,
    .state_new = explainer_new,
    .state_free = explainer_free,
    .judge = judge,
    .write_result = write_result,
    .score_labels = score_labels,
};
