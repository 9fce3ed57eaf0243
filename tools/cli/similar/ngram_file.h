/* The count files of Web 1T, and of Google Books in versions 2 and 3. */
#pragma once

#include "core/model/index/words.h"

struct ngram {
    struct word words[3];
    double count; /* over all the line's years */
};

enum ngram_line {
    NGRAM_COUNTED,
    NGRAM_SKIPPED, /* it is blank, or has something other than letters, such as <S> or run_VERB */
    NGRAM_MALFORMED,
};

/* `line` should have `length` words. `reason` says what is malformed. */
enum ngram_line ngram_parse(struct word_reader *reader, struct normaliser *normaliser,
                            struct bytes line, size_t length, struct ngram *ngram,
                            const char **reason);
