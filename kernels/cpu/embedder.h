/* One thread's working space for adding up the rows of an embedding table. */
#pragma once

#include <stdalign.h>

#include "kernels/embedding.h"

#define EMBEDDER_WORDS 512 /* that are taken at a time */
#define EMBEDDER_ROOM (EMBEDDER_WORDS + 64)
#define CACHED_WORD_BYTES 32
#define EMBEDDER_SUBWORDS 1024 /* character n-grams that are taken at a time */
#define SUBWORDS_ROOM (EMBEDDER_SUBWORDS + (CACHED_WORD_BYTES + 2) * (CACHED_WORD_BYTES + 2))

/* A remembered word. The sums of its rows lie before this, as 32 bits each. */
#define ROUNDED_SUMS_BYTES(width) (((width) * sizeof(int32_t) + 7) / 8 * 8)
struct cached_word {
    uint64_t spelling[CACHED_WORD_BYTES / 8];
    uint32_t hash, rows;
};

/* It is followed by its cache. */
struct embedder {
    struct embedding_table table;
    size_t entry_bytes, entry_count;
    uint32_t history; /* leading hashes of words from earlier, for n-grams across the edge */
    uint32_t starts[EMBEDDER_ROOM], ends[EMBEDDER_ROOM];
    struct embedded_word {
        const uint8_t *at;
        uint64_t key;
        uint32_t size, place;
    } words[EMBEDDER_ROOM];
    uint32_t hashes[EMBEDDING_LONGEST_NGRAM + EMBEDDER_ROOM];
    uint64_t ngrams[EMBEDDING_LONGEST_NGRAM + EMBEDDER_ROOM];
    uint32_t rows[EMBEDDING_LONGEST_NGRAM + EMBEDDER_ROOM];
    uint32_t subwords[SUBWORDS_ROOM], subword_rows[SUBWORDS_ROOM];
    alignas(64) uint8_t cache[];
};

size_t embedder_bytes(const struct embedding_shape *shape);

/* `memory` is that many zeros, aligned to 64. */
struct embedder *embedder_start(void *memory, const struct embedding_table *table);
