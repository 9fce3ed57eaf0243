/* The tokens that the kernels find, with where each stands in the text as it was written. It is far
 * slower than they are. */
#pragma once

#include "core/text/normalise.h"

struct token_reader {
    struct normaliser *normaliser;
    struct bytes text; /* plain */

    /* The last token. Its spelling is the normaliser's. */
    struct bytes spelling;
    size_t start, end;

    /* A character and its marks, and what is left of them once they are normalised. */
    size_t segment_start, segment_end;
    struct bytes normal;
};

bool token_reader_next(struct token_reader *reader);
