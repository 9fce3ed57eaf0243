/* The models that the user asked for, each with its name and settings. */
#pragma once

#include <stdatomic.h>

#include "core/base/option.h"
#include "core/model/fusion.h"

#define MAX_MODELS 16
#define NO_LABEL (-1)

#define MODEL_SPEC "[NAME=]FILE[,key=value]"
#define MODEL_SPEC_HELP \
    "a model; keys: target, threshold, min_probability, protocols, gate, matches"

struct classifier {
    struct model *model;
    char *name, *path; /* the built-in model has no path */
    int target;        /* or NO_LABEL */
    double threshold, min_probability;
    unsigned apps; /* a bit for each enum app whose documents it judges */
    int gate;      /* the earlier model that must have given one of these labels, or -1 */
    bool gate_labels[MAX_LABELS];
    size_t matches;       /* that an index lists */
    size_t totals_offset; /* of its part of a document's totals */

    /* Its name and labels as JSON strings. */
    struct buffer quoted_name, quoted_labels[MAX_LABELS];
};

/* Constant once loaded, and shared between threads by counting references. */
struct model_set {
    atomic_size_t references;
    size_t count;
    bool has_baudot;

    /* What the kernels probe: fewer tables than models, if some are fused. */
    size_t table_count, totals_length;
    struct term_table tables[MAX_MODELS];
    struct fusion fusions[MAX_MODELS];

    struct classifier classifiers[];
};

/* Each spec is a MODEL_SPEC. Without any, the set holds the starter model. NULL on failure. */
struct model_set *model_set_load(const struct text_list *specs, struct error *error);

/* The same, but it fails if the models, and the state that `threads` threads will make for them,
 * need more than `spare_bytes` or than the system gives. It never takes more than that. */
struct model_set *model_set_load_within(const struct text_list *specs, size_t spare_bytes,
                                        size_t threads, struct error *error);

/* Both take NULL. */
struct model_set *model_set_hold(struct model_set *set);
void model_set_release(struct model_set *set);

/* -1 if there is none of that name. */
int model_set_find(const struct model_set *set, struct bytes name);

/* Fails with a message that lists the labels that there are. */
bool classifier_find_label(const struct classifier *classifier, struct bytes name, int *label,
                           struct error *error);

/* A new object: its name, its path, its model's description and its settings. */
json_t *classifier_describe(const struct classifier *classifier);
