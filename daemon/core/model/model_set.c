#include "core/model/model_set.h"

#include <math.h>
#include <unistd.h>

#include "core/base/json_write.h"
#include "core/base/utf8.h"
#include "core/format/format.h"
#include "core/model/index/method.h"
#include "core/model/term_list.h"

#define STARTER_NAME "starter"
#define STARTER_THRESHOLD 4.5
#define USUAL_MATCHES 10

extern const unsigned char starter_terms[]; /* conf/starter.tsv */

static struct model *compile_starter(struct error *error)
{
    struct term_list list = {STARTER_NAME, bytes_of((const char *)starter_terms),
                             STARTER_THRESHOLD};
    struct container container;
    return term_list_compile(&list, &container, error) ? model_open(container, error) : NULL;
}

bool classifier_find_label(const struct classifier *classifier, struct bytes name, int *label,
                           struct error *error)
{
    const struct model *model = classifier->model;
    if ((*label = model_find_label(model, name)) != NO_LABEL)
        return true;
    struct buffer known = {0};
    for (size_t i = 0; i < model->label_count; i++)
        buffer_print(&known, "%s%s", i ? ", " : "", model->labels[i]);
    error_set(error, "the model \"%s\" has no label \"%.*s\"; it has %s", classifier->name,
              BYTES_SHOWN(name), buffer_text(&known));
    buffer_free(&known);
    return false;
}

static bool check_settings(struct classifier *classifier, const char *target, struct error *error)
{
    bool has_threshold = !isnan(classifier->threshold);
    if (target && !classifier_find_label(classifier, bytes_of(target), &classifier->target, error))
        return false;
    if (model_is_relatedness(classifier->model))
        return fail(
            error,
            "a relatedness table is no model; gramsift index --method gtm makes one with it");
    if (classifier->matches && !classifier->model->index)
        return fail(error, "only an index has matches");
    if (classifier->model->votes && (target || has_threshold))
        return fail(error, "an index that votes has no target or threshold");
    classifier->matches = classifier->matches ? classifier->matches : USUAL_MATCHES;
    if (!model_is_trained(classifier->model)) {
        if (!has_threshold)
            classifier->threshold = classifier->model->threshold;
        return classifier->min_probability == 0 ||
               fail(error,
                    "only a trained model has a probability; use threshold, not min_probability");
    }
    if (!has_threshold)
        classifier->threshold = 0.5;
    if (has_threshold && !target)
        return fail(error, "a trained model's threshold needs target=LABEL");
    return (classifier->threshold >= 0 && classifier->threshold <= 1) ||
           fail(error, "threshold is %g; expected a probability from 0 to 1",
                classifier->threshold);
}

/* A file may have '=' in its name, so what exists is a path. */
static void split_name(struct classifier *classifier, const char *named_path)
{
    const char *equals = strchr(named_path, '=');
    if (equals && equals > named_path && access(named_path, F_OK) != 0) {
        classifier->name = memory_print("%.*s", (int)(equals - named_path), named_path);
        classifier->path = memory_print("%s", equals + 1);
        return;
    }
    const char *slash = strrchr(named_path, '/'), *file = slash ? slash + 1 : named_path;
    const char *dot = strrchr(file, '.');
    classifier->name =
        memory_print("%.*s", (int)(dot && dot > file ? (size_t)(dot - file) : strlen(file)), file);
    classifier->path = memory_print("%s", named_path);
}

static bool read_protocols(struct classifier *classifier, const char *list, struct error *error)
{
    classifier->apps = list ? 0 : ~0U;
    for (struct bytes rest = bytes_of(list ? list : ""); rest.size;) {
        struct bytes name = bytes_trim(bytes_cut(&rest, ','));
        unsigned named =
            bytes_are_caseless(name, "mail") ? 1U << APP_SMTP | 1U << APP_POP3 | 1U << APP_IMAP : 0;
        for (enum app app = 0; app < APP_COUNT; app++)
            named |= (unsigned)bytes_are_caseless(name, app_name(app)) << app;
        if (!named)
            return fail(error,
                        "there is no protocol \"%.*s\"; expected smtp, pop3, imap, mail, http, "
                        "trec or direct",
                        BYTES_SHOWN(name));
        classifier->apps |= named;
    }
    return true;
}

