#include "run/engine/workspace.h"

#include "core/base/json_write.h"
#include "core/base/utf8.h"

#define KEPT_BYTES (4 * MIB) /* of each buffer, after a huge document */
#define SUBSCRIBER_TEXT_BYTES MIB

struct workspace workspace_start(const struct cpu_kernel *kernel)
{
    return (struct workspace){.kernel = kernel, .decoder.kernel = kernel};
}

static struct searcher *new_searcher(const struct workspace *workspace, const struct recipe *recipe,
                                     const struct index *index)
{
    struct searcher *searcher = memory_new(1, sizeof *searcher);
    searcher_init(searcher, recipe, index, workspace->kernel, workspace->accelerator);
    return searcher;
}

static void free_searcher(struct searcher **searcher)
{
    if (*searcher)
        searcher_free(*searcher);
    free(*searcher);
    *searcher = NULL;
}

struct searcher *workspace_describer(struct workspace *workspace, const struct recipe *recipe)
{
    if (!workspace->describer)
        workspace->describer = new_searcher(workspace, recipe, NULL);
    return workspace->describer;
}

void workspace_use_models(struct workspace *workspace, struct model_set *models)
{
    if (workspace->models == models)
        return;
    for (size_t i = 0; i < MAX_MODELS; i++) {
        const struct index *index =
            models && i < models->count ? models->classifiers[i].model->index : NULL;
        free_searcher(&workspace->searchers[i]);
        workspace->searchers[i] = index ? new_searcher(workspace, &index->recipe, index) : NULL;
    }
    scorer_destroy(workspace->scorer);
    explainer_free(&workspace->explainer);
    free(workspace->totals);
    model_set_release(workspace->models);
    workspace->models = model_set_hold(models);
    workspace->scorer =
        models ? memory_check(scorer_create(workspace->kernel, models->tables, models->table_count))
               : NULL;
    workspace->totals = models ? memory_new(models->totals_length, sizeof(int64_t)) : NULL;
}

void workspace_free(struct workspace *workspace)
{
    workspace_use_models(workspace, NULL);
    free_searcher(&workspace->describer);
    decoder_reset(&workspace->decoder, 0);
    normaliser_reset(&workspace->normaliser, 0);
}

/* Makes `bytes` outlast the decoder, by moving them into the batch unless they are there already.
 */
static bool keep(struct batch *batch, size_t *used, struct bytes *bytes)
{
    if ((uintptr_t)bytes->at - (uintptr_t)batch->memory <= batch->capacity)
        return true;
    if (bytes->size > batch->memory_size - KERNEL_PADDING - *used)
        return false;
    if (bytes->size)
        memcpy(batch->memory + *used, bytes->at, bytes->size);
    bytes->at = batch->memory + *used;
    *used += bytes->size;
    return true;
}

/* To baudot, a quotation mark is not the same as a space. */
static bool needs_verbatim(const struct batch *batch)
{
    return batch->want_texts || batch->renderer->shows_text ||
           (batch->events.models && batch->events.models->has_baudot);
}

void workspace_stage(struct workspace *workspace, struct batch *batch)
{
    struct decoder *decoder = &workspace->decoder;
    size_t used = batch->capacity + 4;
    decoder->verbatim = needs_verbatim(batch);
    for (const struct run *run = batch->runs; run < batch->runs + batch->run_count; run++) {
        for (size_t i = run->first; i < run->first + run->count; i++) {
            struct document *document = &batch->documents[i];
            batch->spans[i] = (struct span){0};
            if (!batch->records[i].reject &&
                document_decode(&run->layout, batch_record(batch, i), decoder, document) &&
                keep(batch, &used, &document->id) && keep(batch, &used, &document->label) &&
                keep(batch, &used, &document->sighting.fields) &&
                keep(batch, &used, &document->text))
                batch->spans[i] =
                    (struct span){(uint32_t)(document->text.at - batch->memory),
                                  (uint32_t)document->text.size, document->syntax, true};
        }
    }
    buffer_room(&batch->totals,
                batch->count * batch->events.models->totals_length * sizeof(int64_t));
    batch->staged = true;
}

static bool decode(struct workspace *workspace, const struct batch *batch, size_t index,
                   struct outcome *outcome)
{
    const struct record *record = &batch->records[index];
    struct decoder *decoder = &workspace->decoder;
    bool decoded =
        document_decode(&outcome->run->layout, outcome->record, decoder, &outcome->document);
    if (record->reject)
        decoded =
            reject(&decoder->rejection, record->reject, "%s", batch->notes.data + record->note);
    outcome->rejection = decoded ? NULL : &decoder->rejection;
    return decoded;
}

