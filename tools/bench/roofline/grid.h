/* Convolutional gridding, as van Amesfoort and others measured it in 2009. A sample, times one of
 * many square kernels, is added to a patch of a grid. Degridding is the adjoint of that. */
#pragma once

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define GRID_OVERSAMPLING 8
#define GRID_PLANES 33

/* Where a sample's kernel starts among the kernels, and its patch in the grid. */
struct placing {
    uint32_t kernel, patch;
};

struct gridding {
    uint32_t side, kernel_side;
    uint32_t factor; /* each multiply-add is done this often, on a part of the value */
    const float complex *kernels;
    const struct placing *placings;
    float complex *grid, *values;
};

/* False if the patch leaves the grid, or `w` the planes. */
static inline bool grid_place(int side, int kernel_side, double u, double v, double w,
                              struct placing *placing)
{
    int fine_u = (int)fmin(GRID_OVERSAMPLING - 1, GRID_OVERSAMPLING * (u - floor(u)));
    int fine_v = (int)fmin(GRID_OVERSAMPLING - 1, GRID_OVERSAMPLING * (v - floor(v)));
    int plane = GRID_PLANES / 2 + (int)w, centre = side / 2 - kernel_side / 2;
    int left = (int)floor(u) + centre, top = (int)floor(v) + centre;
    int kernel = fine_u + GRID_OVERSAMPLING * (fine_v + GRID_OVERSAMPLING * plane);
    *placing = (struct placing){(uint32_t)(kernel * kernel_side * kernel_side),
                                (uint32_t)(top * side + left)};
    return plane >= 0 && plane < GRID_PLANES && left >= 0 && top >= 0 &&
           left + kernel_side <= side && top + kernel_side <= side;
}
