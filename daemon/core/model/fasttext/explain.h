#pragma once

#include "core/model/fasttext/fasttext.h"

/* Appends the members "terms", "other_terms" and "bias". A term is a word, with its character
 * n-grams, or a word n-gram. Its weight is the product of its rows with `direction`. */
void fasttext_explain(const struct embedding_table *table, struct bytes text,
                      const double *direction, size_t wanted, struct buffer *out);
