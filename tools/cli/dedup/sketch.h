/* A small summary of a document, from which its likeness to another can be estimated (MinHash).
 *
 * Likeness is Jaccard's: of all the shingles that either document has, the share that both have. A
 * shingle is a run of three tokens, or of six where tokens are single characters. */
#pragma once

#include "core/format/format.h"
#include "core/text/normalise.h"

#define SKETCH_BINS 256
#define SKETCH_BANDS 21

struct sketch {
    /* Two documents of likeness J have a band in common with the chance J squared. The last band is
     * of the whole document, so that an exact copy is always found. */
    uint64_t bands[SKETCH_BANDS];

    /* Each shingle falls in one bin, which has a byte of its least one, or 0 if it has none. */
    uint8_t bins[SKETCH_BINS];
};

/* Working space for one thread. */
struct sketcher *sketcher_new(const struct cpu_kernel *kernel);
void sketcher_free(void *self);

/* False if it has no tokens. */
bool sketch_make(struct sketcher *sketcher, const struct document *document, struct sketch *sketch);

/* From 0 to 1, by the bins of two sketches. */
double sketch_likeness(const uint8_t *left, const uint8_t *right);
