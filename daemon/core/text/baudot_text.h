/* Text as the baudot alphabet sees it, for people to read. */
#pragma once

#include "core/base/buffer.h"
#include "kernels/baudot.h"

/* Appends the words in lower case, each followed by one space. They have the same terms as the
 * text. */
void baudot_spell(struct bytes text, enum text_syntax syntax, struct buffer *out);

/* The term of a plain text's first `most_words` words. */
uint64_t baudot_term_of(struct bytes text, size_t most_words);
