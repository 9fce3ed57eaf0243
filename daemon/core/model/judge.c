#include "core/model/judge.h"

#include "kernels/cpu/scorer.h"

struct judge judge_start(const struct cpu_kernel *kernel)
{
    return (struct judge){.decoder.kernel = kernel};
}

static void drop_models(struct judge *judge)
{
    for (size_t i = 0; i < judge->models->count; i++)
        judge->models->classifiers[i].model->kind->state_free(judge->states[i]);
    scorer_destroy(judge->scorer);
    free(judge->totals);
    model_set_release(judge->models);
}

void judge_use_models(struct judge *judge, struct model_set *models,
                      struct accelerator *accelerator)
{
    const struct cpu_kernel *kernel = judge->decoder.kernel;
    if (judge->models == models)
        return;
    if (judge->models)
        drop_models(judge);
    judge->models = model_set_hold(models);
    if (!models)
        return;
    judge->scorer = memory_check(scorer_create(kernel, models->tables, models->table_count));
    judge->totals = memory_new(models->totals_length, sizeof(int64_t));
    for (size_t i = 0; i < models->count; i++) {
        const struct model *model = models->classifiers[i].model;
        judge->states[i] = model->kind->state_new(model, kernel, accelerator);
    }
}

void judge_trim(struct judge *judge, size_t keep)
{
    decoder_reset(&judge->decoder, keep);
    normaliser_reset(&judge->normaliser, keep);
    secrets_reset(&judge->secrets, keep);
}

void judge_free(struct judge *judge)
{
    judge_use_models(judge, NULL, NULL);
    judge_trim(judge, 0);
}

const int64_t *judge_probe(struct judge *judge, const struct document *document)
{
    struct bytes text = document->text;
    enum text_syntax syntax = document->syntax;
    if (!scorer_run(judge->scorer, text.at, text.size, syntax, judge->totals, NULL)) {
        struct bytes normal = normalise(&judge->normaliser, text, syntax);
        scorer_run(judge->scorer, normal.at, normal.size, SYNTAX_NORMALISED, judge->totals, NULL);
    }
    text = document_unstripped(document, &syntax);
    scorer_add_baudot(judge->scorer, text.at, text.size, syntax, judge->totals, NULL);
    return judge->totals;
}

static bool is_for(const struct classifier *classifier, const struct document *document,
                   const struct verdict *earlier)
{
    int label = classifier->gate < 0 ? NO_LABEL : earlier[classifier->gate].label;
    return (classifier->apps >> document->sighting.app & 1) &&
           (classifier->gate < 0 || (label != NO_LABEL && classifier->gate_labels[label]));
}

/* The models take turns, so a gate saves all of a later one's work but the probing. */
static inline bool ask_models(struct judge *judge)
{
    const struct document *document = judge->input.document;
    secrets_forget(&judge->secrets);
    for (size_t i = 0; i < judge->models->count; i++) {
        const struct classifier *classifier = &judge->models->classifiers[i];
        if (!is_for(classifier, document, judge->verdicts))
            judge->verdicts[i] = VERDICT_WITHHELD;
        else if (!classifier->model->kind->judge(classifier, judge->states[i], &judge->input,
                                                 &judge->verdicts[i], &judge->decoder.rejection))
            return false;
    }
    return true;
}

bool judge_document(struct judge *judge, const struct format *format, struct bytes record,
                    const struct document *document, const int64_t *totals)
{
    const bool is_from_device = totals != NULL;
    if (!is_from_device)
        totals = judge_probe(judge, document);
    judge->input = (struct model_input){
        format, record, document, totals, &judge->normaliser, is_from_device, &judge->secrets};
    return ask_models(judge);
}

void judge_take_reduced(struct judge *judge, const struct document *document,
                        const struct reduced *reduced)
{
    judge->input = (struct model_input){.document = document, .reduced = reduced};
    ask_models(judge);
}

bool judge_record(struct judge *judge, const struct layout *layout, struct bytes record,
                  struct document *document)
{
    decoder_begin_run(&judge->decoder);
    judge->decoder.verbatim |= judge->models->needs_verbatim_text;
    return document_decode(layout, record, &judge->decoder, document) &&
           judge_document(judge, layout->format, record, document, NULL);
}

void judge_score_labels(struct judge *judge, size_t model, struct label_scores *all)
{
    const struct classifier *classifier = &judge->models->classifiers[model];
    classifier->model->kind->score_labels(classifier, judge->states[model], &judge->input, all);
}

static void write_result(struct judge *judge, size_t index, const struct result_style *style,
                         struct buffer *out)
{
    const struct classifier *classifier = &judge->models->classifiers[index];
    const struct verdict *verdict = &judge->verdicts[index];
    verdict_write_label(classifier, verdict->label, out);
    classifier->model->kind->write_result(classifier, judge->states[index], &judge->input, verdict,
                                          style, out);
    if (style->checksum)
        buffer_print(out, ",\"checksum\":\"%s\"", model_checksum(classifier->model).text);
}

static void repeat(struct buffer *out, size_t start, size_t size)
{
    buffer_room(out, size); /* so that the source does not move */
    buffer_add(out, out->data + start, size);
}

/* The first result stands alone, and with several models again among them all. */
void judge_write_results(struct judge *judge, const struct result_style *style, struct buffer *out)
{
    const struct model_set *models = judge->models;
    size_t first = verdict_first_given(judge->verdicts, models->count);
    if (first == models->count) {
        buffer_add_text(out, "\"model\":null,\"label\":null");
        return;
    }
    buffer_add_text(out, "\"model\":");
    buffer_add_bytes(out, buffer_bytes(&models->classifiers[first].quoted_name));
    buffer_add_byte(out, ',');
    size_t start = out->size;
    write_result(judge, first, style, out);
    size_t size = out->size - start;
    if (models->count == 1)
        return;
    buffer_add_text(out, ",\"models\":");
    for (size_t i = first; i < models->count; i++) {
        if (judge->verdicts[i].is_withheld)
            continue;
        buffer_add_byte(out, i > first ? ',' : '{');
        buffer_add_bytes(out, buffer_bytes(&models->classifiers[i].quoted_name));
        buffer_add_text(out, ":{");
        if (i == first)
            repeat(out, start, size);
        else
            write_result(judge, i, style, out);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, '}');
}

void judge_write_fired(const struct judge *judge, struct buffer *out)
{
    buffer_add_text(out, ",\"fired\":[");
    size_t start = out->size;
    for (size_t i = 0; i < judge->models->count; i++) {
        const struct classifier *classifier = &judge->models->classifiers[i];
        if (!verdict_fires(classifier, &judge->verdicts[i]))
            continue;
        buffer_add(out, ",", out->size > start);
        buffer_add_bytes(out, buffer_bytes(&classifier->quoted_name));
    }
    buffer_add_byte(out, ']');
}

void judge_mask_copies(struct judge *judge, struct buffer *json, size_t start)
{
    const struct document *document = judge->input.document;
    if (judge->secrets.extents.size)
        secrets_mask_copies(&judge->secrets,
                            plain_text(&judge->normaliser, document->text, document->syntax), json,
                            start);
}
