#include <sys/stat.h>
#include <unistd.h>

#include "core/base/json_write.h"
#include "run/engine/event.h"
#include "tools/cli/classify/mail_filter.h"
#include "tools/cli/classify/outputs.h"
#include "tools/cli/classify/selection.h"
#include "tools/cli/commands.h"

static bool names_several_files(const struct text_list *inputs)
{
    struct stat status;
    return inputs->count > 1 ||
           (inputs->count == 1 && stat(inputs->items[0], &status) == 0 && S_ISDIR(status.st_mode));
}

static void add_setting(json_t *settings, const char *name, struct buffer *value)
{
    if (value->size)
        json_object_set_new(settings, name, json_from_text(bytes_chomp(buffer_bytes(value))));
    value->size = 0;
}

/* A model counts by its contents, wherever its file lies. The tables end with NULL. */
static json_t *describe_settings(const struct model_set *models,
                                 const struct option_row *const *tables)
{
    json_t *settings = memory_check(json_object());
    struct buffer value = {0};
    for (size_t i = 0; i < models->count; i++) {
        buffer_add_text(&value, i ? "; " : "");
        classifier_write_settings(&models->classifiers[i], &value);
    }
    add_setting(settings, "model", &value);
    for (; *tables; tables++) {
        for (const struct option_row *row = *tables; row->name; row++) {
            /* What is off is left out, so that a new flag does not outdate old outputs. */
            bool is_off = row->type == OPTION_SWITCH && !*(bool *)row->target;
            if (!is_off && strcmp(row->name, "include") != 0)
                option_show(row, &value);
            add_setting(settings, row->name, &value);
        }
    }
    buffer_free(&value);
    return settings;
}

static int classify(struct pipeline *pipeline, const struct text_list *inputs,
                    struct selection *selection, struct output_plan *plan)
{
    plan->results = selection->annotation_key           ? RESULTS_ANNOTATED
                    : selection_is_asked_for(selection) ? RESULTS_RECORDS
                                                        : RESULTS_EVENTS;
    plan->keeps_encoding = selection->keeps_encoding =
        plan->results == RESULTS_RECORDS && (plan->folder || !names_several_files(inputs));
    pipeline->shows_rejections = plan->results == RESULTS_EVENTS;
    pipeline->renderer = plan->results == RESULTS_EVENTS ? event_renderer(selection->style)
                                                         : selection_renderer(selection);
    /* Someone who reads the events as they come needs no summary of them. */
    if (plan->folder || plan->results != RESULTS_EVENTS || !isatty(STDOUT_FILENO))
        pipeline->summary = summary_new(pipeline->models, plan->results != RESULTS_EVENTS);
    return (plan->folder ? write_shards : write_records)(pipeline, inputs, plan);
}

static void check_flags(const struct usage *usage, const struct read_options *read_options,
                        const char *annotation_key, struct output_plan *plan)
{
    struct error error;
    for (size_t i = 0; annotation_key && i < text_field_count(read_options); i++) {
        struct bytes path = bytes_of(text_field_name(read_options, i));
        if (bytes_are(bytes_cut(&path, '.'), annotation_key))
            command_line_refuse(usage, "--annotate %s would overwrite the text", annotation_key);
    }
    if (plan->compress && !compression_parse(plan->compress, &plan->compression, &error))
        command_line_refuse(usage, "--%s", error.text);
    if (plan->compression.packing && !plan->folder && isatty(STDOUT_FILENO))
        command_line_refuse(usage, "--compress needs a file or a pipe to write to");
    if (plan->force && !plan->folder)
        command_line_refuse(usage, "--force is only for --output-dir");
}

/* As virus scanners have it. An alert counts for more than a document that was rejected. */
static int status_of_verdicts(const struct pipeline *pipeline, int status)
{
    if (pipeline->has_fired && status != EXIT_NOT_DONE)
        return 1;
    return status == EXIT_DONE && !pipeline->has_gaps ? 0 : EXIT_NOT_DONE;
}

