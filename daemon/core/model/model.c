/* A checksum shows only that a file is as it was written, so all that could lead a kernel astray is
 * checked here too. */
#include "core/model/model.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/model/index/method.h"

uint32_t row_bytes_for(bool exact, uint32_t columns)
{
    uint32_t needed = exact ? 8 + 8 * columns : TRAINED_KEY_BYTES + 2 * columns, bytes = 8;
    while (bytes < needed)
        bytes += LESSER(bytes, 64);
    return bytes;
}

static bool read_labels(struct model *model, json_t *labels, struct error *error)
{
    model->label_count = json_array_size(labels);
    if (model->label_count < 2 || model->label_count > MAX_LABELS)
        return fail(error, "it has %zu labels", model->label_count);
    for (size_t i = 0; i < model->label_count; i++)
        if (!(model->labels[i] = json_string_value(json_array_get(labels, i))))
            return fail(error, "a label is no string");
    return true;
}

static bool unpacked(int status, const json_error_t *problem, struct error *error)
{
    return status == 0 || fail(error, "its facts are wrong: %s", problem->text);
}

static bool read_term_list_facts(struct model *model, struct error *error)
{
    json_error_t problem;
    if (!unpacked(json_unpack_ex(model->facts, &problem, 0, "{s:i,s:F}", "decimals",
                                 &model->decimals, "threshold", &model->threshold),
                  &problem, error))
        return false;
    if (model->label_count != 2 || model->decimals < 0 || model->decimals > MAX_DECIMALS)
        return fail(error, "its facts are not a term list's");
    for (uint32_t slot = 0; slot < model->table.shape.slots; slot++) {
        int64_t weight = table_weight(&model->table, slot, 0);
        if (weight > MAX_EXACT_WEIGHT || weight < -MAX_EXACT_WEIGHT)
            return fail(error, "a weight is out of range");
    }
    return true;
}

static bool read_trained_facts(struct model *model, struct error *error)
{
    const double limit = 1e9;
    json_error_t problem;
    json_t *biases;
    if (!unpacked(json_unpack_ex(model->facts, &problem, 0, "{s:o,s:F,s:F,s:F,s:i}", "biases",
                                 &biases, "unit", &model->unit, "length_power",
                                 &model->length_power, "temperature", &model->curve.temperature,
                                 "tail", &model->curve.tail),
                  &problem, error))
        return false;
    bool sane = json_array_size(biases) == model->label_count && fabs(model->unit) < limit &&
                model->curve.temperature > 1 / limit && model->curve.temperature < limit &&
                model->curve.tail >= 1 && model->curve.tail <= LONGEST_TAIL &&
                (model->length_power == 0 || model->length_power == 0.5);
    for (size_t i = 0; i < model->label_count; i++) {
        model->biases[i] = json_number_value(json_array_get(biases, i));
        sane &= fabs(model->biases[i]) < limit;
    }
    return sane || fail(error, "its facts are not a trained model's");
}

static bool read_table(struct model *model, int lengths, bool once, struct error *error)
{
    const struct container *container = &model->container;
    struct table_shape *shape = &model->table.shape;
    size_t buckets = container_section_size(container, SECTION_BUCKETS) / sizeof(uint32_t);
    size_t rows_size = container_section_size(container, SECTION_ROWS);
    shape->exact = container->header->kind == KIND_TERM_LIST;
    shape->once = once;
    shape->lengths = (uint32_t)lengths;
    uint32_t most_tokens = shape->exact && container->header->alphabet == ALPHABET_UNICODE
                               ? TERM_MAX_TOKENS
                               : MAX_TRAINED_TOKENS;
    shape->columns = columns_for_labels(model->label_count);
    shape->row_bytes = row_bytes_for(shape->exact, shape->columns);
    shape->slots = (uint32_t)(rows_size / shape->row_bytes);
    if (buckets < 2 || buckets > GIB || (buckets & (buckets - 1)) || shape->slots == 0 ||
        rows_size > MAX_ROWS_BYTES || shape->lengths >> most_tokens ||
        container_section_size(container, SECTION_SPELLING_STARTS) !=
            (shape->slots + (size_t)1) * sizeof(uint32_t))
        return fail(error, "its table has an impossible shape");
    if (container->header->alphabet == ALPHABET_BAUDOT) {
        shape->baudot_words = table_max_tokens(shape);
        shape->lengths = 1;
    }
    shape->bucket_shift = 32 - (uint32_t)__builtin_ctzll(buckets);
    model->table.buckets = container_section(container, SECTION_BUCKETS);
    model->table.rows = container_section(container, SECTION_ROWS);
    return true;
}

