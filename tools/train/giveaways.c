#include "tools/train/giveaways.h"

#include "core/base/log.h"
#include "tools/train/export.h"
#include "tools/train/fit.h"

#define MOST_TERMS 3
#define MOST_WARNINGS 3
#define LEAST_DOCUMENTS 20 /* with the label, and without it */
#define LEAST_COVERED 0.9  /* of the label's documents, by the terms together */
#define MOST_OTHERS 0.02   /* of a term's documents, and of those without the label */

struct giveaway {
    uint32_t terms[MOST_TERMS];
    size_t count, covered;
};

static bool row_has_term(const struct rows *rows, const struct row *row, uint32_t term)
{
    bool has = false;
    for (size_t at = row->start; at < row->start + row->size; at++)
        has |= rows->terms[at] == term;
    return has;
}

/* Each term is the purest cover of the documents that the earlier ones left. It uses `own` up. */
static struct giveaway find_giveaway(const struct rows *rows, struct subset own,
                                     const float *documents)
{
    struct giveaway found = {0};
    float *with_label = count_documents(rows, own);
    const float others = (float)(rows->count - own.count);
    for (const double enough = LEAST_COVERED * (double)own.count;
         found.count < MOST_TERMS && (double)found.covered < enough; found.count++) {
        float *left = count_documents(rows, own), most = 0;
        size_t kept = 0;
        for (uint32_t term = 0; term < rows->term_count; term++) {
            if (left[term] > most && documents[term] - with_label[term] <=
                                         MOST_OTHERS * LESSER(documents[term], others)) {
                most = left[term];
                found.terms[found.count] = term;
            }
        }
        free(left);
        if (most == 0)
            break;
        for (size_t i = 0; i < own.count; i++)
            if (!row_has_term(rows, &rows->rows[own.indexes[i]], found.terms[found.count]))
                own.indexes[kept++] = own.indexes[i];
        found.covered += own.count - kept;
        own.count = kept;
    }
    free(with_label);
    return found;
}

static void warn(struct giveaway found, const struct vocabulary *vocabulary,
                 const struct corpus *corpus, const struct term_rules *rules, size_t label)
{
    struct speller speller = {rules};
    struct buffer list = {0};
    spell_terms(&speller, vocabulary, (struct subset){found.terms, found.count}, corpus);
    for (size_t i = 0; i < speller.terms.count; i++)
        buffer_print(&list, "%s\"%.*s\"", i ? " or " : "",
                     BYTES_SHOWN(term_set_spelling(&speller.terms, i)));
    log_warning(
        "a few terms give the label \"%s\" away: %.0f%% of its documents have %s, and hardly "
        "any other does. If new documents will lack that, the figures above are too good%s",
        corpus->labels[label].name,
        100.0 * (double)found.covered / (double)corpus->labels[label].documents, buffer_text(&list),
        corpus->has_mail ? "; --ignore-header NAME or --body-only leaves it out" : "");
    buffer_free(&list);
    speller_free(&speller);
}

void warn_of_giveaways(const struct rows *rows, const struct vocabulary *vocabulary,
                       const struct corpus *corpus, const struct term_rules *rules)
{
    struct subset own = subset_of_all(rows->count);
    float *documents = count_documents(rows, own);
    for (size_t label = 0, warned = 0; label < rows->label_count && warned < MOST_WARNINGS;
         label++) {
        own.count = 0;
        for (size_t i = 0; i < rows->count; i++)
            if (row_has_label(rows, &rows->rows[i], label))
                subset_add(&own, i);
        if (LESSER(own.count, rows->count - own.count) < LEAST_DOCUMENTS)
            continue;
        const struct giveaway found = find_giveaway(rows, own, documents);
        if ((double)found.covered < LEAST_COVERED * (double)own.count)
            continue;
        warn(found, vocabulary, corpus, rules, label);
        warned++;
    }
    free(documents);
    free(own.indexes);
}
