#include "tools/train/calibrate.h"

#include <math.h>

#include "model/verdict.h"

#define COLDEST 0.01
#define HOTTEST 10000.0
#define SEARCH_STEPS 24

void trial_add(struct trial *trial, const struct fit *fit, const struct rows *rows,
               struct subset held_out)
{
    trial->label_count = rows->label_count;
    for (size_t i = 0; i < held_out.count; i++, trial->count++) {
        double scores[MAX_LABELS];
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

/* Returns the slope of the loss, by the inverse of the temperature. As Platt does, it doubts each
 * truth a little, so that a trial without a mistake does not make the model certain. */
static double assess(const struct trial *trial, struct calibration *calibration)
{
    const double doubt = 1 / ((double)trial->count + 2);
    const size_t labels = trial->label_count;
    double slope = 0, loss = 0, right = 0;
    for (size_t i = 0; i < trial->count; i++) {
        const double *scores = (const double *)trial->scores.data + i * labels;
        uint32_t truth = ((const uint32_t *)trial->truths.data)[i];
        double probabilities[MAX_LABELS];
        softmax(scores, labels, calibration->temperature, probabilities);
        for (size_t label = 0; label < labels; label++)
            slope += scores[label] * (probabilities[label] -
                                      (label == truth ? 1 - doubt : doubt / (double)(labels - 1)));
        loss -= log(GREATER(probabilities[truth], 1e-12));
        right += best_label(scores, labels, NO_LABEL) == (int)truth;
    }
    calibration->loss = loss / (double)trial->count;
    calibration->accuracy = right / (double)trial->count;
    return slope;
}

struct calibration calibrate(const struct trial *trial)
{
    struct calibration calibration = {0};
    double low = COLDEST, high = HOTTEST;
    for (int step = 0; step < SEARCH_STEPS; step++) {
        calibration.temperature = sqrt(low * high);
        *(assess(trial, &calibration) > 0 ? &low : &high) = calibration.temperature;
    }
    return calibration;
}
