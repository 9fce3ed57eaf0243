/* Times and checks gridding and degridding, on random samples with kernels of one size. */
#pragma once

#include "tools/bench/rig.h"

enum direction {
    GRIDDING,
    DEGRIDDING,
    DIRECTIONS
};

struct survey;

/* `kernel_side` is a power of two from 16 to 128. */
struct survey *survey_new(struct rig *rig, uint32_t kernel_side);
void survey_free(struct survey *survey);

/* Operations a second. */
double survey_rate(struct survey *survey, enum direction direction, uint32_t factor);

/* How far degridding is from gridding's adjoint, relatively. The rig fails if that is too far, or
 * if a sample of 1 does not copy its kernel to its patch. */
double survey_check(struct survey *survey, uint32_t factor);
