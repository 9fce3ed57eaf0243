/* What held-out documents say of a fit. */
#pragma once

#include "tools/train/fit.h"

/* All zeros is empty. */
struct trial {
    size_t count, label_count;
    bool is_multi_label;
    struct buffer scores; /* double: one for each document and label */
    struct buffer truths; /* struct label_mask */
};

void trial_add(struct trial *trial, const struct fit *fit, const struct rows *rows,
               struct subset held_out);
void trial_merge(struct trial *trial, const struct trial *more);
void trial_free(struct trial *trial);

static inline const struct label_mask *trial_truth(const struct trial *trial, size_t index)
{
    return BUFFER_ITEMS(&trial->truths, struct label_mask) + index;
}

struct calibration {
    struct curve curve;
    double shifts[MAX_TRAINED_LABELS]; /* to add to the biases */
    double loss;                       /* the mean negative log probability of the truth */
};

/* Finds the curve with the least loss. With `balances`, a rare label counts as much as a common
 * one. The trial must not be empty. */
struct calibration calibrate(const struct trial *trial, bool balances);

/* What a model with that calibration says of one of the trial's documents. */
struct label_mask trial_verdict(const struct trial *trial, const struct calibration *calibration,
                                size_t index, double *probabilities);

/* How many of them get a label wrong. */
size_t trial_errors(const struct trial *trial, const struct calibration *calibration);
