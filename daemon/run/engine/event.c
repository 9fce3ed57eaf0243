#include "run/engine/event.h"

#include <math.h>

#include "core/base/json_write.h"

void event_style_options(struct event_style *style, struct option_row *rows)
{
    const struct option_row table[EVENT_STYLE_ROWS] = {
        {"top", OPTION_COUNT, &style->top, "K", "add the K best labels", 0, 1e9},
        {"explain", OPTION_COUNT, &style->explain, "K", "add the K terms that weighed most", 0,
         1e9},
        {"checksum", OPTION_SWITCH, &style->checksum, NULL, "add each model's checksum"},
        {"host", OPTION_TEXT, &style->host, "NAME", "add NAME to each event, as the sensor's name"},
    };
    memcpy(rows, table, sizeof table);
}

/* A term list's are exact. */
static void write_worth(struct buffer *out, const struct model *model, int64_t units,
                        int64_t tokens)
{
    if (model_is_term_list(model))
        json_write_decimal(out, units, (unsigned)model->decimals);
    else
        json_write_real(out, verdict_worth(model, units, tokens));
}

static void write_verdict(struct buffer *out, const struct classifier *classifier,
                          const struct verdict *verdict, const int64_t *totals)
{
    buffer_add_text(out, "\"label\":");
    if (verdict->label == NO_LABEL)
        buffer_add_text(out, "null");
    else
        buffer_add_bytes(out, buffer_bytes(&classifier->quoted_labels[verdict->label]));
    buffer_add_text(out, ",\"score\":");
    if (model_is_term_list(classifier->model)) {
        write_worth(out, classifier->model, totals[classifier->totals_offset + 1], totals[0]);
        return;
    }
    json_write_real(out, verdict->score);
    if (classifier->model->index)
        return;
    buffer_add_text(out, ",\"probability\":");
    json_write_real(out, verdict->probability);
}

static void write_top(struct buffer *out, const struct classifier *classifier,
                      const int64_t *totals, size_t wanted)
{
    size_t labels = classifier->model->label_count;
    struct label_scores all;
    verdict_score_labels(classifier, totals, &all);
    buffer_add_text(out, ",\"top\":[");
    for (size_t rank = 0; rank < LESSER(wanted, labels); rank++) {
        int label = best_label(all.scores, labels, NO_LABEL);
        buffer_add_text(out, rank ? ",{" : "{");
        write_verdict(out, classifier,
                      &(struct verdict){label, label, all.scores[label], all.probabilities[label]},
                      totals);
        buffer_add_byte(out, '}');
        all.scores[label] = -INFINITY;
    }
    buffer_add_byte(out, ']');
}

/* The terms' weights, `other_terms` and `bias` add up to the score. */
static void write_terms(struct buffer *out, const struct outcome *outcome, size_t index,
                        size_t wanted)
{
    const struct model *model = outcome->models->classifiers[index].model;
    int label = outcome->verdicts[index].subject;
    size_t count;
    int64_t others = 0,
            tokens = verdict_tokens(&outcome->models->classifiers[index], outcome->totals);
    const struct contribution *ranked =
        explainer_rank(&outcome->workspace->explainer, index, label, &count);
    buffer_add_text(out, ",\"terms\":[");
    for (size_t i = 0; i < count; i++) {
        if (i >= wanted) {
            others += ranked[i].units;
            continue;
        }
        buffer_add_text(out, i ? ",{\"term\":" : "{\"term\":");
        json_write_string(out, ranked[i].spelling);
        buffer_add_text(out, ",\"count\":");
        json_write_count(out, ranked[i].count);
        buffer_add_text(out, ",\"weight\":");
        write_worth(out, model, ranked[i].units, tokens);
        buffer_add_byte(out, '}');
    }
    buffer_add_text(out, "],\"other_terms\":");
    write_worth(out, model, others, tokens);
    buffer_add_text(out, ",\"bias\":");
    json_write_real(out, model->biases[label]);
}

