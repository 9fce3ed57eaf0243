/* The CPU's side of the roofline. Each instruction set has a file that compiles vector_loops.h. */
#pragma once

#include "kernels/cpu/kernel.h"
#include "tools/bench/roofline/grid.h"

/* What the loops return is only there to keep the compiler from dropping them. */
struct loops {
    /* `count` is a multiple of 64. */
    uint32_t (*stream)(const uint32_t *words, size_t count);

    /* Does 2 * `count` operations, rounded up. */
    float (*multiply_add)(size_t count);

    void (*grid)(const struct gridding *gridding, size_t sample);
    void (*degrid)(const struct gridding *gridding, size_t sample);
};

extern const struct loops plain_loops, avx2_loops, avx512_loops;

static inline const struct loops *loops_like(const struct cpu_kernel *kernel)
{
#ifdef __x86_64__
    if (kernel != &plain_kernel && __builtin_cpu_supports("fma"))
        return kernel == &avx512_kernel ? &avx512_loops : &avx2_loops;
#endif
    (void)kernel;
    return &plain_loops;
}
