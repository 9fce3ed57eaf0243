/* Adds up each document's pieces and judges it, so that a few bytes go back in place of every sum.
 * A device without double precision lacks this kernel. */

#ifdef cl_khr_fp64
__kernel void reduce_documents(__global const struct piece *pieces, uint first_piece,
                               uint piece_count, __global long *results, uint row_size,
                               __global const uint *faults,
                               __global const struct linear_head *heads, uint head_count,
                               __global const double *biases, __global struct reduced *reduced)
{
    uint index = first_piece + get_global_id(0);
    if (index >= piece_count || pieces[index].first != index)
        return;
    __global long *row = results + (size_t)index * row_size;
    for (uint other = index; pieces[other].end < pieces[other].document_end;) {
        __global const long *more = results + (size_t)++other * row_size;
        for (uint cell = 0; cell < row_size; cell++)
            row[cell] += more[cell];
    }
    uint document = pieces[index].document;
    for (uint i = 0; i < head_count; i++) {
        struct linear_head head = heads[i];
        struct reduced verdict =
            linear_reduce(&head, biases + head.first_bias, row + RESULT_TOKENS);
        if (row[RESULT_GAVE_UP] || faults[document])
            verdict.tokens = REDUCED_GAVE_UP;
        reduced[(size_t)document * head_count + i] = verdict;
    }
}
#endif