static bool read_contents(struct model *model, struct error *error)
{
    json_error_t problem;
    json_t *labels;
    const char *count;
    int lengths;
    model->facts =
        json_loadb(container_section(&model->container, SECTION_FACTS),
                   container_section_size(&model->container, SECTION_FACTS), 0, &problem);
    if (!unpacked(!model->facts ||
                      json_unpack_ex(model->facts, &problem, 0, "{s:o,s:s,s:i}", "labels", &labels,
                                     "count", &count, "lengths", &lengths),
                  &problem, error))
        return false;
    return read_labels(model, labels, error) &&
           read_table(model, lengths, strcmp(count, "once") == 0, error) &&
           (model_is_term_list(model) ? read_term_list_facts : read_trained_facts)(model, error);
}

static bool read_index(struct model *model, struct error *error)
{
    static const uint64_t nothing[KERNEL_PADDING];
    json_t *facts = model->facts =
        json_loadb(container_section(&model->container, SECTION_FACTS),
                   container_section_size(&model->container, SECTION_FACTS), 0, NULL);
    model->table = (struct term_table){.shape = {.exact = true,
                                                 .lengths = 1,
                                                 .columns = 1,
                                                 .slots = 1,
                                                 .row_bytes = row_bytes_for(true, 1),
                                                 .bucket_shift = 31},
                                       .buckets = (const void *)nothing,
                                       .rows = (const void *)nothing};
    if (!(model->index = index_open(&model->container, facts, error)))
        return false;
    if (model_is_relatedness(model))
        return model->index->recipe.method == &gtm_method ||
               fail(error, "it is corrupt: it has no relations");
    model->votes = json_is_true(json_object_get(facts, "vote"));
    model->threshold = json_number_value(json_object_get(facts, "threshold"));
    return (read_labels(model, json_object_get(facts, "labels"), error) &&
            (model->index->labels_count == (model->votes ? model->index->count : 0) ||
             fail(error, "its references' labels are missing"))) ||
           fail_within(error, "it is corrupt");
}

struct model *model_open(struct container container, struct error *error)
{
    struct model *model = memory_new(1, sizeof *model);
    const struct container_header *header = container.header;
    model->container = container;
    if (header->kind < KIND_TERM_LIST || header->kind > KIND_RELATEDNESS ||
        (header->alphabet != ALPHABET_UNICODE &&
         (header->alphabet != ALPHABET_BAUDOT || header->kind >= KIND_INDEX)))
        error_set(error,
                  "its kind (%u) or alphabet (%u) is newer than this program; upgrade gramsift",
                  header->kind, header->alphabet);
    else if (header->kind >= KIND_INDEX
                 ? read_index(model, error)
                 : read_contents(model, error) || fail_within(error, "it is corrupt"))
        return model;
    model_free(model);
    return NULL;
}

struct model *model_load(const char *path, struct error *error)
{
    return model_load_within(path, BUDGET_UNLIMITED, error);
}

struct model *model_load_within(const char *path, struct budget *budget, struct error *error)
{
    struct container container;
    if (!container_read(&container, path, budget, error))
        return NULL;
    struct model *model = model_open(container, error);
    if (!model)
        error_add_context(error, "cannot load %s", path);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    index_free(model->index);
    json_decref(model->facts);
    container_free(&model->container);
    free(model);
}

struct bytes model_spelling(const struct model *model, uint32_t slot)
{
    const uint32_t *starts = container_section(&model->container, SECTION_SPELLING_STARTS);
    struct bytes all = {container_section(&model->container, SECTION_SPELLINGS),
                        container_section_size(&model->container, SECTION_SPELLINGS)};
    return bytes_after(bytes_first(all, starts[slot + 1]), starts[slot]);
}

int model_find_label(const struct model *model, struct bytes label)
{
    for (size_t i = 0; i < model->label_count; i++)
        if (bytes_are(label, model->labels[i]))
            return (int)i;
    return -1;
}

struct checksum_text model_checksum(const struct model *model)
{
    struct checksum_text checksum;
    snprintf(checksum.text, sizeof checksum.text, "%016" PRIx64, model->container.header->checksum);
    return checksum;
}

json_t *model_describe(const struct model *model)
{
    static const char *const kinds[] = {"term_list", "trained", "index", "relatedness"};
    json_t *description = memory_check(json_pack(
        "{s:s,s:i,s:s,s:s,s:I}", "kind", kinds[model->container.header->kind - KIND_TERM_LIST],
        "format_version", (int)model->container.header->version, "alphabet",
        model->table.shape.baudot_words ? "baudot" : "unicode", "checksum",
        model_checksum(model).text, "bytes", (json_int_t)model->container.size));
    json_object_update_missing(description, model->facts);
    json_object_del(description, "stop_words");
    return description;
}
