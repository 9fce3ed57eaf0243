/* A model for a user who brings only text. */
#pragma once

#include "tools/bench/lab.h"

/* A list of at most `count` terms, drawn evenly from the distinct runs of one to three tokens. */
bool draw_terms(const struct sample *sample, size_t count, struct container *container,
                struct error *error);
