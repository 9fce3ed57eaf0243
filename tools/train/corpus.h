/* The training documents. Their normalised text waits in a scratch file, so that it may be larger
 * than memory and so that a pipe can be read more than once. */
#pragma once

#include "core/model/ngram/ngram.h"

struct corpus {
    int fd;
    struct buffer unwritten;
    uint64_t bytes;

    struct entry {
        uint64_t offset;
        uint32_t size, label;
    } * entries;
    size_t count;

    struct label {
        char *name;
        size_t documents;
        uint64_t bytes;
    } labels[MAX_TRAINED_LABELS];
    size_t label_count;
};

bool corpus_open(struct corpus *corpus, struct error *error);
bool corpus_add(struct corpus *corpus, struct bytes label, struct bytes text, struct error *error);

/* Ends the adding, and sorts the labels by name. Fails unless there are two or more. */
bool corpus_close(struct corpus *corpus, struct error *error);

/* Any thread. Replaces `text`. Exits if the scratch file has gone bad. */
void corpus_read(const struct corpus *corpus, size_t index, struct buffer *text);

void corpus_free(struct corpus *corpus);
