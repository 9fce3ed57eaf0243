/* What train tells its user of the documents and of the model, in the log. */
#pragma once

#include "tools/train/study.h"

void report_corpus(const struct corpus *corpus);
void report_training(const struct study *study, const struct corpus *corpus,
                     const struct training *recipe);
