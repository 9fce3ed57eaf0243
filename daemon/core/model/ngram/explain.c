#include "core/model/ngram/explain.h"

#include "core/base/key_map.h"
#include "core/model/explanation.h"
#include "kernels/cpu/scorer.h"

struct contribution {
    uint32_t slot, count;
    int64_t units;
    struct bytes spelling;
};

/* Nothing here grows with the model, because any client may ask for an explanation, long after the
 * model was found to fit in memory. */
struct explainer {
    const struct dictionary *dictionary;
    const struct cpu_kernel *kernel;
    struct scorer *scorer; /* made when it is first needed */
    int64_t *totals;
    struct key_map slots; /* each one's place among the contributions */
    struct buffer contributions;
};

size_t explainer_bytes(const struct model *model)
{
    (void)model;
    return sizeof(struct explainer);
}

void *explainer_new(const struct model *model, const struct cpu_kernel *kernel,
                    struct accelerator *accelerator)
{
    struct explainer *explainer = memory_new(1, sizeof *explainer);
    (void)accelerator;
    *explainer = (struct explainer){model->dictionary, kernel};
    return explainer;
}

void explainer_free(void *state)
{
    struct explainer *explainer = state;
    scorer_destroy(explainer->scorer);
    free(explainer->totals);
    key_map_free(&explainer->slots);
    buffer_free(&explainer->contributions);
    free(explainer);
}

static void note_slots(void *context, size_t table, const uint32_t *slots, size_t count)
{
    struct explainer *explainer = context;
    struct buffer *list = &explainer->contributions;
    (void)table;
    for (size_t i = 0; i < count; i++) {
        size_t place = key_map_add(&explainer->slots, slots[i]);
        if (place == BUFFER_COUNT(list, struct contribution))
            buffer_add(list, &(struct contribution){slots[i]}, sizeof(struct contribution));
        BUFFER_ITEMS(list, struct contribution)[place].count++;
    }
}

static bool try_count(struct explainer *explainer, struct bytes text, enum text_syntax syntax,
                      const struct hit_listener *listener)
{
    key_map_clear(&explainer->slots);
    explainer->contributions.size = 0;
    return scorer_run(explainer->scorer, text.at, text.size, syntax, explainer->totals, listener);
}

static void count_terms(struct explainer *explainer, const struct model_input *input)
{
    const struct hit_listener listener = {note_slots, explainer};
    struct bytes text = input->document->text;
    enum text_syntax syntax = input->document->syntax;
    if (!explainer->scorer) {
        struct term_table table = explainer->dictionary->table;
        table.shape.once = false; /* which would take a byte for each slot */
        explainer->scorer = memory_check(scorer_create(explainer->kernel, &table, 1));
        explainer->totals = memory_new(totals_length(&table, 1), sizeof(int64_t));
    }
    if (!try_count(explainer, text, syntax, &listener))
        try_count(explainer, normalise(input->normaliser, text, syntax), SYNTAX_NORMALISED,
                  &listener);
    text = document_unstripped(input->document, &syntax);
    scorer_add_baudot(explainer->scorer, text.at, text.size, syntax, explainer->totals, &listener);
}

static int weightiest_first(const void *left, const void *right)
{
    const struct contribution *a = left, *b = right;
    if (llabs(a->units) != llabs(b->units))
        return llabs(a->units) > llabs(b->units) ? -1 : 1;
    int order = memcmp(a->spelling.at, b->spelling.at, LESSER(a->spelling.size, b->spelling.size));
    return order ? order
                 : (a->spelling.size > b->spelling.size) - (a->spelling.size < b->spelling.size);
}

static void rank(const struct dictionary *dictionary, const struct weighting *weighting,
                 struct contribution *terms, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct contribution *term = &terms[i];
        term->count = dictionary->table.shape.once ? 1 : term->count;
        term->units = table_weight(&dictionary->table, term->slot, weighting->column) *
                      weighting->sign * term->count;
        term->spelling = dictionary_spelling(dictionary, term->slot);
    }
    if (count)
        qsort(terms, count, sizeof *terms, weightiest_first);
}

static void write_weight(const struct dictionary *dictionary, const struct weighting *weighting,
                         int64_t units, struct buffer *out)
{
    if (dictionary->table.shape.exact)
        json_write_decimal(out, units, weighting->decimals);
    else
        json_write_real(out, (double)units * weighting->unit);
}

void explainer_write(void *state, const struct model_input *input,
                     const struct weighting *weighting, size_t wanted, struct buffer *out)
{
    struct explainer *explainer = state;
    const struct dictionary *dictionary = explainer->dictionary;
    count_terms(explainer, input);
    struct contribution *terms = BUFFER_ITEMS(&explainer->contributions, struct contribution);
    size_t count = BUFFER_COUNT(&explainer->contributions, struct contribution);
    int64_t others = 0;
    rank(dictionary, weighting, terms, count);
    explanation_open(out);
    for (size_t i = 0; i < LESSER(wanted, count); i++) {
        explanation_open_term(out, i, terms[i].spelling, terms[i].count);
        write_weight(dictionary, weighting, terms[i].units, out);
        buffer_add_byte(out, '}');
    }
    for (size_t i = wanted; i < count; i++)
        others += terms[i].units;
    explanation_open_others(out);
    write_weight(dictionary, weighting, others, out);
    explanation_close(out, weighting->bias);
}
