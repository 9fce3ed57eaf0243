/* Counts of words, and of the pairs that stand at the two ends of a trigram, and the relatedness
 * table that follows from them. */
#pragma once

#include "core/model/index/method.h"

/* All zeros is empty. Counts are doubles, because their products overflow 64 bits. */
struct trigram_counts {
    struct key_map words, pairs;
    struct buffer word_counts; /* double */
    struct buffer pair_counts; /* struct pair_count */
};

/* Returns the word's number. */
uint32_t trigrams_add_word(struct trigram_counts *counts, uint64_t key, double count);
void trigrams_add_pair(struct trigram_counts *counts, uint32_t a, uint32_t b, double count);
void trigrams_free(struct trigram_counts *counts);

/* The words have the counts `a` and `b`, their trigrams `together`, and the commonest word `top`.
 */
double word_relatedness(double a, double b, double together, double top);

/* The recipe's blend scales every relatedness. */
struct container trigrams_pack(const struct trigram_counts *counts, const struct recipe *recipe);

/* Gives an empty builder the table's words, relations and language. The table must outlive it. */
void builder_use_relatedness(struct builder *builder, const struct index *table);
