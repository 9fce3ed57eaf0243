#include "core/model/index/tree.h"

#include <math.h>

#include "kernels/term.h"

/* Some consecutive rows of the expander. */
struct span_of_rows {
    size_t first, count;
};

static struct tree_row *rows_of(const struct expander *expander)
{
    return BUFFER_ITEMS(&expander->rows, struct tree_row);
}

/* The name is what `names` has from `start` on. */
static struct tree_row named_row(const struct expander *expander, size_t start, double coefficient)
{
    uint64_t first = 0xcbf29ce484222325, second = 1315423911;
    for (size_t i = start; i < expander->names.size; i++) {
        first = (first ^ expander->names.data[i]) * 0x100000001b3;
        second ^= (second << 5) + expander->names.data[i] + (second >> 2);
    }
    return (struct tree_row){start, expander->names.size - start, first, second, coefficient};
}

static bool comes_before(const uint8_t *names, const struct tree_row *a, const struct tree_row *b)
{
    int order = memcmp(names + a->name, names + b->name, LESSER(a->size, b->size));
    return order ? order < 0 : a->size < b->size;
}

static struct tree_row combine(struct expander *expander, struct tree_row *picks, size_t count,
                               double structure)
{
    struct buffer *names = &expander->names;
    size_t start = names->size, size = count + 1;
    double coefficient = 1;
    if (count == 1)
        return picks[0];
    for (size_t i = 0; i < count; i++) {
        struct tree_row pick = picks[i];
        size_t place = i;
        for (; place > 0 && comes_before(names->data, &pick, &picks[place - 1]); place--)
            picks[place] = picks[place - 1];
        picks[place] = pick;
        size += pick.size;
        coefficient *= i ? structure * pick.coefficient : pick.coefficient;
    }
    uint8_t *to = buffer_room(names, size);
    for (size_t i = 0; i < count; i++) {
        *to++ = i ? ' ' : '(';
        to = mempcpy(to, names->data + picks[i].name, picks[i].size);
    }
    *to = ')';
    names->size += size;
    return named_row(expander, start, coefficient);
}

/* Counts through the ways to pick one row or none from each table. False after the last. */
static bool next_choice(size_t *choices, const struct span_of_rows *tables, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (choices[i]++ < tables[i].count)
            return true;
        choices[i] = 0;
    }
    return false;
}

static void scale(struct expander *expander, struct span_of_rows table, double length)
{
    struct tree_row *rows = rows_of(expander) + table.first;
    double square = 0;
    for (size_t i = 0; i < table.count; i++)
        square += rows[i].coefficient * rows[i].coefficient;
    for (size_t i = 0; i < table.count; i++)
        rows[i].coefficient *= length / sqrt(square);
}

/* The table has unit length times `share`. */
static struct span_of_rows expand(struct expander *expander, const struct node *node, double share,
                                  double structure)
{
    struct span_of_rows tables[MAX_LEAVES];
    size_t count = 0, choices[MAX_LEAVES] = {0};
    double heaviest = 0;
    for (const struct node *child = node->children; child; child = child->next)
        heaviest = fmax(heaviest, child->weight);
    for (const struct node *child = node->children; child; child = child->next)
        tables[count++] = expand(expander, child, child->weight / heaviest, structure);

    struct span_of_rows own = {BUFFER_COUNT(&expander->rows, struct tree_row), count == 0};
    if (count == 0) {
        buffer_add(&expander->names, node->term, node->term_size);
        struct tree_row leaf = named_row(expander, expander->names.size - node->term_size, share);
        buffer_add(&expander->rows, &leaf, sizeof leaf);
        return own;
    }
    key_map_clear(&expander->seen);
    while (next_choice(choices, tables, count)) {
        struct tree_row picks[MAX_LEAVES];
        size_t picked = 0;
        for (size_t i = 0; i < count; i++)
            if (choices[i])
                picks[picked++] = rows_of(expander)[tables[i].first + choices[i] - 1];
        struct tree_row row = combine(expander, picks, picked, structure);
        size_t number = key_map_add(&expander->seen, KEY_SPREAD(row.hash));
        if (number < own.count)
            rows_of(expander)[own.first + number].coefficient += row.coefficient;
        else
            buffer_add(&expander->rows, &row, sizeof row);
        own.count = expander->seen.count;
    }
    scale(expander, own, share);
    return own;
}

const struct tree_row *tree_expand(struct expander *expander, const struct node *root,
                                   double structure, size_t *count)
{
    expander->names.size = expander->rows.size = 0;
    struct span_of_rows table = expand(expander, root, 1, structure);
    *count = table.count;
    return rows_of(expander) + table.first;
}

void expander_free(struct expander *expander)
{
    buffer_free(&expander->names);
    buffer_free(&expander->rows);
    key_map_free(&expander->seen);
}
