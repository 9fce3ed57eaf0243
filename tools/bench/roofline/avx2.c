#define LANES 8
#define SWAPPED 1, 0, 3, 2, 5, 4, 7, 6
#include "tools/bench/roofline/vector_loops.h"

const struct loops avx2_loops = {stream, multiply_add, grid, degrid};
