/* The hyperplanes of lsh: Gaussian vectors, made orthogonal by modified Gram-Schmidt. */
#pragma once

#include "core/model/index/method.h"

/* In place, for `count` vectors of `length`, on the builder's engine. A device works in floats.
 * Returns the first vector of which next to nothing remains, or `count`. */
size_t orthogonalise(const struct builder *builder, double *vectors, size_t count, size_t length);

/* Fills LSH_DIMENSIONS rows of LSH_BITS, so that a term reads one row. */
void planes_draw(const struct builder *builder, uint64_t seed, int8_t *planes);
