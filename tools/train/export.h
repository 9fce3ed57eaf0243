/* A fit becomes a model file's contents. */
#pragma once

#include "tools/train/fit.h"

/* Training knows terms by their keys. This finds their spellings again, in documents that have
 * them. The speller's numbers are places in `terms`. */
void spell_terms(struct speller *speller, const struct vocabulary *vocabulary, struct subset terms,
                 const struct corpus *corpus);

/* `facts` describe the training; the labels and what scoring needs are added. */
bool export_model(const struct fit *fit, const struct vocabulary *vocabulary,
                  const struct corpus *corpus, const struct training *recipe, json_t *facts,
                  struct container *container, struct error *error);
