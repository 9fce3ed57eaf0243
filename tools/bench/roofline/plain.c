#define LANES 4
#define SWAPPED 1, 0, 3, 2
#include "tools/bench/roofline/vector_loops.h"

const struct loops plain_loops = {stream, multiply_add, grid, degrid};
