#include "tools/train/calibrate.h"

#include <math.h>

#include "core/model/verdict.h"

#define WIDEST_STEP 4.0 /* in the logarithm of the temperature */
#define SEARCH_ROUNDS 10

void trial_add(struct trial *trial, const struct fit *fit, const struct rows *rows,
               struct subset held_out)
{
    trial->label_count = rows->label_count;
    for (size_t i = 0; i < held_out.count; i++, trial->count++) {
        double scores[MAX_TRAINED_LABELS];
        fit_score(fit, rows, held_out.indexes[i], scores);
        buffer_add(&trial->scores, scores, rows->label_count * sizeof *scores);
        buffer_add(&trial->truths, &rows->rows[held_out.indexes[i]].label, sizeof(uint32_t));
    }
}

void trial_merge(struct trial *trial, const struct trial *more)
{
    trial->label_count = more->label_count;
    trial->count += more->count;
    buffer_add_bytes(&trial->scores, buffer_bytes(&more->scores));
    buffer_add_bytes(&trial->truths, buffer_bytes(&more->truths));
}

void trial_free(struct trial *trial)
{
    buffer_free(&trial->scores);
    buffer_free(&trial->truths);
}

/* As Platt does, it doubts each truth a little, so that a trial without a mistake does not make the
 * model certain. */
static struct calibration assess(const struct trial *trial, int tail, double log_temperature)
{
    const double count = (double)trial->count, doubt = 1 / (count + 2), least = 1e-12;
    const size_t labels = trial->label_count;
    struct calibration result = {{exp(log_temperature), tail}};
    for (size_t i = 0; i < trial->count; i++) {
        const double *scores = (const double *)trial->scores.data + i * labels;
        uint32_t truth = ((const uint32_t *)trial->truths.data)[i];
        double probabilities[MAX_TRAINED_LABELS];
        scores_to_probabilities(scores, labels, result.curve, probabilities);
        result.loss -= (1 - doubt) * log(probabilities[truth] + least) +
                       doubt * log(1 - probabilities[truth] + least);
        result.accuracy += best_label(scores, labels, NO_LABEL) == (int)truth;
    }
    result.loss /= count;
    result.accuracy /= count;
    return result;
}

/* Far from its best the loss can be flat, so the search starts wide and narrows around the best so
 * far. */
static struct calibration best_with_tail(const struct trial *trial, int tail)
{
    double centre = 0;
    struct calibration best = assess(trial, tail, centre);
    for (int round = 0; round < SEARCH_ROUNDS; round++) {
        double step = ldexp(WIDEST_STEP, -round), from = centre;
        for (int side = -1; side <= 1; side += 2) {
            struct calibration other = assess(trial, tail, from + side * step);
            if (other.loss < best.loss) {
                best = other;
                centre = from + side * step;
            }
        }
    }
    return best;
}

struct calibration calibrate(const struct trial *trial)
{
    struct calibration best = best_with_tail(trial, LONGEST_TAIL);
    for (int tail = LONGEST_TAIL / 4; tail >= 2; tail /= 2) {
        struct calibration other = best_with_tail(trial, tail);
        best = other.loss < best.loss ? other : best;
    }
    return best;
}
