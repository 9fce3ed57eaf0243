#include <unistd.h>

#include "core/base/log.h"
#include "tools/cli/classify/outputs.h"
#include "tools/cli/classify/record_file.h"

static bool consume(void *file, const struct stream *input, struct bytes record,
                    struct error *error)
{
    return record.size == 0 || record_file_add(file, input, record, error);
}

static bool end_input(void *file, const struct stream *input, struct error *error)
{
    return record_file_end_input(file, input, error);
}

static bool flush(void *file, struct error *error)
{
    return sink_flush(&((struct record_file *)file)->sink, false, error);
}

int write_records(struct pipeline *pipeline, const struct text_list *inputs, enum results results,
                  bool one_input)
{
    struct record_file file = {sink_start(STDOUT_FILENO, "the output", PACKING_NONE),
                               one_input && results == RESULTS_RECORDS,
                               results == RESULTS_ANNOTATED};
    struct error error;
    pipeline->consumer = (struct consumer){consume, &file, end_input, flush};
    int status = pipeline_run(pipeline, inputs);
    if (!record_file_end(&file, &error) && status != EXIT_NOT_DONE)
        status = log_failure(&error);
    record_file_free(&file);
    return status;
}
