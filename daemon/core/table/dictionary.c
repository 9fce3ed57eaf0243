#include "core/table/dictionary.h"

#include "core/text/normalise.h"

uint64_t term_key(struct bytes spelling, bool whole, uint32_t *tokens)
{
    uint64_t key = 0;
    for (*tokens = 0; spelling.size; ++*tokens)
        key = key_append(key, spelled_token_key(bytes_cut(&spelling, ' '), whole));
    return key;
}

uint32_t row_bytes_for(bool exact, uint32_t columns)
{
    uint32_t needed = exact ? 8 + 8 * columns : TRAINED_KEY_BYTES + 2 * columns, bytes = 8;
    while (bytes < needed)
        bytes += LESSER(bytes, 64);
    return bytes;
}

struct term_table empty_table(void)
{
    static const uint64_t nothing[KERNEL_PADDING];
    const struct table_shape shape = {.exact = true,
                                      .lengths = 1,
                                      .columns = 1,
                                      .slots = 1,
                                      .row_bytes = row_bytes_for(true, 1),
                                      .bucket_shift = 31};
    return (struct term_table){shape, (const void *)nothing, (const void *)nothing};
}

bool tables_count_tokens(const struct term_table *tables, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!tables[i].shape.baudot_words)
            return true;
    return false;
}
