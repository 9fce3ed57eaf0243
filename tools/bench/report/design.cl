/* One work-item per document, with the Bloom filter in local memory. */

__kernel void score_as_reported(__global const uchar *input, uint parses,
                                __global const struct design_document *documents, uint count,
                                __global const ulong *profile, __global const uint *bloom,
                                uint filters, __global long *scores)
{
    __local uint near_bloom[BLOOM_WORDS];
    for (uint i = get_local_id(0); filters && i < BLOOM_WORDS; i += get_local_size(0))
        near_bloom[i] = bloom[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    struct design design = {profile, near_bloom, filters};
    uint index = get_global_id(0);
    if (index < count)
        scores[index] = design_score(&design, input, parses, documents[index]);
}
