#include <sys/stat.h>

#include "run/engine/event.h"
#include "tools/cli/classify/outputs.h"
#include "tools/cli/classify/selection.h"
#include "tools/cli/commands.h"

static bool names_several_files(const struct text_list *inputs)
{
    struct stat status;
    return inputs->count > 1 ||
           (inputs->count == 1 && stat(inputs->items[0], &status) == 0 && S_ISDIR(status.st_mode));
}

static int classify(struct pipeline *pipeline, const struct text_list *inputs,
                    struct selection *selection, const char *folder)
{
    struct error error;
    if (!pipeline_load_models(pipeline, &error) ||
        !selection_resolve(selection, pipeline->models, &error))
        return log_failure(&error);
    enum results results = selection->annotation_key           ? RESULTS_ANNOTATED
                           : selection_is_asked_for(selection) ? RESULTS_RECORDS
                                                               : RESULTS_EVENTS;
    pipeline->shows_rejections = results == RESULTS_EVENTS;
    pipeline->renderer = results == RESULTS_EVENTS ? event_renderer(selection->style)
                                                   : selection_renderer(selection);
    if (folder)
        return write_shards(pipeline, inputs, results, folder);
    return results == RESULTS_EVENTS
               ? pipeline_run(pipeline, inputs)
               : write_records(pipeline, inputs, results, !names_several_files(inputs));
}

int classify_main(int argc, char **argv)
{
    struct pipeline pipeline;
    struct event_style style = {0};
    struct selection selection = {.style = &style};
    const char *folder = NULL;
    struct option_row style_flags[EVENT_STYLE_ROWS];
    const struct option_row flags[] = {
        {"with-text", OPTION_SWITCH, &style.text, NULL, "add each document's text"},
        {"keep", OPTION_LIST, &selection.keep, "[NAME:]LABELS",
         "write the records with one of these labels, not events"},
        {"drop", OPTION_LIST, &selection.drop, "[NAME:]LABELS",
         "write the records without any of these labels"},
        {"annotate", OPTION_TEXT, &selection.annotation_key, "KEY",
         "write JSON records, with their results under KEY"},
        {"output-dir", OPTION_TEXT, &folder, "DIR",
         "write a file for each input; skip those that are done"},
        {0},
    };
    const struct usage usage = {
        "gramsift classify [-m MODEL]... [OPTION]... [INPUT]...",
        "Prints one JSON line for each document of the files and directories, or of standard "
        "input.\n"
        "Without -m it uses the built-in list of scam and phishing terms.",
        "gramsift classify -m news.model --top 3 articles.jsonl",
        {pipeline.model_flags, style_flags, flags, pipeline.read_flags, pipeline.engine_flags},
        .most_operands = ANY_NUMBER};
    pipeline_init(&pipeline);
    event_style_options(&style, style_flags);
    struct text_list inputs = command_line_parse(&usage, argc, argv);
    style.file = !folder && names_several_files(&inputs);
    for (size_t i = 0; selection.annotation_key && i < text_field_count(&pipeline.read_options);
         i++) {
        struct bytes path = bytes_of(text_field_name(&pipeline.read_options, i));
        if (bytes_are(bytes_cut(&path, '.'), selection.annotation_key))
            command_line_refuse(&usage, "--annotate %s would overwrite the text",
                                selection.annotation_key);
    }
    int status = classify(&pipeline, &inputs, &selection, folder);
    selection_free(&selection);
    pipeline_free(&pipeline);
    return status;
}
