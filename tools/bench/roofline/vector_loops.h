/* The includer defines LANES, and SWAPPED as the lanes in the order 1, 0, 3, 2 and so on. */
#pragma once

#include "tools/bench/roofline/loops.h"

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t counts __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define CHAINS 12         /* of multiply-adds at once, which hides how long each takes */
#define CELLS (LANES / 2) /* complex numbers in a vector */
#define BLOCK_ROWS 4      /* of a kernel, which are worked on together */
#define UNROLLED _Pragma("GCC unroll 16")

static uint32_t stream(const uint32_t *words, size_t count)
{
    const counts *at = (const counts *)words;
    counts left = {0}, right = {0};
    for (size_t i = 0; i < count / LANES; i += 4) {
        left += at[i] ^ at[i + 1];
        right += at[i + 2] ^ at[i + 3];
    }
    uint32_t sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += left[lane] + right[lane];
    return sum;
}

static float multiply_add(size_t count)
{
    floats chains[CHAINS], sum = {0};
    for (int i = 0; i < CHAINS; i++) {
        for (int lane = 0; lane < LANES; lane++)
            sum[lane] = (float)(i + lane + 2);
        chains[i] = sum;
    }
    for (size_t done = 0; done < count; done += CHAINS * LANES) {
        UNROLLED
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * 0.5F + 0.25F;
    }
    float total = 0;
    for (int i = 0; i < CHAINS * LANES; i++)
        total += chains[i / LANES][i % LANES];
    return total;
}

static inline floats swapped(floats pairs)
{
    return __builtin_shufflevector(pairs, pairs, SWAPPED);
}

static void grid(const struct gridding *gridding, size_t sample)
{
    const size_t side = gridding->side, width = gridding->kernel_side, factor = gridding->factor;
    const float complex *kernel = gridding->kernels + gridding->placings[sample].kernel;
    float complex *patch = gridding->grid + gridding->placings[sample].patch;
    const float complex part = gridding->values[sample] / (float)factor;
    floats imaginary = {0};
    for (int lane = 0; lane < LANES; lane++)
        imaginary[lane] = lane % 2 ? cimagf(part) : -cimagf(part);
    for (size_t y = 0; y < width; y += BLOCK_ROWS) {
        for (size_t x = 0; x < width; x += CELLS) {
            floats weights[BLOCK_ROWS], sums[BLOCK_ROWS], crossed[BLOCK_ROWS] = {0};
            UNROLLED
            for (size_t i = 0; i < BLOCK_ROWS; i++) {
                weights[i] = *(const floats *)(kernel + (y + i) * width + x);
                sums[i] = *(floats *)(patch + (y + i) * side + x);
            }
            for (size_t round = 0; round < factor; round++) {
                UNROLLED
                for (size_t i = 0; i < BLOCK_ROWS; i++) {
                    sums[i] += weights[i] * crealf(part);
                    crossed[i] += swapped(weights[i]) * imaginary;
                }
            }
            UNROLLED
            for (size_t i = 0; i < BLOCK_ROWS; i++)
                *(floats *)(patch + (y + i) * side + x) = sums[i] + crossed[i];
        }
    }
}

static void degrid(const struct gridding *gridding, size_t sample)
{
    const size_t side = gridding->side, width = gridding->kernel_side, factor = gridding->factor;
    const float complex *kernel = gridding->kernels + gridding->placings[sample].kernel;
    const float complex *patch = gridding->grid + gridding->placings[sample].patch;
    floats real[BLOCK_ROWS] = {0}, imaginary[BLOCK_ROWS] = {0};
    for (size_t y = 0; y < width; y += BLOCK_ROWS) {
        for (size_t x = 0; x < width; x += CELLS) {
            floats weights[BLOCK_ROWS], cells[BLOCK_ROWS];
            UNROLLED
            for (size_t i = 0; i < BLOCK_ROWS; i++) {
                weights[i] = *(const floats *)(kernel + (y + i) * width + x);
                cells[i] = *(const floats *)(patch + (y + i) * side + x);
            }
            for (size_t round = 0; round < factor; round++) {
                UNROLLED
                for (size_t i = 0; i < BLOCK_ROWS; i++) {
                    real[i] += weights[i] * cells[i];
                    imaginary[i] += weights[i] * swapped(cells[i]);
                }
            }
        }
    }
    floats reals = real[0] + real[1] + real[2] + real[3];
    floats imaginaries = imaginary[0] + imaginary[1] + imaginary[2] + imaginary[3];
    float complex sum = 0;
    for (int lane = 0; lane < LANES; lane += 2)
        sum += reals[lane] + reals[lane + 1] + (imaginaries[lane] - imaginaries[lane + 1]) * I;
    gridding->values[sample] = sum / (float)factor;
}
