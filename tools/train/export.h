/* A fit becomes a model file's contents. */
#pragma once

#include "tools/train/fit.h"

/* `facts` describe the training; the labels and what scoring needs are added. */
bool export_model(const struct fit *fit, const struct vocabulary *vocabulary,
                  const struct corpus *corpus, const struct training *recipe, json_t *facts,
                  struct container *container, struct error *error);
