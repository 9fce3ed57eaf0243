/* The loops of the similarity methods, written so that the compiler makes vectors of them. Each CPU
 * kernel includes this, and so gets them in its own instructions. */
#pragma once

#include "kernels/cpu/kernel.h"
#include "kernels/similar.h"

static void add_plane(int32_t *restrict sums, const int8_t *restrict plane, int16_t amount)
{
    for (size_t bit = 0; bit < LSH_BITS; bit++)
        sums[bit] = (int32_t)((uint32_t)sums[bit] + (uint32_t)(plane[bit] * amount));
}

static void scan(const uint64_t *signatures, size_t blocks, const uint64_t *query,
                 uint16_t *distances)
{
    for (size_t b = 0; b < blocks; b++, distances += LSH_BLOCK) {
        uint32_t sums[LSH_BLOCK] = {0};
        for (size_t word = 0; word < LSH_WORDS; word++)
            for (size_t lane = 0; lane < LSH_BLOCK; lane++)
                sums[lane] += (uint32_t)__builtin_popcountll(*signatures++ ^ query[word]);
        for (size_t lane = 0; lane < LSH_BLOCK; lane++)
            distances[lane] = (uint16_t)sums[lane];
    }
}

#define LANES_OF_SUMS 16 /* the same for every kernel, so that all round alike */

static void remove_direction(double *restrict vector, const double *restrict base, double square,
                             size_t length)
{
    double sums[LANES_OF_SUMS] = {0}, product = 0;
    size_t whole = length / LANES_OF_SUMS * LANES_OF_SUMS;
    for (size_t i = 0; i < whole; i += LANES_OF_SUMS)
        for (size_t lane = 0; lane < LANES_OF_SUMS; lane++)
            sums[lane] += vector[i + lane] * base[i + lane];
    for (size_t i = whole; i < length; i++)
        product += vector[i] * base[i];
    for (size_t lane = 0; lane < LANES_OF_SUMS; lane++)
        product += sums[lane];
    const double share = product / square;
    for (size_t i = 0; i < length; i++)
        vector[i] -= share * base[i];
}

static void shingle(const struct keys *restrict tokens, size_t count, uint64_t *restrict prints)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t high = 0, low = 0;
        for (size_t token = 0; token < SHINGLE_TOKENS; token++) {
            high = KEY_HALF_APPEND(high, tokens->high[i + token]);
            low = KEY_HALF_APPEND(low, tokens->low[i + token]);
        }
        prints[i] = key_join(high, low);
    }
}
