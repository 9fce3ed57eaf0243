/* A device's side of the roofline. Results that nobody reads keep the compiler from dropping the
 * work. */

#define MOST_GROUP_SIZE 64

/* Each work-item reads `count` vectors. Its neighbour starts `spacing` further on: a GPU wants
 * neighbours to read side by side, and a CPU wants each to read in a row. */
__kernel void stream(__global const uint16 *words, uint mask, uint count, uint spacing, uint step,
                     __global uint *results)
{
    uint16 sum = 0;
    for (uint i = 0, at = get_global_id(0) * spacing; i < count; i++, at += step)
        sum += words[at & mask];
    uint8 eight = sum.lo + sum.hi;
    uint4 four = eight.lo + eight.hi;
    results[get_global_id(0)] = four.x + four.y + four.z + four.w;
}

__kernel void read_at_random(__global const uint *words, uint word_count, uint count,
                             __global uint *results)
{
    uint sum = 0, state = key_low(key_absorb(0, get_global_id(0) + 1, 0));
    for (uint i = 0; i < count; i++, state += 0x9e3779b9U)
        sum += words[mul_hi(state, word_count)];
    results[get_global_id(0)] = sum;
}

/* 128 operations a round. */
__kernel void multiply_add(uint rounds, __global float *results)
{
    float16 a = (float16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15) + get_global_id(0);
    float16 b = a + 16, c = a + 32, d = a + 48;
    for (uint i = 0; i < rounds; i++) {
        a = a * 0.5f + 0.25f;
        b = b * 0.5f + 0.25f;
        c = c * 0.5f + 0.25f;
        d = d * 0.5f + 0.25f;
    }
    float8 eight = (a + b + c + d).lo + (a + b + c + d).hi;
    results[get_global_id(0)] = dot(eight.lo, eight.hi);
}

/* Bands of one parity never touch the same cell. Within a band, a work-item owns the cells whose
 * place modulo the kernel's side is its own, so every sample has one for it and nothing is locked.
 */
__kernel void grid(__global const float2 *kernels, __global const uint2 *placings,
                   __global float2 *cells, __global const float2 *values, uint side, uint width,
                   uint factor, __global const uint *band_starts, uint parity)
{
    uint own = get_global_id(0), band = own / (width * width) * 2 + parity, row = own / width;
    uint side_bits = popcount(side - 1);
    for (uint sample = band_starts[band]; sample < band_starts[band + 1]; sample++) {
        uint2 placing = placings[sample];
        uint x = (own - placing.y) & (width - 1),
             y = (row - (placing.y >> side_bits)) & (width - 1);
        float2 weight = kernels[placing.x + y * width + x], part = values[sample] / (float)factor;
        float2 sum = cells[placing.y + y * side + x], crossed = 0;
        for (uint round = 0; round < factor; round++) {
            sum += weight * part.x;
            crossed += weight * part.y;
        }
        cells[placing.y + y * side + x] = sum + (float2)(-crossed.y, crossed.x);
    }
}

/* A work-group per sample, and two cells at a time. */
__kernel void degrid(__global const float2 *kernels, __global const uint2 *placings,
                     __global const float2 *cells, __global float2 *values, uint side, uint width,
                     uint factor)
{
    __local float2 sums[MOST_GROUP_SIZE];
    uint2 placing = placings[get_group_id(0)];
    uint width_bits = popcount(width - 1);
    float4 real = 0, imaginary = 0;
    for (uint at = 2 * get_local_id(0); at < width * width; at += 2 * get_local_size(0)) {
        uint place = placing.y + (at >> width_bits) * side + (at & (width - 1));
        float4 weight = (float4)(kernels[placing.x + at], kernels[placing.x + at + 1]);
        float4 cell = (float4)(cells[place], cells[place + 1]);
        for (uint round = 0; round < factor; round++) {
            real += weight * cell;
            imaginary += weight * cell.yxwz;
        }
    }
    sums[get_local_id(0)] = (float2)(real.x + real.y + real.z + real.w,
                                     imaginary.x - imaginary.y + imaginary.z - imaginary.w);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        float2 sum = 0;
        for (uint i = 0; i < get_local_size(0); i++)
            sum += sums[i];
        values[get_group_id(0)] = sum / (float)factor;
    }
}
