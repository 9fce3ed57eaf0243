#include <sys/stat.h>

#include "engine/event.h"
#include "tools/commands.h"
#include "tools/pipeline.h"

static bool names_several_files(const struct text_list *inputs)
{
    struct stat status;
    return inputs->count > 1 ||
           (inputs->count == 1 && stat(inputs->items[0], &status) == 0 && S_ISDIR(status.st_mode));
}

int classify_main(int argc, char **argv)
{
    struct pipeline pipeline;
    struct event_style style = {0};
    struct option_row style_flags[EVENT_STYLE_ROWS];
    const struct option_row flags[] = {
        {"with-text", OPTION_SWITCH, &style.text, NULL, "add each document's text"},
        {0},
    };
    const struct usage usage = {
        "gramsift classify [-m MODEL]... [OPTION]... [INPUT]...",
        "Prints one JSON line for each document of the files and directories, or of standard "
        "input.\n"
        "Without -m it uses the built-in list of scam and phishing terms.",
        "gramsift classify -m news.model --top 3 articles.jsonl",
        {pipeline.model_flags, style_flags, flags, pipeline.reading_flags, pipeline.engine_flags},
        .most_operands = ANY_NUMBER};
    struct error error;
    pipeline_init(&pipeline);
    event_style_options(&style, style_flags);
    struct text_list inputs = command_line_parse(&usage, argc, argv);
    style.file = names_several_files(&inputs);
    pipeline.renderer = event_renderer(&style);
    pipeline.shows_rejections = true;
    int status = pipeline_load_models(&pipeline, &error) ? pipeline_run(&pipeline, &inputs)
                                                         : log_failure(&error);
    pipeline_free(&pipeline);
    return status;
}