int classify_main(int argc, char **argv)
{
    struct pipeline pipeline;
    struct event_style style = {0};
    struct selection selection = {.style = &style};
    struct output_plan plan = {0};
    struct policy policy = POLICY_DEFAULTS;
    bool tags = false;
    struct option_row style_flags[EVENT_STYLE_ROWS];
    const struct option_row mail_flags[] = {
        {"tag", OPTION_SWITCH, &tags, NULL, "write one mail again, with X-Gramsift headers"},
        {"spam-flag", OPTION_SWITCH, &policy.adds_spam_flag, NULL, "add X-Spam-Flag to those"},
        {"tag-clean", OPTION_SWITCH, &policy.tags_clean, NULL, "add them even if nothing fired"},
        {"exit-status", OPTION_SWITCH, &pipeline.notes_firing, NULL,
         "exit with 1 if a model fired, 0 if none did, and 2 if that is not known"},
        {0},
    };
    const struct option_row flags[] = {
        {"with-text", OPTION_SWITCH, &style.text, NULL, "add each document's text"},
        {"keep", OPTION_LIST, &selection.keep, "[NAME:]LABELS",
         "write the records with one of these labels, not events"},
        {"drop", OPTION_LIST, &selection.drop, "[NAME:]LABELS",
         "write the records without any of these labels"},
        {"annotate", OPTION_TEXT, &selection.annotation_key, "KEY",
         "write JSON records, with their results under KEY"},
        {0},
    };
    const struct option_row output_flags[] = {
        {"output-dir", OPTION_TEXT, &plan.folder, "DIR",
         "write a file for each input; skip those that are done"},
        {"force", OPTION_SWITCH, &plan.force, NULL,
         "replace outputs that were made from other inputs or in another way"},
        {"compress", OPTION_TEXT, &plan.compress, COMPRESSION_NAMES,
         "the output's compression (none; with --output-dir, the input's)"},
        {0},
    };
    const struct usage usage = {
        "gramsift classify [-m MODEL]... [OPTION]... [INPUT]...",
        "Prints one JSON line for each document of the files and directories, or of standard "
        "input.\n"
        "Without -m it uses the built-in list of scam and phishing terms.",
        "gramsift classify -m news.model --top 3 articles.jsonl",
        {pipeline.model_flags, style_flags, flags, output_flags, mail_flags, pipeline.read_flags,
         pipeline.engine_flags},
        .most_operands = ANY_NUMBER};
    pipeline_init(&pipeline);
    event_style_options(&style, true, style_flags);
    struct text_list inputs = command_line_parse(&usage, argc, argv);
    style.file = !plan.folder && names_several_files(&inputs);
    check_flags(&usage, &pipeline.read_options, selection.annotation_key, &plan);
    tags |= policy.adds_spam_flag || policy.tags_clean;
    if (tags &&
        (inputs.count > 1 || selection_is_asked_for(&selection) || plan.folder || plan.compress))
        command_line_refuse(&usage, "--tag takes one message, and writes only that");
    if (pipeline.notes_firing && plan.folder)
        command_line_refuse(&usage,
                            "--exit-status cannot speak for inputs that --output-dir skips");
    struct error error;
    int status = EXIT_NOT_DONE;
    if (pipeline_load_models(&pipeline, &error) &&
        selection_resolve(&selection, pipeline.models, &error)) {
        plan.settings = describe_settings(
            pipeline.models,
            (const struct option_row *[]){style_flags, flags, pipeline.read_flags, NULL});
        if ((tags || pipeline.notes_firing) && !models_may_fire(pipeline.models))
            log_warning(CANNOT_FIRE_WARNING);
        status = tags ? filter_mail(&pipeline, &policy, inputs.count ? inputs.items[0] : "-")
                      : classify(&pipeline, &inputs, &selection, &plan);
        status = pipeline.notes_firing ? status_of_verdicts(&pipeline, status) : status;
    } else {
        log_failure(&error);
    }
    json_decref(plan.settings);
    selection_free(&selection);
    pipeline_free(&pipeline);
    return status;
}
