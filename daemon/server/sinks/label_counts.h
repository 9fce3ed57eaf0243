/* How many verdicts each label has had. Counts go by name, so they outlast a reload. */
#pragma once

#include "run/engine/event_list.h"

struct label_counts *label_counts_new(void);

/* Takes NULL. */
void label_counts_free(struct label_counts *counts);

void label_counts_add(struct label_counts *counts, struct event_range events);

/* Empties one into another. */
void label_counts_move(struct label_counts *from, struct label_counts *to);

/* Of what was moved here. `label` may be NO_LABEL. */
uint64_t label_counts_get(const struct label_counts *counts, const struct classifier *classifier,
                          int label);

/* Forgets the labels that these models lack. */
void label_counts_prune(struct label_counts *counts, const struct model_set *models);
