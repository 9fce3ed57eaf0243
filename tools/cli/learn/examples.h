/* Labelled documents that are held in memory, to be learnt or to measure a model on. */
#pragma once

#include "core/model/ngram/terms.h"
#include "tools/cli/pipeline.h"

/* All zeros is none. */
struct examples {
    struct buffer all;
    size_t count;
};

struct example {
    struct bytes name, labels, text; /* the last from terms_prepare */
};

struct example_source {
    const struct text_list *inputs;
    bool needs_labels;
    struct examples *examples;
};

/* Runs the pipeline over each source in turn, and returns the exit status. */
int examples_read(struct pipeline *pipeline, const struct term_rules *rules, bool is_multi_label,
                  const struct example_source *sources, size_t count);

/* `rest` starts as all of them. */
bool examples_next(struct bytes *rest, struct example *example);

struct marks {
    size_t errors;
    size_t present[MAX_TRAINED_LABELS], given[MAX_TRAINED_LABELS];
};

void examples_mark(const struct examples *examples, const struct model *model, struct marks *marks);
