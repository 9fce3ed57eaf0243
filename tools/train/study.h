/* What a sample of the corpus teaches: which terms to keep, how to fit them, and how well that will
 * do. It rehearses: it holds out a fifth of the sample, chooses terms and fits on the rest, once
 * for each regimen, and compares those on the part that was held out. */
#pragma once

#include "tools/train/calibrate.h"

#define LEAST_TO_HOLD_OUT 20
#define MOST_HELD_OUT 20000

struct study {
    struct rows rows; /* of the sample, with all of its terms */
    struct vocabulary vocabulary;
    struct subset chosen; /* terms */
    struct regimen regimen;
    struct trial trial; /* of that regimen; empty if the sample is too small to hold any out */
    struct calibration calibration;
};

/* Free the study even on failure. */
bool study_sample(struct study *study, const struct corpus *corpus, struct subset sample,
                  const struct training *recipe, struct error *error);
void study_free(struct study *study);

/* A quicker rehearsal, of single words with and without their parts. */
bool word_parts_would_help(const struct corpus *corpus, struct subset sample,
                           const struct training *recipe);
