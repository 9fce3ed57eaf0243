/* Finds the delimiters of nested multipart bodies in one pass, however deep they are. */
#pragma once

#include "core/base/bytes.h"
#include "core/base/rejection.h"

/* The boundaries that are open, outermost first. */
struct multipart {
    struct bytes boundaries[MAX_NESTING + 1];
    uint64_t endings[MAX_NESTING + 1]; /* the last bytes of each, which tell most apart */
    size_t depth;
};

#define NO_BOUNDARY SIZE_MAX

struct delimiter {
    const uint8_t *start; /* of its line */
    struct bytes rest;    /* all after that line */
    size_t level;         /* of its boundary; NO_BOUNDARY at the end of the text */
    bool is_last;
};

/* The boundary must last until `depth` is lowered again. */
void multipart_open(struct multipart *multipart, struct bytes boundary);

/* `text` starts with a line. */
bool multipart_is_delimiter(const struct multipart *multipart, struct bytes text);
struct delimiter multipart_find(const struct multipart *multipart, struct bytes text);
