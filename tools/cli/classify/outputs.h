/* Where classify's results go, when that is more than events to standard output. Each runs the
 * pipeline and returns the exit status. */
#pragma once

#include "tools/cli/pipeline.h"

enum results {
    RESULTS_EVENTS,
    RESULTS_RECORDS,
    RESULTS_ANNOTATED
};

/* All records to standard output, as one file. */
int write_records(struct pipeline *pipeline, const struct text_list *inputs, enum results results,
                  bool one_input);

/* A file in `folder` for each input, compressed alike. Those that exist already are skipped. */
int write_shards(struct pipeline *pipeline, const struct text_list *inputs, enum results results,
                 const char *folder);
