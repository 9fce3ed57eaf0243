#include "core/base/file.h"
#include "core/text/baudot_text.h"
#include "run/process/limits.h"
#include "tools/cli/commands.h"
#include "tools/cli/pipeline.h"
#include "tools/train/trainer.h"

#define RARE_LABEL_DOCUMENTS 10
#define MOST_WARNINGS 10

enum {
    COUNT_ALL,
    COUNT_ONCE,
    COUNT_BY_METHOD
};

/* A worker sends the label, a NUL and the normalised text. */
static void render(const void *context, const struct outcome *outcome, struct buffer *out)
{
    const struct document *document = &outcome->document;
    const struct training *recipe = context;
    enum text_syntax syntax;
    const struct bytes unstripped = document_unstripped(document, &syntax);
    buffer_add_bytes(out, document->label);
    buffer_add_byte(out, 0);
    if (recipe->is_baudot)
        baudot_spell(unstripped, syntax, out);
    else
        buffer_add_bytes(out, normalise(&outcome->workspace->judge.normaliser, document->text,
                                        document->syntax));
}

static bool consume(void *corpus, struct input *input, struct bytes rendered, struct error *error)
{
    (void)input;
    struct bytes label = bytes_cut(&rendered, 0);
    return corpus_add(corpus, label, rendered, error);
}

static void warn_of_rare_labels(const struct corpus *corpus)
{
    size_t rare = 0;
    for (size_t i = 0; i < corpus->label_count; i++) {
        const struct label *label = &corpus->labels[i];
        if (label->documents < RARE_LABEL_DOCUMENTS && rare++ < MOST_WARNINGS)
            log_warning("the label \"%s\" is rare: it has only %zu document%s", label->name,
                        label->documents, label->documents == 1 ? "" : "s");
    }
    if (rare > MOST_WARNINGS)
        log_warning("in all, %zu labels have fewer than %d documents", rare, RARE_LABEL_DOCUMENTS);
}

static bool learn(struct corpus *corpus, const struct training *recipe, struct draft *draft,
                  struct error *error)
{
    struct container container = {0};
    struct training_report report;
    if (!corpus_close(corpus, error))
        return false;
    warn_of_rare_labels(corpus);
    bool done = train(corpus, recipe, &container, &report, error) &&
                draft_write(draft, container_bytes(&container), error) &&
                draft_publish(draft, error);
    container_free(&container);
    if (!done)
        return false;
    log_info("learnt %zu terms for %zu labels from %zu documents", report.terms,
             corpus->label_count, corpus->count);
    if (report.held_out)
        log_info("held-out accuracy %.2f%%, on %zu documents", 100 * report.accuracy,
                 report.held_out);
    else
        log_warning(
            "there are too few documents to hold any out, so probabilities are not calibrated");
    return true;
}

static int read_and_learn(struct pipeline *pipeline, const struct text_list *inputs,
                          const struct training *recipe, const char *output)
{
    struct draft draft;
    struct corpus corpus = {.fd = -1};
    struct error error;
    pipeline->read_options.want_label = true;
    pipeline->renderer = (struct renderer){render, recipe, .shows_text = recipe->is_baudot};
    pipeline->consumer = (struct consumer){consume, &corpus};
    /* The output is opened first, so that a wrong path does not waste the training. */
    int status = draft_open(&draft, output, &error) && corpus_open(&corpus, &error)
                     ? pipeline_run(pipeline, inputs)
                     : log_failure(&error);
    pipeline_free(pipeline);
    if (status != EXIT_NOT_DONE && !learn(&corpus, recipe, &draft, &error))
        status = log_failure(&error);
    corpus_free(&corpus);
    draft_close(&draft);
    return status;
}

int train_main(int argc, char **argv)
{
    struct pipeline pipeline;
    struct training recipe = {.ngrams = 2, .max_terms = 100000};
    const char *output = NULL;
    size_t method = METHOD_SVM, count = COUNT_BY_METHOD, alphabet = 0;
    const struct option_row flags[] = {
        {"output", OPTION_TEXT, &output, "FILE", "the model to write", .letter = 'o'},
        {"method", OPTION_CHOICE, &method, "svm|nb", "NB-SVM, or multinomial Naive Bayes (svm)"},
        {"ngrams", OPTION_COUNT, &recipe.ngrams, "N", "the most tokens in a term (2)", 1,
         MAX_TRAINED_TOKENS},
        {"max-terms", OPTION_COUNT, &recipe.max_terms, "N", "the most terms to keep (100000)", 1,
         MAX_TERMS},
        {"count", OPTION_CHOICE, &count, "all|once",
         "how often a repeated term counts (svm: once; nb: all)"},
        {"alphabet", OPTION_CHOICE, &alphabet, "unicode|baudot",
         "what a term is made of (unicode)"},
        {"threads", OPTION_COUNT, &pipeline.engine_options.threads, "N",
         "the model does not depend on it (all cores)", 1, MAX_THREADS},
        {0},
    };
    const struct usage usage = {"gramsift train -o FILE [OPTION]... INPUT...",
                                "Learns a model from labelled documents. LABEL=PATH labels all of "
                                "an input, and a directory's\n"
                                "subdirectories name the labels of the files within.",
                                "gramsift train -o news.model train.jsonl",
                                {flags, pipeline.read_flags},
                                .most_operands = ANY_NUMBER};
    pipeline_init(&pipeline);
    struct text_list inputs = command_line_parse(&usage, argc, argv);
    if (!output)
        command_line_refuse(&usage, "name the model to write with -o");
    recipe.is_baudot = alphabet;
    recipe.method = (enum learner)method;
    recipe.once = count == COUNT_BY_METHOD ? method == METHOD_SVM : count == COUNT_ONCE;
    recipe.threads =
        pipeline.engine_options.threads ? pipeline.engine_options.threads : limits_cores();
    return read_and_learn(&pipeline, &inputs, &recipe, output);
}
