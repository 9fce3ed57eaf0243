/* A stored model. An n-gram model is a table for the kernels, and what turns their sums into
 * scores. An index has an empty table, so that it passes through the engine like the others. */
#pragma once

#include <jansson.h>

#include "core/base/container.h"
#include "core/model/index/index.h"
#include "kernels/term.h"

#define MAX_LABELS 256
#define MAX_TERMS 50000000
#define MAX_TRAINED_TOKENS WIDE_TERM_MAX_TOKENS
#define MAX_ROWS_BYTES (8 * GIB)

/* With weights this size, the sum over a 64 MiB document still fits in 64 bits. */
#define MAX_EXACT_WEIGHT ((int64_t)1 << 36)
#define MAX_DECIMALS 9

/* A term list's labels. */
enum {
    LABEL_NOMATCH,
    LABEL_MATCH
};

enum model_section {
    SECTION_FACTS,
    SECTION_BUCKETS,
    SECTION_ROWS,
    SECTION_SPELLING_STARTS,
    SECTION_SPELLINGS,
    MODEL_SECTIONS,
};

/* A label whose score is `gap` below the best has odds of (1 + gap / (tail * temperature)) ^ -tail.
 * As the tail grows that becomes a softmax, which is too unsure of small leads and too sure of
 * large ones. */
struct curve {
    double temperature;
    int tail; /* a power of two */
};

#define LONGEST_TAIL 64

/* Constant once opened, so any thread may read it. */
struct model {
    struct container container;
    json_t *facts;
    struct term_table table;
    size_t label_count;
    const char *labels[MAX_LABELS];

    int decimals; /* of a term list's weights */
    double threshold;

    struct index *index; /* of an index or a relatedness table */
    bool votes;          /* with its references' labels, and so has no threshold */

    /* A trained model. With two labels it has one column, which counts for the second label and
     * against the first. */
    double biases[MAX_LABELS];
    double unit;         /* what a weight of 1 is worth */
    double length_power; /* 0 or 0.5 */
    struct curve curve;
};

/* Both return NULL on failure. The model takes the container over, even then. */
struct model *model_open(struct container container, struct error *error);
struct model *model_load(const char *path, struct error *error);
struct model *model_load_within(const char *path, struct budget *budget, struct error *error);
void model_free(struct model *model);

/* The tokens of the term in `slot`, separated by spaces; empty if the slot is free. */
struct bytes model_spelling(const struct model *model, uint32_t slot);

/* -1 if there is no such label. */
int model_find_label(const struct model *model, struct bytes label);

static inline bool model_is_term_list(const struct model *model)
{
    return model->container.header->kind == KIND_TERM_LIST;
}

/* Only these have probabilities. */
static inline bool model_is_trained(const struct model *model)
{
    return model->container.header->kind == KIND_TRAINED;
}

static inline bool model_is_relatedness(const struct model *model)
{
    return model->container.header->kind == KIND_RELATEDNESS;
}

static inline uint32_t columns_for_labels(size_t labels)
{
    return labels == 2 ? 1 : (uint32_t)labels;
}

static inline size_t row_key_bytes(const struct table_shape *shape)
{
    return shape->exact ? sizeof(uint64_t) : TRAINED_KEY_BYTES;
}

static inline size_t row_weight_bytes(const struct table_shape *shape)
{
    return shape->exact ? sizeof(int64_t) : sizeof(int16_t);
}

/* No row straddles more cache lines than it must. */
uint32_t row_bytes_for(bool exact, uint32_t columns);

struct checksum_text {
    char text[17];
};

struct checksum_text model_checksum(const struct model *model);

/* A new object with the model's facts, kind and checksum. */
json_t *model_describe(const struct model *model);
