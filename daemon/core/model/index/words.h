/* The terms of the similarity methods: runs of letters, folded and stemmed. */
#pragma once

#include "core/base/key_map.h"
#include "core/text/normalise.h"

#define NO_LANGUAGE "none"
#define LONGEST_WORD 44 /* bytes; the rest of a longer one is left out */

struct language {
    const char *name;       /* one of libstemmer's, or NO_LANGUAGE */
    const char *stop_words; /* as a text */
};

/* Sets the built-in stop words too, unless it has some. Only English has any. */
bool language_settle(struct language *language, struct error *error);

enum pause {
    PAUSE_NONE,
    PAUSE_PHRASE, /* punctuation, or a number */
    PAUSE_SENTENCE,
};

struct word {
    uint64_t spelling_key, key; /* the second is its stem's */
    bool is_stop;
    uint8_t stem_size;
    uint8_t stem[LONGEST_WORD];
};

/* Belongs to one thread. */
struct word_reader {
    struct sb_stemmer *stemmer;
    struct key_map stop_words;
    struct word *recent; /* stemming is slow, and most words have just been seen */
    struct bytes rest;
    enum pause pause; /* before the last word */
};

void word_reader_init(struct word_reader *reader, const struct language *language);
void word_reader_free(struct word_reader *reader);

/* An upper bound on what one allocates. */
size_t word_reader_bytes(const struct language *language);

/* The next word of `rest`, which is normalised text; NULL at its end. It lasts until the next call.
 */
const struct word *word_reader_next(struct word_reader *reader);
