/* What the suites that time kernels have in common: flags, text in memory, a model and the rigs. */
#pragma once

#include "run/process/command_line.h"
#include "tools/bench/measure.h"
#include "tools/bench/panel.h"
#include "tools/bench/rig.h"

/* Decoded documents, one after the other. */
struct sample {
    struct buffer text;
    struct buffer spans; /* struct span */
    size_t count;
};

struct lab {
    struct pipeline pipeline; /* for its flags and models */
    struct workload workload;
    struct sample sample;
    struct rigs rigs;
    struct sheet sheet;
    size_t most_bytes, drawn_terms;
    double seconds;
    int model_fd;
};

/* Parses the command line, sets up, calls `experiments` and returns the exit status. The usage has
 * only the suite's own flags, as its first table. */
int lab_run(struct usage usage, int argc, char **argv,
            void (*experiments)(struct lab *lab, void *context), void *context);

static inline const struct model *lab_model(const struct lab *lab)
{
    return lab->pipeline.models->classifiers[0].model;
}

static inline struct span sample_span(const struct sample *sample, size_t index)
{
    return BUFFER_ITEMS(&sample->spans, const struct span)[index];
}

/* Bytes a second at which a CPU kernel parses the sample and scores it with the model. */
double lab_scoring_rate(const struct lab *lab, struct rig *rig, size_t threads);

/* Of the whole pipeline on the whole input. A failure counts against the rig. */
struct speed lab_pipeline_speed(const struct lab *lab, struct rig *rig, const char *engines);
