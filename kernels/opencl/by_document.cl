/* One work-item per document, as in Reid's report. It suits CPUs, and short documents. */

__kernel void tokenise_documents(TOKENISE_PARAMETERS)
{
    uint index = first_piece + get_global_id(0);
    if (index >= piece_count)
        return;
    struct piece piece = pieces[index];
    struct scanner scanner =
        scanner_start(text + piece.start, piece.end - piece.start, piece.syntax, glyphs);
    struct token token;
    uint count = 0;
    for (; scanner_next(&scanner, &token); count++)
        STORE_KEYS(piece.keys + count, token);
    __global long *row = results + (size_t)index * row_size;
    row[RESULT_GAVE_UP] = scanner.gave_up;
    row[RESULT_TOKENS] = scanner.gave_up ? 0 : count;
}

__kernel void score_documents(SCORE_PARAMETERS(__global const ulong *keys))
{
    uint index = first_piece + get_global_id(0);
    if (index >= piece_count)
        return;
    struct piece piece = pieces[index];
    struct term_table table = {shape, buckets, rows};
    __global long *row = results + (size_t)index * row_size;
    __global long *sums = row + RESULT_TOKENS + totals_offset + 1;
    uint count = (uint)row[RESULT_TOKENS], hits = 0;
    long first_sum = 0;
    bool overflow = false;
    for (uint column = 1; column < shape.columns; column++)
        sums[column] = 0;
    uint set_size = shape.once ? min(piece.seen_size, set_size_for(count, &shape)) : 0;
    for (uint i = 0; i < set_size; i++)
        seen[piece.seen + i] = 0;

    for (uint first = 0; first < count; first++) {
        ulong key = 0;
        uint last = first, lengths = shape.lengths, next_part = 0, slot;
        for (struct word_part part;; last++, lengths >>= 1) {
            if (lengths && last < count) {
                key = key_append(key, keys[piece.keys + last]);
                if (!(lengths & 1))
                    continue;
            } else if (shape.has_word_parts &&
                       word_part_next(stem_bytes[piece.keys + first], &next_part, &part)) {
                key = word_part_key(part);
            } else {
                break;
            }
            if (!table_find(&table, key, USE_FILTER, &slot) ||
                (shape.once && !first_use_alone(seen + piece.seen, set_size, slot, &overflow)))
                continue;
            hits++;
            first_sum += table_weight(&table, slot, 0);
            for (uint column = 1; column < shape.columns; column++)
                sums[column] += table_weight(&table, slot, column);
        }
    }
    sums[-1] = hits;
    sums[0] = first_sum;
    if (overflow)
        row[RESULT_GAVE_UP] = 1;
}