void workspace_score(struct workspace *workspace, struct bytes text, enum text_syntax syntax)
{
    if (!scorer_run(workspace->scorer, text.at, text.size, syntax, workspace->totals, NULL)) {
        struct bytes normal = normalise(&workspace->normaliser, text, syntax);
        scorer_run(workspace->scorer, normal.at, normal.size, SYNTAX_NORMALISED, workspace->totals,
                   NULL);
    }
    scorer_add_baudot(workspace->scorer, text.at, text.size, syntax, workspace->totals, NULL);
}

static bool is_for(const struct classifier *classifier, const struct document *document,
                   const struct verdict *earlier)
{
    int label = classifier->gate < 0 ? NO_LABEL : earlier[classifier->gate].label;
    return (classifier->apps >> document->sighting.app & 1) &&
           (classifier->gate < 0 || (label != NO_LABEL && classifier->gate_labels[label]));
}

/* Indexes are searched here, so a gate can save that work. */
static void decide(struct workspace *workspace, struct outcome *outcome)
{
    for (size_t i = 0; i < outcome->models->count; i++) {
        const struct classifier *classifier = &outcome->models->classifiers[i];
        struct searcher *searcher = workspace->searchers[i];
        struct verdict *verdict = &workspace->verdicts[i];
        if (!is_for(classifier, &outcome->document, workspace->verdicts)) {
            *verdict = VERDICT_WITHHELD;
        } else if (!searcher) {
            *verdict = verdict_decide(classifier, outcome->totals);
        } else {
            struct specimen specimen = outcome_specimen(outcome, searcher->recipe);
            if (!searcher_find(searcher, &specimen, classifier->matches,
                               &workspace->decoder.rejection)) {
                outcome->rejection = &workspace->decoder.rejection;
                return;
            }
            *verdict = verdict_from_matches(classifier, searcher);
        }
    }
    outcome->verdicts = workspace->verdicts;
}

/* Returns whether the record was scored here. */
static bool judge(struct workspace *workspace, const struct batch *batch, size_t index,
                  struct outcome *outcome)
{
    const struct model_set *models = outcome->models;
    bool by_device = batch->staged && batch->spans[index].on_device;
    outcome->verdicts = NULL;
    if (by_device) {
        outcome->rejection = NULL;
        outcome->document = batch->documents[index];
        outcome->totals = (const int64_t *)batch->totals.data + index * models->totals_length;
    } else if (decode(workspace, batch, index, outcome) && models) {
        workspace_score(workspace, outcome->document.text, outcome->document.syntax);
        outcome->totals = workspace->totals;
    } else {
        return false;
    }
    decide(workspace, outcome);
    return !by_device;
}

static void render(struct batch *batch, const struct outcome *outcome)
{
    struct event_list *events = &batch->events;
    batch->renderer->render(batch->renderer->context, outcome, &events->lines);
    if (batch->want_texts && !outcome->rejection) {
        buffer_add_text(&events->texts, ",\"text\":");
        json_write_string(&events->texts, utf8_first(outcome_text(outcome), SUBSCRIBER_TEXT_BYTES));
    }
    event_list_mark(events, outcome->rejection ? outcome->rejection->code : REJECT_NONE,
                    outcome->verdicts);
}

size_t workspace_finish(struct workspace *workspace, struct batch *batch, uint64_t deadline)
{
    struct outcome outcome = {
        .models = batch->events.models, .timestamp = timestamp_now(), .workspace = workspace};
    size_t scored = 0;
    workspace_use_models(workspace, batch->events.models);
    workspace->decoder.verbatim = needs_verbatim(batch);
    const struct run *run = batch->runs;
    for (size_t i = batch->events.count; i < batch->count; i++) {
        while (i >= run->first + run->count)
            run++;
        outcome.run = run;
        outcome.seq = run->first_seq + i - run->first;
        outcome.record = batch_record(batch, i);
        scored += judge(workspace, batch, i, &outcome);
        render(batch, &outcome);
        if (clock_read(CLOCK_MONOTONIC_COARSE) > deadline) /* which costs next to nothing */
            break;
    }
    decoder_reset(&workspace->decoder, KEPT_BYTES);
    normaliser_reset(&workspace->normaliser, KEPT_BYTES);
    return scored;
}

struct bytes outcome_text(const struct outcome *outcome)
{
    const struct document *document = &outcome->document;
    return plain_text(&outcome->workspace->normaliser, document->text, document->syntax);
}

struct specimen outcome_specimen(const struct outcome *outcome, const struct recipe *recipe)
{
    struct specimen specimen = {outcome->document.text, outcome->document.syntax};
    if (recipe->method == &concept_method && outcome->run->layout.format == &jsonl_format)
        specimen.tree = jsonl_find_tree(outcome->record, outcome->workspace->kernel);
    return specimen;
}
