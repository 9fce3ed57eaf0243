#include "tools/train/calibrate.h"

#include <math.h>

#include "core/model/verdict.h"

#define WIDEST_STEP 4.0 /* in the logarithm of the temperature */
#define SEARCH_ROUNDS 10
#define MOST_STEPS 60
#define LEAST_GAIN 1e-4
#define ENOUGH_FOR_A_SHIFT 10       /* documents with a label, and without it */
#define MOST_SCORES_SEARCHED 100000 /* with many labels, some of the documents are enough */

void trial_add(struct trial *trial, const struct fit *fit, const struct rows *rows,
               struct subset held_out)
{
    trial->label_count = rows->label_count;
    trial->is_multi_label = rows->masks != NULL;
    for (size_t i = 0; i < held_out.count; i++, trial->count++) {
        const struct label_mask truth = row_labels(rows, &rows->rows[held_out.indexes[i]]);
        double scores[MAX_TRAINED_LABELS];
        fit_score(fit, rows, held_out.indexes[i], scores);
        buffer_add(&trial->scores, scores, rows->label_count * sizeof *scores);
        buffer_add(&trial->truths, &truth, sizeof truth);
    }
}

void trial_merge(struct trial *trial, const struct trial *more)
{
    trial->label_count = more->label_count;
    trial->is_multi_label = more->is_multi_label;
    trial->count += more->count;
    buffer_add_bytes(&trial->scores, buffer_bytes(&more->scores));
    buffer_add_bytes(&trial->truths, buffer_bytes(&more->truths));
}

void trial_free(struct trial *trial)
{
    buffer_free(&trial->scores);
    buffer_free(&trial->truths);
    trial->count = 0;
}

struct label_mask trial_verdict(const struct trial *trial, const struct calibration *calibration,
                                size_t index, double *probabilities)
{
    const size_t labels = trial->label_count;
    struct label_mask verdict = {0};
    double scores[MAX_TRAINED_LABELS];
    for (size_t label = 0; label < labels; label++) {
        scores[label] = BUFFER_ITEMS(&trial->scores, double)[index * labels + label] +
                        calibration->shifts[label];
        if (!trial->is_multi_label)
            continue;
        probabilities[label] = score_to_probability(scores[label], calibration->curve);
        if (scores[label] > 0)
            label_mask_add(&verdict, label);
    }
    if (!trial->is_multi_label) {
        scores_to_probabilities(scores, labels, calibration->curve, probabilities);
        label_mask_add(&verdict, (size_t)best_label(scores, labels, NO_LABEL));
    }
    return verdict;
}

size_t trial_errors(const struct trial *trial, const struct calibration *calibration)
{
    size_t errors = 0;
    for (size_t i = 0; i < trial->count; i++) {
        double probabilities[MAX_TRAINED_LABELS];
        const struct label_mask verdict = trial_verdict(trial, calibration, i, probabilities);
        errors += memcmp(&verdict, trial_truth(trial, i), sizeof verdict) != 0;
    }
    return errors;
}

/* The shifts are one number times each label's lean, since a rare label has too few documents to
 * find a shift of its own. */
struct search {
    const struct trial *trial;
    size_t stride;
    bool shifts;
    double counts[MAX_TRAINED_LABELS], leans[MAX_TRAINED_LABELS];
    double weights[MAX_TRAINED_LABELS]; /* of a document with that label */
};

struct point {
    int tail;
    double log_temperature, shift, loss;
};

static struct calibration calibration_at(const struct search *search, struct point point)
{
    struct calibration calibration = {{exp(point.log_temperature), point.tail}, .loss = point.loss};
    for (size_t label = 0; label < search->trial->label_count; label++)
        calibration.shifts[label] = point.shift * search->leans[label];
    return calibration;
}

/* Of the probability that was given to the truth. As Platt does, it doubts each truth a little, so
 * that a trial without a mistake does not make the model certain. Independent labels are nearly all
 * plainly absent, and those would rule the log loss, so they take Brier's. */
static double loss_of(const struct trial *trial, double right)
{
    const double doubt = 1 / ((double)trial->count + 2), least = 1e-12;
    if (trial->is_multi_label)
        return (1 - doubt - right) * (1 - doubt - right);
    return -((1 - doubt) * log(right + least) + doubt * log(1 - right + least));
}

static struct point assess(const struct search *search, struct point point)
{
    const struct trial *trial = search->trial;
    const struct calibration calibration = calibration_at(search, point);
    double loss = 0, weight = 0;
    for (size_t i = 0; i < trial->count; i += search->stride) {
        double probabilities[MAX_TRAINED_LABELS];
        trial_verdict(trial, &calibration, i, probabilities);
        for (size_t label = 0; label < trial->label_count; label++) {
            const bool has = label_mask_has(trial_truth(trial, i), label);
            if (!has && !trial->is_multi_label)
                continue;
            const double right = has ? probabilities[label] : 1 - probabilities[label];
            loss += search->weights[label] * loss_of(trial, right);
            weight += search->weights[label];
        }
    }
    point.loss = loss / weight;
    return point;
}