/* NAME:LABEL, or several labels with commas. */
static bool read_gate(const struct model_set *set, struct classifier *classifier, const char *gate,
                      struct error *error)
{
    struct bytes labels = bytes_of(gate), name = bytes_cut(&labels, ':');
    while (set->classifiers + ++classifier->gate < classifier &&
           !bytes_are(name, set->classifiers[classifier->gate].name))
        continue;
    if (set->classifiers + classifier->gate == classifier || labels.size == 0)
        return fail(error, "gate is \"%s\"; expected NAME:LABEL, with the name of an earlier model",
                    gate);
    for (int label; labels.size; classifier->gate_labels[label] = true)
        if (!classifier_find_label(&set->classifiers[classifier->gate], bytes_cut(&labels, ','),
                                   &label, error))
            return false;
    return true;
}

static bool load_classifier(const struct model_set *set, struct classifier *classifier, char *spec,
                            struct budget *budget, struct error *error)
{
    const char *target = NULL, *protocols = NULL, *gate = NULL;
    const struct option_row keys[] = {
        {"target", OPTION_TEXT, &target, "a label"},
        {"threshold", OPTION_NUMBER, &classifier->threshold, .least = -1e18, .most = 1e18},
        {"min_probability", OPTION_NUMBER, &classifier->min_probability, .most = 1},
        {"protocols", OPTION_TEXT, &protocols, "a list such as smtp,http"},
        {"gate", OPTION_TEXT, &gate, "NAME:LABEL"},
        {"matches", OPTION_COUNT, &classifier->matches, .least = 1, .most = MAX_MATCHES},
        {0},
    };
    classifier->target = NO_LABEL;
    classifier->gate = -1;
    classifier->threshold = NAN;
    if (!option_assign_suffixes(keys, spec, error) ||
        !read_protocols(classifier, protocols, error) ||
        (gate && !read_gate(set, classifier, gate, error)))
        return fail_within(error, "%s", spec);
    split_name(classifier, spec);
    if (!utf8_is_valid(bytes_of(classifier->name)))
        return fail(error, "the model name \"%s\" is not UTF-8; give one as NAME=FILE",
                    classifier->name);
    if (strcmp(classifier->path, STARTER_NAME) == 0 && access(STARTER_NAME, F_OK) != 0) {
        free(classifier->path);
        classifier->path = NULL;
    }
    classifier->model = classifier->path ? model_load_within(classifier->path, budget, error)
                                         : compile_starter(error);
    return classifier->model &&
           (check_settings(classifier, target, error) || fail_within(error, "%s", spec));
}

static bool add_classifier(struct model_set *set, const char *spec, struct budget *budget,
                           struct error *error)
{
    struct classifier *classifier = &set->classifiers[set->count++];
    char *copy = memory_print("%s", spec);
    bool loaded = load_classifier(set, classifier, copy, budget, error);
    free(copy);
    if (!loaded)
        return false;
    if (model_set_find(set, bytes_of(classifier->name)) != (int)set->count - 1)
        return fail(error, "two models are named \"%s\"; name them apart with NAME=FILE",
                    classifier->name);
    const struct model *model = classifier->model;
    set->has_baudot |= model->table.shape.baudot_words > 0;
    json_write_string(&classifier->quoted_name, bytes_of(classifier->name));
    for (size_t i = 0; i < model->label_count; i++)
        json_write_string(&classifier->quoted_labels[i], bytes_of(model->labels[i]));
    return true;
}

