/* Where gramsift's own kernels stand beneath the ceilings, and what link they can follow. */
#pragma once

#include "tools/bench/lab.h"

/* Of one rig: bytes a second from main memory, and operations a second. */
struct peaks {
    double streaming, arithmetic;
};

/* `peaks` has an item for each rig. */
void scoring_add_panels(struct lab *lab, const struct peaks *peaks);
