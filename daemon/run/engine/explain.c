#include "run/engine/explain.h"

static void hear_slots(void *context, size_t table, const uint32_t *slots, size_t count)
{
    struct term_counts *counts = &((struct explainer *)context)->tables[table];
    for (size_t i = 0; i < count; i++)
        if (counts->by_slot[slots[i]]++ == 0)
            buffer_add(&counts->slots, &slots[i], sizeof *slots);
}

static void set_up(struct explainer *explainer, const struct model_set *models)
{
    struct term_table tables[MAX_MODELS] = {0};
    for (size_t i = 0; i < models->count; i++) {
        tables[i] = models->classifiers[i].model->table;
        explainer->tables[i].by_slot = memory_new(tables[i].shape.slots, sizeof(uint32_t));
    }
    explainer->models = models;
    explainer->scorer = memory_check(scorer_create(cpu_kernel_at(0), tables, models->count));
    explainer->totals = memory_new(totals_length(tables, models->count), sizeof(int64_t));
}

void explainer_count(struct explainer *explainer, const struct model_set *models,
                     const struct document *document, struct bytes normalised)
{
    if (!explainer->models)
        set_up(explainer, models);
    for (size_t table = 0; table < models->count; table++) {
        struct term_counts *counts = &explainer->tables[table];
        const uint32_t *slots = (const uint32_t *)counts->slots.data;
        for (size_t i = 0; i < counts->slots.size / sizeof *slots; i++)
            counts->by_slot[slots[i]] = 0;
        counts->slots.size = 0;
    }
    const struct hit_listener listener = {hear_slots, explainer};
    scorer_run(explainer->scorer, normalised.at, normalised.size, SYNTAX_NORMALISED,
               explainer->totals, &listener);
    scorer_add_baudot(explainer->scorer, document->text.at, document->text.size, document->syntax,
                      explainer->totals, &listener);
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

const struct contribution *explainer_rank(struct explainer *explainer, size_t model_index,
                                          int label, size_t *count)
{
    const struct model *model = explainer->models->classifiers[model_index].model;
    const struct term_counts *counts = &explainer->tables[model_index];
    const uint32_t *slots = (const uint32_t *)counts->slots.data;
    *count = counts->slots.size / sizeof *slots;
    struct contribution *ranked = (void *)buffer_room(&explainer->ranked, *count * sizeof *ranked);
    for (size_t i = 0; i < *count; i++) {
        uint32_t slot = slots[i], times = counts->by_slot[slot];
        ranked[i] =
            (struct contribution){slot, times, times * verdict_term_units(model, slot, label),
                                  model_spelling(model, slot)};
    }
    qsort(ranked, *count, sizeof *ranked, weightiest_first);
    return ranked;
}

void explainer_free(struct explainer *explainer)
{
    for (size_t table = 0; table < MAX_MODELS; table++) {
        free(explainer->tables[table].by_slot);
        buffer_free(&explainer->tables[table].slots);
    }
    scorer_destroy(explainer->scorer);
    free(explainer->totals);
    buffer_free(&explainer->ranked);
    *explainer = (struct explainer){0};
}
