/* Where classify's results go. Each runs the pipeline and returns the exit status. */
#pragma once

#include "tools/cli/classify/packer.h"
#include "tools/cli/pipeline.h"

enum results {
    RESULTS_EVENTS,
    RESULTS_RECORDS,
    RESULTS_ANNOTATED
};

struct output_plan {
    enum results results;
    bool keeps_encoding; /* of the input; else the output is UTF-8 */
    const char *compress;
    struct compression compression; /* if `compress` is given */

    /* For a file for each input. */
    const char *folder;
    bool force;
    json_t *settings; /* all that decides what is written, by the name that the user knows */
};

/* All results to standard output, as one file. */
int write_records(struct pipeline *pipeline, const struct text_list *inputs,
                  const struct output_plan *plan);

/* Inputs whose outputs are there already are skipped. */
int write_shards(struct pipeline *pipeline, const struct text_list *inputs,
                 const struct output_plan *plan);
