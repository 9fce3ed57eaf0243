#include "core/model/fusion.h"

#include "core/base/key_map.h"
#include "core/model/build.h"
#include "core/model/placement.h"

#define MOST_ROW_BYTES 128
#define MOST_SLOTS 2000000 /* beyond this, fusing would slow start-up by seconds */
#define PREFETCH_DISTANCE 16

/* A term of one of the models. */
struct member {
    uint64_t key;
    uint32_t slot;   /* in its model */
    uint32_t number; /* among all the models' terms */
};

static struct table_shape joint_shape(const struct model *const *models, size_t count)
{
    struct table_shape shape = {.exact = models[0]->table.shape.exact,
                                .once = models[0]->table.shape.once};
    for (size_t i = 0; i < count; i++) {
        shape.columns += fusion_columns(models[i]);
        shape.lengths |= models[i]->table.shape.lengths;
    }
    shape.row_bytes = row_bytes_for(shape.exact, shape.columns);
    return shape;
}

bool fusion_is_worthwhile(const struct model *const *models, size_t count)
{
    struct table_shape joint = joint_shape(models, count);
    size_t slots = 0;
    for (size_t i = 0; i < count; i++) {
        const struct table_shape *shape = &models[i]->table.shape;
        if (shape->exact != joint.exact || shape->once != joint.once || shape->baudot_words)
            return false;
        slots += shape->slots;
    }
    return joint.row_bytes <= MOST_ROW_BYTES && slots <= MOST_SLOTS &&
           joint.lengths >> WIDE_TERM_MAX_TOKENS == 0;
}

/* A trained row holds only part of its key, so keys come from the spellings. */
static bool list_members(const struct model *model, struct key_map *known, struct buffer *list)
{
    const struct term_table *table = &model->table;
    struct member *members = (void *)buffer_room(list, table->shape.slots * sizeof *members);
    size_t count = 0;
    for (uint32_t slot = 0, tokens, found; slot < table->shape.slots; slot++) {
        uint64_t key = term_key(model_spelling(model, slot), table->shape.exact, &tokens);
        if (tokens == 0)
            continue;
        if (!table_find(table, key, true, &found) || found != slot)
            return false;
        members[count++] = (struct member){key, slot};
    }
    for (size_t i = 0; i < count; i++) {
        key_map_prefetch(known, members[LESSER(i + PREFETCH_DISTANCE, count - 1)].key);
        members[i].number = key_map_add(known, members[i].key);
    }
    list->size = count * sizeof *members;
    return true;
}

static void copy_weights(const struct model *model, struct bytes list, const uint32_t *slots,
                         uint32_t column, const struct table_shape *shape, uint8_t *rows)
{
    const size_t key_size = row_key_bytes(shape), weight_size = row_weight_bytes(shape);
    const struct member *members = (const struct member *)list.at;
    for (size_t i = 0, count = list.size / sizeof *members; i < count; i++) {
        __builtin_prefetch(rows +
                           (size_t)slots[members[LESSER(i + PREFETCH_DISTANCE, count - 1)].number] *
                               shape->row_bytes);
        uint8_t *row = rows + (size_t)slots[members[i].number] * shape->row_bytes;
        uint8_t *cell = row + key_size + column * weight_size;
        memcpy(row, &members[i].key, key_size);
        if (!shape->exact)
            cell = mempcpy(cell, &(int16_t){1}, weight_size);
        memcpy(cell, table_row(&model->table, members[i].slot) + key_size,
               model->table.shape.columns * weight_size);
    }
}

static bool lay_out(struct fusion *fusion, const struct model *const *models, size_t count,
                    const struct key_map *known, const struct buffer *lists)
{
    struct table_shape shape = joint_shape(models, count);
    struct placement placement;
    struct error unused;
    uint64_t *keys = memory_new(known->count, sizeof *keys);
    key_map_list(known, keys);
    bool placed = placement_find(&placement, &shape, keys, known->count, &unused);
    free(keys);
    if (!placed)
        return false;
    size_t rows_size = (size_t)shape.slots * shape.row_bytes,
           buckets_size = placement.bucket_count * sizeof(uint32_t);
    fusion->size = rows_size + buckets_size + KERNEL_PADDING;
    uint8_t *rows = fusion->memory = pages_new(fusion->size);
    fusion->table =
        (struct term_table){shape, memcpy(rows + rows_size, placement.buckets, buckets_size), rows};
    for (uint32_t i = 0, column = 0; i < count; column += fusion_columns(models[i++]))
        copy_weights(models[i], buffer_bytes(&lists[i]), placement.slots, column, &shape, rows);
    placement_free(&placement);
    return true;
}

bool fusion_build(struct fusion *fusion, const struct model *const *models, size_t count)
{
    struct key_map known = {0};
    struct buffer *lists = memory_new(count, sizeof *lists);
    bool built = true;
    for (size_t i = 0; i < count && built; i++)
        built = list_members(models[i], &known, &lists[i]);
    built = built && lay_out(fusion, models, count, &known, lists);
    for (size_t i = 0; i < count; i++)
        buffer_free(&lists[i]);
    free(lists);
    key_map_free(&known);
    return built;
}

void fusion_free(struct fusion *fusion)
{
    pages_free(fusion->memory, fusion->size);
}
