/* A label that a few terms give away was most likely written into the text, by an earlier filter or
 * by whoever made the corpus. New documents will lack those terms. */
#pragma once

#include "tools/train/rows.h"

void warn_of_giveaways(const struct rows *rows, const struct vocabulary *vocabulary,
                       const struct corpus *corpus, const struct term_rules *rules);
