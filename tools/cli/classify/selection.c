#include "tools/cli/classify/selection.h"

#include "core/base/json_write.h"
#include "core/base/log.h"
#include "core/format/json_read.h"

struct rule {
    size_t model;
    bool keeps;
    bool fits[MAX_LABELS + 1]; /* the first is for no label */
};

/* A label may itself hold a colon or a comma, so what names a label as a whole is one. */
static bool apply_rule(struct selection *selection, const struct model_set *models,
                       const char *rule, bool keeps, struct error *error)
{
    struct bytes labels = bytes_of(rule), after_name = labels, name = bytes_cut(&after_name, ':');
    int named = name.size < labels.size ? model_set_find(models, name) : -1;
    if (named >= 0 && model_find_label(models->classifiers[0].model, labels) == NO_LABEL)
        labels = after_name;
    else
        named = 0;
    const struct classifier *classifier = &models->classifiers[named];
    const bool whole = model_find_label(classifier->model, labels) != NO_LABEL;
    struct rule read = {(size_t)named, keeps};
    do {
        int label;
        if (!classifier_find_label(classifier, bytes_cut(&labels, whole ? 0 : ','), &label, error))
            return fail_within(error, "--%s %s", keeps ? "keep" : "drop", rule);
        read.fits[label + 1] = true;
    } while (labels.size);
    buffer_add(&selection->rules, &read, sizeof read);
    return true;
}

/* Only the rules of one model, unless that is SIZE_MAX and `verdicts` has one for each. */
static bool passes(const struct selection *selection, const struct verdict *verdicts, size_t model)
{
    const struct rule *rules = BUFFER_ITEMS(&selection->rules, struct rule);
    for (size_t i = 0; i < BUFFER_COUNT(&selection->rules, struct rule); i++) {
        const struct verdict *verdict = model == SIZE_MAX ? &verdicts[rules[i].model] : verdicts;
        if ((model == SIZE_MAX || model == rules[i].model) &&
            verdict_has_any(verdict, rules[i].fits + 1) != rules[i].keeps)
            return false;
    }
    return true;
}

static bool may_pass(const struct selection *selection, const struct classifier *classifier)
{
    bool may = classifier->model->is_multi_label;
    for (int label = NO_LABEL; !may && label < (int)classifier->model->label_count; label++)
        may = passes(selection, &(struct verdict){label}, classifier->place);
    return may;
}

bool selection_resolve(struct selection *selection, const struct model_set *models,
                       struct error *error)
{
    if (selection->annotation_key)
        json_write_string(&selection->quoted_key, bytes_of(selection->annotation_key));
    for (size_t i = 0; i < selection->keep.count; i++)
        if (!apply_rule(selection, models, selection->keep.items[i], true, error))
            return false;
    for (size_t i = 0; i < selection->drop.count; i++)
        if (!apply_rule(selection, models, selection->drop.items[i], false, error))
            return false;
    for (size_t i = 0; i < models->count; i++)
        if (!may_pass(selection, &models->classifiers[i]))
            return fail(
                error,
                "no record could fit every --keep; for any of several labels, write --keep a,b");
    return true;
}

/* The value that the key has from an earlier run; empty if it has none. */
static struct bytes find_old_value(const struct selection *selection, const struct outcome *outcome)
{
    struct bytes record = outcome->record;
    struct json_field field = {bytes_of(selection->annotation_key)};
    if (!memmem(record.at, record.size, selection->quoted_key.data, selection->quoted_key.size))
        return field.raw;
    struct decoder decoder = {outcome->workspace->kernel};
    json_read_object(bytes_chomp(record), &field, 1, &decoder, NULL);
    decoder_reset(&decoder, 0);
    return bytes_first(field.raw, field.exact ? field.raw.size : 0);
}

static void add_part(const struct selection *selection, const struct outcome *outcome,
                     struct bytes part, struct buffer *out)
{
    if (outcome->document.has_undeclared_text && !selection->keeps_encoding &&
        !outcome->run->layout.format->declares_charsets)
        charset_decode_undeclared(part, out);
    else
        buffer_add_bytes(out, part);
}

static void annotate(const struct selection *selection, const struct outcome *outcome,
                     struct buffer *out)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct bytes record = outcome->record, place = find_old_value(selection, outcome);
    bool is_new = place.size == 0;
    if (!is_new && bytes_search(place, 0, "\"model\"") == place.size &&
        !atomic_flag_test_and_set(&warned))
        log_warning("--annotate replaces the records' own field \"%s\"", selection->annotation_key);
    if (is_new) {
        struct bytes object = bytes_trim(record);
        place.at = bytes_end(bytes_trim(bytes_first(object, object.size - 1)));
    }
    add_part(selection, outcome, bytes_between(record.at, place.at), out);
    if (is_new) {
        buffer_add_byte(out, ',');
        buffer_add_bytes(out, buffer_bytes(&selection->quoted_key));
        buffer_add_byte(out, ':');
    }
    buffer_add_byte(out, '{');
    event_write_results(selection->style, outcome, out);
    buffer_add_byte(out, '}');
    add_part(selection, outcome, bytes_between(bytes_end(place), bytes_end(record)), out);
}

static void render(const void *context, const struct outcome *outcome, struct buffer *out)
{
    const struct selection *selection = context;
    if (!passes(selection, outcome->verdicts, SIZE_MAX))
        return;
    if (selection->annotation_key && outcome->run->layout.format == &jsonl_format)
        annotate(selection, outcome, out);
    else
        add_part(selection, outcome, outcome->record, out);
}

struct renderer selection_renderer(const struct selection *selection)
{
    const struct renderer of_events = event_renderer(selection->style);
    return (struct renderer){render, selection,
                             selection->annotation_key && selection->style->explain,
                             of_events.needs_only_verdicts, of_events.shows_secrets};
}

void selection_free(struct selection *selection)
{
    text_list_free(&selection->keep);
    text_list_free(&selection->drop);
    buffer_free(&selection->rules);
    buffer_free(&selection->quoted_key);
}
