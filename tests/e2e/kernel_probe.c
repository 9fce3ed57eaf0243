/* Prints a digest of the token keys of standard input, from the best kernel of this processor. */
#include <stdio.h>

#include "kernels/cpu/kernel.h"

static uint8_t text[(1 << 20) + KERNEL_PADDING];
static struct stretch stretch;

int main(void)
{
    uint64_t tokens = 0, digest = 0;
    stretch_start(&stretch, text, fread(text, 1, 1 << 20, stdin), SYNTAX_MARKUP, WANT_WHOLE);
    while (stretch_advance(&stretch, cpu_kernel_at(0), 1))
        for (size_t i = 0; i < stretch.count; i++, tokens++)
            digest = key_absorb(digest, keys_get(&stretch.whole, i), 0);
    printf("%ju tokens, digest %jx\n", (uintmax_t)tokens, (uintmax_t)digest);
    return 0;
}
