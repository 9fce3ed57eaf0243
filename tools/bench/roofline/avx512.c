#define LANES 16
#define SWAPPED 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14
#include "tools/bench/roofline/vector_loops.h"

const struct loops avx512_loops = {stream, multiply_add, grid, degrid};