static void write_matches(struct buffer *out, const struct classifier *classifier,
                          const struct searcher *searcher)
{
    const struct index *index = classifier->model->index;
    buffer_add_text(out, ",\"matches\":[");
    for (size_t i = 0; i < searcher->match_count; i++) {
        struct match match = searcher->matches[i];
        buffer_add_text(out, i ? ",{\"id\":" : "{\"id\":");
        buffer_add_bytes(out, index_id(index, match.reference));
        buffer_add_text(out, ",\"score\":");
        json_write_real(out, match.score);
        if (index->recipe.method == &excerpt_method) {
            buffer_add_text(out, ",\"share\":");
            json_write_real(out, fmin(1, match.score / index->weights[match.reference]));
        }
        if (classifier->model->votes) {
            buffer_add_text(out, ",\"label\":");
            buffer_add_bytes(
                out, buffer_bytes(&classifier->quoted_labels[index->labels[match.reference]]));
        }
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');
}

static void write_result(const struct event_style *style, const struct outcome *outcome,
                         size_t index, struct buffer *out)
{
    const struct classifier *classifier = &outcome->models->classifiers[index];
    write_verdict(out, classifier, &outcome->verdicts[index], outcome->totals);
    if (style->top && model_is_trained(classifier->model))
        write_top(out, classifier, outcome->totals, style->top);
    if (classifier->model->index)
        write_matches(out, classifier, outcome->workspace->searchers[index]);
    else if (style->explain)
        write_terms(out, outcome, index, style->explain);
    if (style->checksum)
        buffer_print(out, ",\"checksum\":\"%s\"", model_checksum(classifier->model).text);
}

void event_write_results(const struct event_style *style, const struct outcome *outcome,
                         struct buffer *out)
{
    const struct model_set *models = outcome->models;
    struct workspace *workspace = outcome->workspace;
    if (style->explain)
        explainer_count(
            &workspace->explainer, models, &outcome->document,
            normalise(&workspace->normaliser, outcome->document.text, outcome->document.syntax));
    size_t first = verdict_first_given(outcome->verdicts, models->count);
    if (first == models->count) {
        buffer_add_text(out, "\"model\":null,\"label\":null");
        return;
    }
    buffer_add_text(out, "\"model\":");
    buffer_add_bytes(out, buffer_bytes(&models->classifiers[first].quoted_name));
    buffer_add_byte(out, ',');
    write_result(style, outcome, first, out);
    if (models->count == 1)
        return;
    buffer_add_text(out, ",\"models\":");
    for (size_t i = first; i < models->count; i++) {
        if (outcome->verdicts[i].is_withheld)
            continue;
        buffer_add_byte(out, i > first ? ',' : '{');
        buffer_add_bytes(out, buffer_bytes(&models->classifiers[i].quoted_name));
        buffer_add_text(out, ":{");
        write_result(style, outcome, i, out);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, '}');
}

static void write_origin(const struct event_style *style, const struct outcome *outcome,
                         struct buffer *out)
{
    const struct sighting *seen = &outcome->document.sighting;
    const struct timestamp stamp = seen->app ? timestamp_at(seen->time) : outcome->timestamp;
    buffer_add_text(out, "\",\"timestamp\":\"");
    buffer_add(out, stamp.text, sizeof stamp.text - 1);
    buffer_add_text(out, "\",\"stream\":");
    json_write_count(out, seen->app ? seen->stream : outcome->run->stream_number);
    if (style->nats_seq) {
        buffer_add_text(out, ",\"nats_seq\":");
        json_write_count(out, style->nats_seq);
    }
    buffer_add_text(out, ",\"seq\":");
    json_write_count(out, seen->app ? seen->seq : outcome->seq);
    if (style->host) {
        buffer_add_text(out, ",\"host\":");
        json_write_string(out, bytes_of(style->host));
    }
    if (style->file && outcome->run->layout.path) {
        buffer_add_text(out, ",\"file\":");
        json_write_string(out, bytes_of(outcome->run->layout.path));
    }
    if (outcome->document.id.size) {
        buffer_add_text(out, ",\"id\":");
        buffer_add_bytes(out, outcome->document.id);
    }
    if (seen->app)
        buffer_add_bytes(out, seen->fields);
}

static void write_error(const struct event_style *style, const struct outcome *outcome,
                        struct buffer *out)
{
    buffer_add_text(out, "{\"event_type\":\"error");
    write_origin(style, outcome, out);
    buffer_add_text(out, ",\"error\":{\"code\":\"");
    buffer_add_text(out, reject_code_name(outcome->rejection->code));
    buffer_add_text(out, "\",\"message\":");
    json_write_string(out, bytes_of(outcome->rejection->why.text));
    buffer_add_text(out, "}}\n");
}

static void render(const void *context, const struct outcome *outcome, struct buffer *out)
{
    const struct event_style *style = outcome->run->style ? outcome->run->style : context;
    if (outcome->rejection) {
        write_error(style, outcome, out);
        return;
    }
    buffer_add_text(out, "{\"event_type\":\"verdict");
    write_origin(style, outcome, out);
    buffer_add_text(out, ",\"bytes\":");
    const struct sighting *seen = &outcome->document.sighting;
    json_write_count(out, seen->app ? seen->size : bytes_chomp(outcome->record).size);
    buffer_add_text(out, ",\"tokens\":");
    json_write_count(out, (uint64_t)outcome->totals[0]);
    buffer_add_byte(out, ',');
    event_write_results(style, outcome, out);
    if (style->text) {
        buffer_add_text(out, ",\"text\":");
        json_write_string(out, outcome_text(outcome));
    }
    buffer_add_text(out, "}\n");
}

struct renderer event_renderer(const struct event_style *style)
{
    return (struct renderer){render, style, style->text};
}
