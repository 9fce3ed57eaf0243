#include "core/model/fasttext/explain.h"

#include <math.h>

#include "core/base/key_map.h"
#include "core/base/utf8.h"
#include "core/model/explanation.h"

#define MOST_TERMS (1 << 18) /* that are told apart; later ones count as other terms */
#define SHOWN_BYTES 200

struct term {
    struct bytes words; /* from its first to its last in the text */
    bool has_end_word;
    uint32_t count;
    double weight; /* of one use */
};

struct explainer {
    const struct embedding_table *table;
    const double *direction;
    struct key_map places;
    struct buffer terms;
    double others;
};

static double row_weight(const struct explainer *explainer, uint32_t row)
{
    const size_t width = explainer->table->shape.width;
    double weight = 0;
    for (size_t i = 0; i < width; i++)
        weight += explainer->direction[i] * explainer->table->rows[row * width + i];
    return weight;
}

static double ngram_weight(const struct explainer *explainer, uint64_t hash)
{
    uint32_t row;
    return ngram_row(explainer->table, hash, &row) ? row_weight(explainer, row) : 0;
}

static double word_weight(const struct explainer *explainer, struct bytes word, int32_t row)
{
    double weight = row >= 0 ? row_weight(explainer, (uint32_t)row) : 0;
    for (struct subwords all = subwords_start(word.at, (uint32_t)word.size);
         word.size && subwords_next(&all, &explainer->table->shape);)
        weight += ngram_weight(explainer, all.hash);
    return weight;
}

/* Counts one more use, if it has been seen. */
static bool repeat_term(struct explainer *explainer, uint64_t key)
{
    const uint32_t place = key_map_find(&explainer->places, key);
    if (place >= BUFFER_COUNT(&explainer->terms, struct term))
        return false;
    BUFFER_ITEMS(&explainer->terms, struct term)[place].count++;
    return true;
}

static void add_term(struct explainer *explainer, uint64_t key, struct term term)
{
    if (explainer->places.count == MOST_TERMS) {
        explainer->others += term.weight;
        return;
    }
    key_map_add(&explainer->places, key);
    buffer_add(&explainer->terms, &term, sizeof term);
}

struct word {
    struct bytes spelling; /* empty for the end word */
    uint64_t key;
    int32_t row;
};

static struct word next_word(const struct embedding_table *table, struct bytes *rest)
{
    struct word word;
    do {
        size_t size = 0;
        while (rest->size && splits_words(rest->at[0]))
            *rest = bytes_after(*rest, 1);
        while (size < rest->size && !splits_words(rest->at[size]))
            size++;
        word.key = size ? word_key(rest->at, (uint32_t)size) : end_word_key();
        word.spelling = bytes_first(*rest, word.key == end_word_key() ? 0 : size);
        word.row = word_row(table, word.key, rest->at, (uint32_t)size);
        *rest = bytes_after(*rest, size);
    } while (word.row == WORD_IS_LABEL && word.spelling.size);
    return word;
}

static uint32_t hash_of(struct word word)
{
    return word.spelling.size ? word_hash(word.spelling.at, (uint32_t)word.spelling.size)
                              : END_WORD_HASH;
}

static void add_ngrams_from(struct explainer *explainer, struct word word, struct bytes rest)
{
    const uint8_t *start = word.spelling.at;
    uint64_t key = word.key, hash = ngram_append(0, hash_of(word));
    for (uint32_t length = 1; length < explainer->table->shape.word_ngrams && word.spelling.size;
         length++) {
        word = next_word(explainer->table, &rest);
        key = key_absorb(key, 0, word.key);
        hash = ngram_append(hash, hash_of(word));
        if (!repeat_term(explainer, key))
            add_term(explainer, key,
                     (struct term){bytes_between(start, bytes_end(word.spelling)),
                                   word.spelling.size == 0, 1, ngram_weight(explainer, hash)});
    }
}

static int weightiest_first(const void *left, const void *right)
{
    const struct term *a = left, *b = right;
    const double gap = fabs(b->weight) * b->count - fabs(a->weight) * a->count;
    if (gap != 0)
        return gap > 0 ? 1 : -1;
    if (a->words.at != b->words.at)
        return a->words.at < b->words.at ? -1 : 1;
    return (a->words.size > b->words.size) - (a->words.size < b->words.size);
}

static struct bytes spell(const struct embedding_table *table, struct term term, struct buffer *out)
{
    out->size = 0;
    for (struct word word; (word = next_word(table, &term.words)).spelling.size;) {
        buffer_add(out, " ", out->size > 0);
        buffer_add_bytes(out, utf8_first(word.spelling, SHOWN_BYTES));
    }
    buffer_add_text(out, term.has_end_word ? " </s>" : "");
    return buffer_bytes(out);
}

void fasttext_explain(const struct embedding_table *table, struct bytes text,
                      const double *direction, size_t wanted, struct buffer *out)
{
    struct explainer explainer = {table, direction};
    struct buffer spelling = {0};
    struct word word;
    while ((word = next_word(table, &text)).spelling.size) {
        if (!repeat_term(&explainer, word.key))
            add_term(&explainer, word.key,
                     (struct term){word.spelling, false, 1,
                                   word_weight(&explainer, word.spelling, word.row)});
        add_ngrams_from(&explainer, word, text);
    }
    struct term *terms = BUFFER_ITEMS(&explainer.terms, struct term);
    const size_t count = BUFFER_COUNT(&explainer.terms, struct term);
    if (count)
        qsort(terms, count, sizeof *terms, weightiest_first);
    explanation_open(out);
    for (size_t i = 0; i < count; i++) {
        const double weight = terms[i].weight * terms[i].count;
        if (i >= wanted || weight == 0) {
            explainer.others += weight;
            continue;
        }
        explanation_open_term(out, i, spell(table, terms[i], &spelling), terms[i].count);
        json_write_real(out, weight);
        buffer_add_byte(out, '}');
    }
    explanation_open_others(out);
    json_write_real(out, explainer.others);
    explanation_close(out, word_weight(&explainer, word.spelling, word.row));
    buffer_free(&spelling);
    buffer_free(&explainer.terms);
    key_map_free(&explainer.places);
}
