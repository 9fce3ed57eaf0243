/* The portable kernel. Every other one must give the same bits. */
#include "kernels/cpu/kernel.h"

static void tokenise(struct stretch *stretch)
{
    struct scanner scanner = stretch->scanner;
    struct token token = {0};
    uint32_t count = stretch->count;
    while (count < STRETCH_BYTES / 4 && scanner_next(&scanner, &token)) {
        keys_set(&stretch->stems, count, token.stem);
        keys_set(&stretch->whole, count++, token.whole);
    }
    stretch->scanner = scanner;
    stretch->count = count;
    stretch->finished = scanner.at == scanner.end;
}

static size_t find(const struct term_table *shared, struct stretch *stretch, uint32_t *slots)
{
    const struct term_table table = *shared; /* a copy cannot alias `slots` */
    const struct keys *tokens = table.shape.exact ? &stretch->whole : &stretch->stems;
    const uint32_t history = stretch->history, count = stretch->count;
    size_t found = 0;
    for (uint32_t first = 0; first < count; first++) {
        uint64_t key = 0;
        uint32_t lengths = table.shape.lengths;
        for (uint32_t last = first; lengths && last < count; last++, lengths >>= 1) {
            key = key_append(key, keys_get(tokens, last));
            if ((lengths & 1) && last >= history)
                found += table_find(&table, key, true, &slots[found]);
        }
    }
    return found;
}

static void add(const struct term_table *table, const uint32_t *slots, size_t count,
                int64_t *restrict sums)
{
    for (size_t i = 0; i < count; i++)
        for (uint32_t column = 0; column < table->shape.columns; column++)
            sums[column] += table_weight(table, slots[i], column);
}

static size_t copy_json_run(const uint8_t *in, size_t size, uint8_t *out)
{
    size_t at = 0;
    for (; at < size && in[at] != '"' && in[at] != '\\'; at++)
        out[at] = in[at];
    return at;
}

const struct cpu_kernel plain_kernel = {"plain", tokenise, find, add, copy_json_run};
