/* What held-out documents say of a fit. */
#pragma once

#include "tools/train/fit.h"

/* All zeros is empty. */
struct trial {
    size_t count, label_count;
    struct buffer scores; /* double: one for each document and label */
    struct buffer truths; /* uint32_t */
};

struct calibration {
    struct curve curve;
    double loss; /* the mean negative log probability of the truth */
    double accuracy;
};

void trial_add(struct trial *trial, const struct fit *fit, const struct rows *rows,
               struct subset held_out);
void trial_merge(struct trial *trial, const struct trial *more);
void trial_free(struct trial *trial);

/* Finds the curve with the least loss. The trial must not be empty. */
struct calibration calibrate(const struct trial *trial);
