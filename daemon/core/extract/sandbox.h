/* Runs others' code on a stranger's bytes: in a process of its own, with no network, the
 * converters' memory, and what is left of the document's time. */
#pragma once

#include "core/extract/extractor.h"

struct sandbox_job {
    /* A program, which has the input as its standard input and writes to its standard output. */
    const char *program;
    char *const *arguments;

    /* Or else this, which returns false if the input is damaged. */
    bool (*function)(struct bytes input, int output);

    struct bytes input;
    size_t most_output;
};

/* Appends what it wrote, even if it then failed. */
enum unread sandbox_run(struct extractor *extractor, const struct sandbox_job *job,
                        struct buffer *output);
