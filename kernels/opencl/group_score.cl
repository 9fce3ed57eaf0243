/* Scoring for GPUs: in each round, every item of a work-group probes the terms that start at one
 * token, or a few of that token's parts. With one column an item keeps its own sum. With more, the
 * round's hits are listed and the items share out the columns, so that neighbours read neighbouring
 * weights of a row. */

#define MAX_COLUMNS 256
#define GROUP_SET_SIZE (GROUP_SIZE < 256 ? 16 * GROUP_SIZE : 4096)
#define CELLS (GROUP_SIZE > MAX_COLUMNS ? GROUP_SIZE : MAX_COLUMNS)

/* Copies the first tokens after piece `index` in its document, and returns how many there are. */
ALWAYS_INLINE uint look_ahead(__global const struct piece *pieces, uint index,
                              __global const long *results, uint row_size,
                              __global const ulong *keys, uint wanted, __local ulong *ahead)
{
    uint count = 0;
    while (count < wanted && pieces[index].end < pieces[index].document_end) {
        uint tokens = (uint)results[(size_t)++index * row_size + RESULT_TOKENS];
        for (uint i = 0; i < tokens && count < wanted; i++)
            ahead[count++] = keys[pieces[index].keys + i];
    }
    return count;
}

GROUP_KERNEL score_pieces(SCORE_PARAMETERS(__global const ulong *keys))
{
    __local ulong ahead[TERM_MAX_TOKENS];
    __local long cells[CELLS];
    __local uint listed[GROUP_SIZE * WIDE_TERM_MAX_TOKENS];
    __local uint group_set[GROUP_SET_SIZE];
    __local uint ahead_count, hit_count, any_overflow;

    uint item = get_local_id(0), index = first_piece + get_group_id(0);
    struct piece piece = pieces[index];
    struct term_table table = {shape, buckets, rows};
    __global long *row = results + (size_t)index * row_size;
    uint count = (uint)row[RESULT_TOKENS], columns = shape.columns;
    uint parts = max(GROUP_SIZE / columns, 1U); /* how many cells sum each column */
    for (uint cell = item; cell < parts * columns; cell += GROUP_SIZE)
        cells[cell] = 0;
    /* A document of one piece, as most are, needs no set in global memory. */
    uint set_size =
        shape.once && !piece.seen_size ? min(set_size_for(count, &shape), (uint)GROUP_SET_SIZE) : 0;
    for (uint i = item; i < set_size; i += GROUP_SIZE)
        group_set[i] = 0;
    if (item == 0) {
        uint wanted = count ? 31 - clz(shape.lengths | 1) : 0;
        ahead_count = look_ahead(pieces, index, results, row_size, keys, wanted, ahead);
        hit_count = any_overflow = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint reach = count + ahead_count, own_hits = 0, summed = 0;
    long own_sum = 0;
    bool overflow = false;
    uint rounds_per_token = 1 + shape.has_word_parts * PARTS_PER_TOKEN / WIDE_TERM_MAX_TOKENS;
    uint rounds = (count + GROUP_SIZE - 1) / GROUP_SIZE * rounds_per_token;
    for (uint round = 0; round < rounds; round++) {
        uint first = round / rounds_per_token * GROUP_SIZE + item, turn = round % rounds_per_token;
        uint wanted = first >= count ? 0 : turn ? (1 << WIDE_TERM_MAX_TOKENS) - 1 : shape.lengths;
        ulong key = 0;
        for (uint step = 0, slot; wanted && (turn || first + step < reach); step++, wanted >>= 1) {
            uint last = first + step;
            struct word_part part;
            if (turn == 0)
                key = key_append(key, last < count ? keys[piece.keys + last] : ahead[last - count]);
            else if (word_part_at(stem_bytes[piece.keys + first],
                                  (turn - 1) * WIDE_TERM_MAX_TOKENS + step, &part))
                key = word_part_key(part);
            else
                continue;
            if (!(wanted & 1) || !table_find(&table, key, USE_FILTER, &slot))
                continue;
            if (shape.once &&
                !(set_size ? first_use_in_group(group_set, set_size, slot, &overflow)
                           : first_use(seen + piece.seen, piece.seen_size, slot, &overflow)))
                continue;
            if (columns > 1) {
                listed[atomic_inc(&hit_count) - summed] = slot;
            } else {
                own_sum += table_weight(&table, slot, 0);
                own_hits++;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        uint fresh = hit_count - summed;
        for (uint cell = item; fresh && cell < parts * columns; cell += GROUP_SIZE) {
            long sum = 0;
            for (uint hit = cell / columns; hit < fresh; hit += parts)
                sum += table_weight(&table, listed[hit], cell % columns);
            cells[cell] += sum;
        }
        summed += fresh;
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    if (columns == 1)
        cells[item] = own_sum;
    if (own_hits)
        atomic_add(&hit_count, own_hits);
    if (overflow)
        atomic_or(&any_overflow, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint left = parts; left > 1; left = (left + 1) / 2) {
        uint upper = (left + 1) / 2 * columns + item;
        if (upper < left * columns)
            cells[item] += cells[upper];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    __global long *totals = row + RESULT_TOKENS + totals_offset;
    for (uint column = item; column < columns; column += GROUP_SIZE)
        totals[1 + column] = cells[column];
    if (item == 0) {
        totals[0] = hit_count;
        if (any_overflow)
            row[RESULT_GAVE_UP] = 1;
    }
}
