/* Choosing documents: some to hold out, and a sample that fits in memory. */
#pragma once

#include "tools/train/corpus.h"
#include "tools/train/subset.h"

struct split {
    struct subset training, held_out;
};

void split_free(struct split *split);

/* Holds out, of each label's items, those that lie from `from` to `to` of the way through them in
 * the given order. Item i is document `documents.indexes[i]`. */
struct split split_by_label(const struct corpus *corpus, struct subset documents,
                            struct subset order, double from, double to);

/* About `budget` bytes, in the order of the corpus. `candidates` is shuffled. */
struct subset draw_sample(const struct corpus *corpus, struct subset candidates, uint64_t budget);
