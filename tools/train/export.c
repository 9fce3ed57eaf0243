#include "tools/train/export.h"

#include <math.h>

#include "core/base/utf8.h"
#include "core/model/ngram/build.h"
#include "core/text/baudot_text.h"
#include "core/text/normalise.h"
#include "run/process/console.h"

#define SHOWN_TOKEN_BYTES 48

/* Training knows terms by their keys. Their spellings are found again in a document that has them.
 */
struct speller {
    const struct training *recipe;
    struct key_map wanted;
    bool *found;
    struct term_set terms;
    struct subset order; /* which term of the vocabulary each of those is */
    struct buffer spelling;
};

struct spelled_token {
    struct bytes text;
    uint64_t key;
};

static void offer_term(struct speller *speller, const struct spelled_token *tokens, uint32_t count)
{
    uint64_t key = 0;
    bool is_baudot = speller->recipe->is_baudot;
    for (size_t i = 0; i < count; i++)
        key = is_baudot ? baudot_join(key, tokens[i].key) : key_append(key, tokens[i].key);
    key = is_baudot ? baudot_key(key) : key;
    uint32_t term = key_map_find(&speller->wanted, key);
    if (term == KEY_ABSENT || speller->found[term])
        return;
    speller->found[term] = true;
    speller->spelling.size = 0;
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&speller->spelling, i ? " " : "");
        buffer_add_bytes(&speller->spelling, utf8_first(tokens[i].text, SHOWN_TOKEN_BYTES));
    }
    term_set_add(&speller->terms, key, count, buffer_bytes(&speller->spelling));
    subset_add(&speller->order, term);
}

static void search_document(struct speller *speller, struct bytes spelled)
{
    struct spelled_token recent[MAX_TRAINED_TOKENS] = {0}, *end = recent + MAX_TRAINED_TOKENS;
    for (size_t seen = 1; spelled.size; seen++) {
        memmove(recent, recent + 1, sizeof recent - sizeof *recent);
        end[-1].text = bytes_cut(&spelled, ' ');
        end[-1].key = speller->recipe->is_baudot ? baudot_term_of(end[-1].text, 1)
                                                 : spelled_token_key(end[-1].text, false);
        for (uint32_t count = 1; count <= LESSER(seen, speller->recipe->ngrams); count++)
            offer_term(speller, end - count, count);
    }
}

static void spell_all(struct speller *speller, const struct vocabulary *vocabulary,
                      const struct corpus *corpus)
{
    struct normaliser normaliser = {0};
    struct buffer text = {0};
    for (size_t term = 0; term < vocabulary->count; term++)
        key_map_add(&speller->wanted, vocabulary->keys[term]);
    for (size_t term = 0; term < vocabulary->count; term++) {
        if (speller->found[term])
            continue;
        log_progress("spelling terms: %zu%%", 100 * speller->terms.count / vocabulary->count);
        corpus_read(corpus, vocabulary->documents[term], &text);
        search_document(speller,
                        speller->recipe->is_baudot
                            ? buffer_bytes(&text)
                            : spell_tokens(&normaliser, buffer_bytes(&text), SYNTAX_NORMALISED));
    }
    normaliser_reset(&normaliser, 0);
    buffer_free(&text);
    buffer_free(&speller->spelling);
    key_map_free(&speller->wanted);
}

static int16_t *quantise(const struct fit *fit, struct subset order, double *unit)
{
    float strongest = 0;
    for (size_t i = 0; i < order.count; i++)
        strongest = GREATER(strongest, fit->strengths[order.indexes[i]]);
    *unit = strongest > 0 ? (double)strongest / INT16_MAX : 1;
    int16_t *weights = memory_new(order.count * fit->columns, sizeof *weights);
    for (size_t i = 0; i < order.count; i++)
        for (size_t column = 0; column < fit->columns; column++)
            weights[i * fit->columns + column] =
                (int16_t)lround(fit->weights[order.indexes[i] * fit->columns + column] / *unit);
    return weights;
}

bool export_model(const struct fit *fit, const struct vocabulary *vocabulary,
                  const struct corpus *corpus, const struct training *recipe, json_t *facts,
                  struct container *container, struct error *error)
{
    struct speller speller = {recipe, .found = memory_new(vocabulary->count, sizeof(bool)),
                              .order = subset_new(vocabulary->count)};
    spell_all(&speller, vocabulary, corpus);
    double unit;
    int16_t *weights = quantise(fit, speller.order, &unit);
    json_t *labels = json_array(), *biases = json_array();
    for (size_t label = 0; label < corpus->label_count; label++) {
        json_array_append_new(labels, json_string(corpus->labels[label].name));
        json_array_append_new(biases, json_real(fit->biases[label]));
    }
    json_object_update_new(
        facts, memory_check(json_pack("{s:o,s:o,s:f,s:f}", "labels", labels, "biases", biases,
                                      "unit", unit, "length_power", fit->length_power)));
    struct blueprint blueprint = {KIND_TRAINED, facts,
                                  recipe->once, &speller.terms,
                                  weights,      recipe->is_baudot ? (uint32_t)recipe->ngrams : 0};
    bool built = model_build(&blueprint, container, error);
    free(weights);
    free(speller.found);
    free(speller.order.indexes);
    term_set_free(&speller.terms);
    return built;
}
