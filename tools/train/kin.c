/* A row joins the family of the earlier row with which it shares most rare terms, if those are
 * many. */
#include "tools/train/kin.h"

#include "tools/train/fit.h"

#define RARE_DOCUMENTS 10
#define LEAST_SHARED 8
#define LARGEST_FAMILY_SHARE 20 /* of its label's rows: one in so many */

struct kinship {
    const struct rows *rows;
    float *documents;   /* with each term */
    uint32_t *last_row; /* with each term, plus one */
    uint32_t *shared;   /* with each earlier row; all 0 between rows */
};

/* The row itself if it has no relative. */
static uint32_t find_relative(struct kinship *kinship, uint32_t index)
{
    const struct row *rows = kinship->rows->rows;
    const uint32_t *terms = kinship->rows->terms + rows[index].start;
    uint32_t relative = index, most = LEAST_SHARED - 1;
    for (size_t at = 0; at < rows[index].size; at++) {
        uint32_t other = kinship->last_row[terms[at]] - 1;
        if (other == UINT32_MAX || rows[other].label != rows[index].label ||
            ++kinship->shared[other] <= most)
            continue;
        relative = other;
        most = kinship->shared[other];
    }
    for (size_t at = 0; at < rows[index].size; at++) {
        uint32_t *last = &kinship->last_row[terms[at]];
        if (*last)
            kinship->shared[*last - 1] = 0;
        if (kinship->documents[terms[at]] <= RARE_DOCUMENTS)
            *last = index + 1;
    }
    return relative;
}

struct subset order_by_kin(const struct rows *rows)
{
    struct subset order = subset_of_all(rows->count);
    struct kinship kinship = {rows, count_documents(rows, order),
                              memory_new(rows->term_count, sizeof(uint32_t)),
                              memory_new(rows->count, sizeof(uint32_t))};
    uint32_t *founders = memory_new(rows->count, sizeof *founders),
             *sizes = memory_new(rows->count, sizeof *sizes);
    size_t label_rows[MAX_TRAINED_LABELS] = {0};
    for (size_t i = 0; i < rows->count; i++)
        label_rows[rows->rows[i].label]++;
    for (uint32_t i = 0; i < rows->count; i++) {
        founders[i] = i;
        uint32_t founder = founders[find_relative(&kinship, i)];
        if (sizes[founder] <= label_rows[rows->rows[i].label] / LARGEST_FAMILY_SHARE)
            founders[i] = founder;
        sizes[founders[i]]++;
    }
    /* Families are founded early, so their own order would put all the large ones first. */
    struct subset families = subset_of_all(rows->count);
    subset_shuffle(families, &(uint64_t){3});
    for (uint32_t i = 0, end = 0; i < rows->count; i++)
        sizes[families.indexes[i]] = end += sizes[families.indexes[i]];
    for (uint32_t i = 0; i < rows->count; i++)
        order.indexes[--sizes[founders[i]]] = i;
    free(families.indexes);
    free(founders);
    free(sizes);
    free(kinship.documents);
    free(kinship.last_row);
    free(kinship.shared);
    return order;
}
