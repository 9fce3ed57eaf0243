#pragma once

#include "tools/train/rows.h"

struct training_report {
    size_t terms;
    size_t held_out; /* 0 if the corpus is too small for that */
    double accuracy;
};

/* The same corpus and recipe give the same bytes. */
bool train(const struct corpus *corpus, const struct training *recipe, struct container *container,
           struct training_report *report, struct error *error);
