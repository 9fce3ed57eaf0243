#pragma once

#include "tools/cli/eval/measures.h"

/* To standard output. */
void report_as_text(struct tally *tally, double false_positive_rate);
void report_as_json(struct tally *tally, double false_positive_rate);
