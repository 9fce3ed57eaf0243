#include "core/model/index/method.h"

static void add_start(struct buffer *starts, uint64_t start)
{
    buffer_add(starts, &start, sizeof start);
}

void builder_init(struct builder *builder)
{
    add_start(&builder->arrays[ARRAY_id_starts], 0);
    add_start(&builder->arrays[ARRAY_starts], 0);
}

void builder_free(struct builder *builder)
{
    key_map_free(&builder->lexicon);
    for (size_t i = 0; i < INDEX_ARRAY_COUNT; i++)
        buffer_free(&builder->arrays[i]);
}

void builder_end_row(struct builder *builder, size_t end)
{
    add_start(&builder->arrays[ARRAY_starts], end);
}

void builder_for_each(const struct builder *builder, size_t count, void (*task)(void *, size_t),
                      void *context)
{
    if (builder->for_each)
        builder->for_each(count, builder->threads, task, context);
    else
        for (size_t i = 0; i < count; i++)
            task(context, i);
}

void builder_add(struct builder *builder, struct bytes id, struct bytes features)
{
    struct buffer aligned = {0};
    buffer_add_bytes(&aligned, features);
    buffer_add_bytes(&builder->arrays[ARRAY_ids], id);
    add_start(&builder->arrays[ARRAY_id_starts], builder->arrays[ARRAY_ids].size);
    builder->recipe.method->add(builder, BUFFER_ITEMS(&aligned, struct basis),
                                BUFFER_COUNT(&aligned, struct basis));
    builder->count++;
    buffer_free(&aligned);
}

struct container builder_finish(struct builder *builder, json_t *facts)
{
    key_map_list(&builder->lexicon,
                 BUFFER_FILL(&builder->arrays[ARRAY_keys], uint64_t, builder->lexicon.count));
    key_map_free(&builder->lexicon);
    if (builder->recipe.method->finish)
        builder->recipe.method->finish(builder);
    json_object_set_new(facts, "references", json_integer((json_int_t)builder->count));
    return index_pack(KIND_INDEX, &builder->recipe, facts, builder->arrays);
}
