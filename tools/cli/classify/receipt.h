/* Beside each output of --output-dir lies a hidden receipt, which says what it was made from and
 * how. Only by that can a later run tell whether the output is the one that it would write. */
#pragma once

#include <jansson.h>

#include "core/base/file.h"
#include "run/files/input.h"

enum output_state {
    OUTPUT_MISSING,
    OUTPUT_DONE,
    OUTPUT_UNRECORDED, /* it has no receipt */
    OUTPUT_STALE,
};

/* Says `why` of a stale one, and of a done one how many documents were `rejected`. */
enum output_state receipt_check(const char *output, const char *input, const json_t *settings,
                                uint64_t *rejected, struct error *why);

/* Writes the receipt and publishes the output. Unless it `replaces`, it fails if another process
 * has meanwhile put a stale output there. */
bool receipt_publish(struct draft *draft, const char *output, const struct input *input,
                     const json_t *settings, bool replaces, struct error *error);

/* With its receipt. */
void receipt_remove_output(const char *output);
