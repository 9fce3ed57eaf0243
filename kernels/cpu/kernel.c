#include "kernels/cpu/kernel.h"

#include <string.h>

const struct cpu_kernel *cpu_kernel_at(size_t rank)
{
    const struct cpu_kernel *ranked[3];
    size_t count = 0;
#ifdef __x86_64__
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
    if (avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        ranked[count++] = &avx512_kernel;
    if (avx2)
        ranked[count++] = &avx2_kernel;
#elif defined(__aarch64__)
    ranked[count++] = &neon_kernel;
#endif
    ranked[count++] = &plain_kernel;
    return rank < count ? ranked[rank] : NULL;
}

const struct cpu_kernel *cpu_kernel_named(const char *name)
{
    const struct cpu_kernel *kernel;
    for (size_t rank = 0; (kernel = cpu_kernel_at(rank)); rank++)
        if (strcmp(kernel->name, name) == 0)
            break;
    return kernel;
}

void stretch_start(struct stretch *stretch, const uint8_t *text, size_t size,
                   enum text_syntax syntax, unsigned wanted)
{
    stretch->scanner = scanner_start(text, size, syntax, glyph_table);
    stretch->wanted = wanted;
    stretch->salt += 0x9e3779b97f4a7c15;
    stretch->finished = stretch->in_tag = false;
    stretch->history = stretch->count = stretch->carried = 0;
}

bool stretch_advance(struct stretch *stretch, const struct cpu_kernel *kernel, uint32_t max_tokens)
{
    if (stretch->finished)
        return false;
    uint32_t keep = stretch->count < max_tokens ? stretch->count : max_tokens - 1;
    for (uint32_t i = 0, from = stretch->count - keep; i < keep; i++, from++) {
        keys_set(&stretch->stems, i, keys_get(&stretch->stems, from));
        keys_set(&stretch->whole, i, keys_get(&stretch->whole, from));
    }
    stretch->history = stretch->count = keep;
    stretch->part_count = 0;
    kernel->tokenise(stretch);
    return !stretch->scanner.gave_up;
}

uint32_t stretch_read_baudot(struct stretch *stretch, struct keys *keys,
                             struct baudot_reader *shared, uint32_t most_words)
{
    struct baudot_reader reader = *shared; /* a copy cannot alias `keys` */
    uint32_t words = 0, count = 0;
    for (uint64_t word; count < STRETCH_BYTES / 4 && (word = baudot_next_word(&reader)); words++) {
        uint32_t terms = baudot_push(&reader, word, most_words);
        for (uint32_t i = 0; i < BAUDOT_MAX_WORDS; i++)
            keys_set(keys, count + i, baudot_key(reader.recent[i]));
        count += terms;
    }
    *shared = reader;
    stretch->history = stretch->part_count = 0;
    stretch->count = count;
    return words;
}
