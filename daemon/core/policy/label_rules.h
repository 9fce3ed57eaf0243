/* --keep and --drop: which documents are chosen, by their labels. */
#pragma once

#include "core/model/model_set.h"
#include "core/model/verdict.h"

/* All zeros chooses every document. */
struct label_rules {
    struct text_list keep, drop; /* each is [NAME:]LABEL[,LABEL]... */
    struct buffer resolved;
};

bool label_rules_resolve(struct label_rules *rules, const struct model_set *models,
                         struct error *error);

/* `verdicts` has one for each model. */
bool label_rules_pass(const struct label_rules *rules, const struct verdict *verdicts);

void label_rules_free(struct label_rules *rules);