/* Gives a table to the model at `first`, and to those after it that can share one. */
static void add_table(struct model_set *set, size_t first)
{
    struct classifier *lead = &set->classifiers[first], *group[MAX_MODELS] = {lead};
    const struct model *models[MAX_MODELS] = {lead->model};
    size_t count = 1;
    for (size_t i = first + 1; i < set->count; i++) {
        group[count] = &set->classifiers[i];
        models[count] = group[count]->model;
        if (!group[count]->totals_offset && !lead->model->index && !models[count]->index &&
            fusion_is_worthwhile(models, count + 1))
            count++;
    }
    struct fusion *fusion = &set->fusions[set->table_count];
    bool fused = count > 1 && fusion_build(fusion, models, count);
    lead->totals_offset = set->totals_length;
    /* A term list has no column for its number of terms, and never reads the cell before its sum.
     */
    for (size_t i = 0, offset = set->totals_length; fused && i < count;
         offset += fusion_columns(models[i++]))
        group[i]->totals_offset = offset + !model_is_term_list(models[i]);
    set->tables[set->table_count] = fused ? fusion->table : lead->model->table;
    set->totals_length += table_totals(&set->tables[set->table_count++].shape);
}

struct model_set *model_set_load(const struct text_list *specs, struct error *error)
{
    return model_set_load_within(specs, SIZE_MAX, 0, error);
}

struct model_set *model_set_load_within(const struct text_list *specs, size_t spare_bytes,
                                        size_t threads, struct error *error)
{
    struct budget budget = {spare_bytes};
    if (!budget_reserve(&budget, threads * 2 * MIB, error))
        return NULL;
    size_t count = GREATER(specs->count, 1);
    if (count > MAX_MODELS) {
        error_set(error, "there are %zu models; expected at most %d", count, MAX_MODELS);
        return NULL;
    }
    struct model_set *set = memory_new(1, sizeof *set + count * sizeof *set->classifiers);
    set->references = 1;
    set->totals_length = 1;
    for (size_t i = 0; i < count; i++) {
        if (!add_classifier(set, specs->count ? specs->items[i] : STARTER_NAME, &budget, error)) {
            model_set_release(set);
            return NULL;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!set->classifiers[i].totals_offset)
            add_table(set, i);
    return set;
}

struct model_set *model_set_hold(struct model_set *set)
{
    if (set)
        atomic_fetch_add(&set->references, 1);
    return set;
}

void model_set_release(struct model_set *set)
{
    if (!set || atomic_fetch_sub(&set->references, 1) > 1)
        return;
    for (size_t i = 0; i < set->count; i++) {
        struct classifier *classifier = &set->classifiers[i];
        fusion_free(&set->fusions[i]);
        model_free(classifier->model);
        free(classifier->name);
        free(classifier->path);
        buffer_free(&classifier->quoted_name);
        for (size_t label = 0; label < MAX_LABELS; label++)
            buffer_free(&classifier->quoted_labels[label]);
    }
    free(set);
}

int model_set_find(const struct model_set *set, struct bytes name)
{
    for (size_t i = 0; i < set->count; i++)
        if (bytes_are(name, set->classifiers[i].name))
            return (int)i;
    return -1;
}

static json_t *protocol_names(unsigned apps)
{
    json_t *names = json_array();
    for (enum app app = 0; app < APP_COUNT; app++)
        if (apps >> app & 1)
            json_array_append_new(names, json_string(app_name(app)));
    return names;
}

json_t *classifier_describe(const struct classifier *classifier)
{
    json_t *entry = memory_check(
        json_pack("{s:s,s:o?}", "name", classifier->name, "path", json_string(classifier->path)));
    json_object_update_new(entry, model_describe(classifier->model));
    if (classifier->target != NO_LABEL)
        json_object_set_new(entry, "target",
                            json_string(classifier->model->labels[classifier->target]));
    if (classifier->target != NO_LABEL ||
        (!model_is_trained(classifier->model) && !classifier->model->votes))
        json_object_set_new(entry, "threshold", json_real(classifier->threshold));
    if (classifier->min_probability > 0)
        json_object_set_new(entry, "min_probability", json_real(classifier->min_probability));
    if (~classifier->apps)
        json_object_set_new(entry, "protocols", protocol_names(classifier->apps));
    return entry;
}