/* The best of the point and its two neighbours along one axis. */
static struct point step_from(const struct search *search, struct point from, bool shifts,
                              double step)
{
    struct point best = from;
    for (int side = -1; side <= 1; side += 2) {
        struct point other = from;
        if (shifts)
            other.shift += side * step * exp(from.log_temperature);
        else
            other.log_temperature += side * step;
        other = assess(search, other);
        best = other.loss < best.loss ? other : best;
    }
    return best;
}

/* Far from its best the loss can be flat, so the search starts wide and narrows around the best so
 * far. The shift goes first, since with a wrong one the best temperature says nothing at all. */
static struct point best_with_tail(const struct search *search, int tail)
{
    struct point best = assess(search, (struct point){tail});
    for (int round = 0; search->shifts && round < SEARCH_ROUNDS; round++)
        best = step_from(search, best, true, ldexp(WIDEST_STEP, -round));
    /* The two depend on each other, so a step that gained is tried again. */
    for (int round = 0, steps = 0; round < SEARCH_ROUNDS && steps < MOST_STEPS; steps++) {
        const double step = ldexp(WIDEST_STEP, -round), before = best.loss;
        best = step_from(search, best, false, step);
        best = search->shifts ? step_from(search, best, true, step) : best;
        round += !search->shifts || best.loss > (1 - LEAST_GAIN) * before;
    }
    return best;
}

static void weigh_labels(struct search *search, bool balances)
{
    const struct trial *trial = search->trial;
    double *counts = search->counts;

    for (size_t i = 0; i < trial->count; i++)
        FOR_EACH_LABEL (label, trial_truth(trial, i))
            counts[label]++;
    for (size_t label = 0; label < trial->label_count; label++) {
        const double share = (counts[label] + 1) / ((double)trial->count + 2);
        search->leans[label] = balances ? -log(share * (double)trial->label_count) : 1;
        search->weights[label] = balances ? 1 / share : 1;
    }
    if (!trial->is_multi_label && trial->label_count == 2) /* their scores stay opposites */
        search->leans[0] = -(search->leans[1] = (search->leans[1] - search->leans[0]) / 2);
}

static double loss_of_label(const struct search *search, struct curve curve, size_t label,
                            double shift)
{
    const struct trial *trial = search->trial;
    double loss = 0;
    for (size_t i = 0; i < trial->count; i++) {
        const bool has = label_mask_has(trial_truth(trial, i), label);
        const double score =
            BUFFER_ITEMS(&trial->scores, double)[i * trial->label_count + label] + shift;
        loss += loss_of(trial, score_to_probability(has ? score : -score, curve));
    }
    return loss;
}

/* Where labels do not compete, one that has documents enough finds its own shift after all. */
static void refine_shift(const struct search *search, struct calibration *calibration, size_t label)
{
    double *shift = &calibration->shifts[label];
    double least = loss_of_label(search, calibration->curve, label, *shift);
    for (int round = 0; round < SEARCH_ROUNDS; round++) {
        const double from = *shift,
                     step = ldexp(WIDEST_STEP * calibration->curve.temperature, -round);
        for (int side = -1; side <= 1; side += 2) {
            const double loss =
                loss_of_label(search, calibration->curve, label, from + side * step);
            *shift = loss < least ? from + side * step : *shift;
            least = fmin(loss, least);
        }
    }
}

/* Independent labels each raise false alarms of their own, so they are only half balanced: a label
 * is given from the square root of its odds on. This is the shift that does it. */
static double half_balance(struct curve curve, double present, double absent)
{
    const double odds = sqrt((present + 1) / (absent + 1));
    const double gap =
        curve.temperature * curve.tail * (pow(fmin(odds, 1 / odds), -1.0 / curve.tail) - 1);
    return odds < 1 ? gap / 2 : -gap / 2;
}

struct calibration calibrate(const struct trial *trial, bool balances)
{
    const bool weighs = balances && !trial->is_multi_label;
    struct search search = {trial, trial->count * trial->label_count / MOST_SCORES_SEARCHED + 1,
                            balances || trial->is_multi_label};
    search.stride = weighs ? 1 : search.stride; /* the rare ones must not be skipped */
    weigh_labels(&search, weighs);
    struct point best = best_with_tail(&search, LONGEST_TAIL);
    for (int tail = LONGEST_TAIL / 4; tail >= 2; tail /= 2) {
        const struct point other = best_with_tail(&search, tail);
        best = other.loss < best.loss ? other : best;
    }
    struct calibration calibration = calibration_at(&search, best);
    for (size_t label = 0; trial->is_multi_label && label < trial->label_count; label++) {
        const double present = search.counts[label], absent = (double)trial->count - present;
        if (LESSER(present, absent) >= ENOUGH_FOR_A_SHIFT)
            refine_shift(&search, &calibration, label);
        if (balances)
            calibration.shifts[label] += half_balance(calibration.curve, present, absent);
    }
    return calibration;
}
