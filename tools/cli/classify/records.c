#include <unistd.h>

#include "core/base/log.h"
#include "tools/cli/classify/outputs.h"
#include "tools/cli/classify/record_file.h"

static bool consume(void *file, struct input *input, struct bytes record, struct error *error)
{
    return record.size == 0 || record_file_add(file, input, record, error);
}

static bool end_input(void *file, struct input *input, struct error *error)
{
    return record_file_end_input(file, input, error);
}

static bool flush(void *file, struct error *error)
{
    return writer_flush(&((struct record_file *)file)->writer, error);
}

static bool consume_events(void *file, struct input *input, struct bytes events,
                           struct error *error)
{
    (void)input;
    return writer_add(&((struct record_file *)file)->writer, events, error);
}

int write_records(struct pipeline *pipeline, const struct text_list *inputs,
                  const struct output_plan *plan)
{
    struct record_file file = {writer_start(STDOUT_FILENO, "the output", plan->compression),
                               plan->keeps_encoding, plan->results == RESULTS_ANNOTATED};
    struct error error;
    if (plan->results != RESULTS_EVENTS)
        pipeline->consumer = (struct consumer){consume, &file, end_input, flush};
    else if (plan->compression.packing)
        pipeline->consumer = (struct consumer){consume_events, &file, .takes_many = true};
    int status = pipeline_run(pipeline, inputs);
    if (!record_file_end(&file, &error) && status != EXIT_NOT_DONE)
        status = log_failure(&error);
    record_file_free(&file);
    return status;
}
