#pragma once

#include "tools/train/rows.h"

/* Logs what it has found, with warnings. The same corpus and recipe give the same bytes. */
bool train(const struct corpus *corpus, const struct training *recipe, struct container *container,
           struct error *error);
