/* The part of embedding_loops.h for tables with character n-grams. A word is then dozens of rows,
 * so its sums are cached. The words that the cache lacks are worked out together, so that their
 * table reads overlap. */
#pragma once

#define ASCII_WORD_BYTES 30 /* with its brackets, a whole number of vectors */

INLINED struct cached_word *cached_in(uint8_t *entry, size_t width)
{
    return (struct cached_word *)(entry + ROUNDED_SUMS_BYTES(width));
}

INLINED bool is_spelled(const struct cached_word *cached, const uint64_t *spelling)
{
#ifdef __AVX2__
    const __m256i differences = _mm256_xor_si256(_mm256_loadu_si256((const void *)cached->spelling),
                                                 _mm256_loadu_si256((const void *)spelling));
    return _mm256_testz_si256(differences, differences);
#else
    return memcmp(cached->spelling, spelling, CACHED_WORD_BYTES) == 0;
#endif
}

/* The hashes of a word of one-byte characters: all those of one length at once. */
INLINED size_t hash_ascii_subwords(const struct embedding_shape *shape, struct embedded_word word,
                                   uint32_t *out)
{
    uint8_t bracketed[2 * (ASCII_WORD_BYTES + 2)] = {'<'};
    uint32_t hashes[ASCII_WORD_BYTES + 3];
    size_t count = 0;
    memcpy(bracketed + 1, word.at, ASCII_WORD_BYTES + 2);
    bracketed[word.size + 1] = '>';
    for (size_t i = 0; i < ASCII_WORD_BYTES + 3; i++)
        hashes[i] = HASH_START;
    for (uint32_t length = 1; length <= shape->longest && length <= ASCII_WORD_BYTES + 2;
         length++) {
        for (size_t i = 0; i < ASCII_WORD_BYTES + 2; i++)
            hashes[i] = (hashes[i] ^ bracketed[i + length - 1]) * HASH_PRIME;
        if (length < shape->shortest)
            continue;
        if (length == 1) { /* a bracket alone is no n-gram */
            memcpy(out + count, hashes + 1, (ASCII_WORD_BYTES + 2) * sizeof *out);
            count += word.size;
        } else {
            memcpy(out + count, hashes, (ASCII_WORD_BYTES + 2) * sizeof *out);
            count += word.size + 3 > length ? word.size + 3 - length : 0;
        }
    }
    return count;
}

/* For a word that the cache can hold. */
INLINED size_t hash_subwords(const struct embedding_shape *shape, struct embedded_word word,
                             uint32_t *out)
{
    uint64_t bytes[CACHED_WORD_BYTES / 8];
    size_t count = 0;
    load_spelling(word.at, word.size, CACHED_WORD_BYTES / 8, bytes);
    if (word.key == end_word_key())
        return 0;
    if (word.size <= ASCII_WORD_BYTES &&
        !((bytes[0] | bytes[1] | bytes[2] | bytes[3]) & 0x8080808080808080))
        return hash_ascii_subwords(shape, word, out);
    for (struct subwords all = subwords_start(word.at, word.size); subwords_next(&all, shape);)
        out[count++] = all.hash;
    return count;
}

/* Lists the rows of the hashes in `subwords`, and replaces each hash, and the place after the last,
 * with how many real rows came before it. */
INLINED void list_subword_rows(struct embedder *embedder, size_t width, size_t count)
{
    const struct embedding_table table = embedder->table;
    const uint32_t buckets = table.shape.buckets, reciprocal = UINT32_MAX / buckets;
    uint32_t *subwords = embedder->subwords, *rows = embedder->subword_rows + 1, listed = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t rest =
            subwords[i] - (uint32_t)((uint64_t)subwords[i] * reciprocal >> 32) * buckets;
        subwords[i] = rest < buckets ? rest : rest - buckets;
    }
    for (size_t i = 0; table.shape.is_pruned && i < count; i++)
        __builtin_prefetch(&table.kept[subwords[i] / 32]);
    for (size_t i = 0; i < count; i++) {
        const uint32_t bucket = subwords[i];
        subwords[i] = listed;
        listed += bucket_row(&table, bucket, &rows[i]);
    }
    for (size_t i = 0; width <= 16 && i < count; i++)
        __builtin_prefetch(table.rows + rows[i] * width);
    subwords[count] = listed;
}

/* Caches as many of the missing words as there is room to work out at once. Returns how many. */
INLINED size_t cache_words(struct embedder *embedder, size_t width, const uint32_t *missing,
                           size_t most)
{
    const struct embedding_table *table = &embedder->table;
    size_t count = 0, hashed = 0;
    for (; count < most && hashed < EMBEDDER_SUBWORDS; count++) {
        struct embedded_word *word = &embedder->words[missing[count]];
        __builtin_prefetch(&table->groups[home_group(&table->shape, word->key)]);
        hashed += hash_subwords(&table->shape, *word, embedder->subwords + hashed);
        word->place = (uint32_t)hashed;
    }
    list_subword_rows(embedder, width, hashed);
    for (size_t i = 0, start = 0, end; i < count; i++, start = end) {
        const struct embedded_word word = embedder->words[missing[i]];
        const int32_t row = vocabulary_row(table, word.key);
        uint8_t *entry = cache_entry(embedder, word.key);
        struct cached_word *cached = cached_in(entry, width);
        uint32_t *rows = embedder->subword_rows + start; /* on the last of the word before */
        end = word.place;
        rows[0] = row_or_blank(&table->shape, (uint32_t)row, row >= 0);
        cached->rows = embedder->subwords[end] - embedder->subwords[start] + (row >= 0);
        cached->hash = hash_for_ngrams(embedder, word);
        const bool fits = row != WORD_IS_LABEL && cached->rows <= EMBEDDING_SAFE_ROWS;
        load_spelling(word.at, fits ? word.size : 0, CACHED_WORD_BYTES / 8, cached->spelling);
        sum_rows(table, width, rows, fits ? 1 + end - start : 0, (int32_t *)entry);
    }
    return count;
}

/* Whether the cache has the word. Sets its spelling, and where it belongs. */
INLINED bool is_cached(struct embedder *embedder, size_t width, struct embedded_word word,
                       uint64_t *spelling, uint8_t **entry)
{
    const bool is_short = word.size <= CACHED_WORD_BYTES;
    *entry = cache_entry(embedder, word.key);
    load_spelling(word.at, is_short ? word.size : 0, CACHED_WORD_BYTES / 8, spelling);
    return is_short & is_spelled(cached_in(*entry, width), spelling);
}

/* A missing word gets its spelling into the cache at once, so that it is listed only once. */
INLINED void fill_cache(struct embedder *embedder, size_t width, size_t count)
{
    uint64_t spelling[CACHED_WORD_BYTES / 8];
    uint32_t *missing = embedder->rows;
    uint8_t *entry;
    size_t listed = 0;
    for (size_t first = 0; first < count; first += 64) {
        const struct embedded_word *words = embedder->words + first;
        uint64_t bits = 0;
        for (size_t i = 0; i < 64 && first + i < count; i++)
            bits |= (uint64_t)!is_cached(embedder, width, words[i], spelling, &entry) << i;
        for (; bits; bits &= bits - 1) {
            const size_t i = (size_t)__builtin_ctzll(bits);
            if (is_cached(embedder, width, words[i], spelling, &entry) ||
                words[i].size > CACHED_WORD_BYTES)
                continue;
            memcpy(cached_in(entry, width)->spelling, spelling, sizeof spelling);
            missing[listed++] = (uint32_t)(first + i);
        }
    }
    for (size_t done = 0; done < listed;)
        done += cache_words(embedder, width, missing + done, listed - done);
}

/* For a word that is too long to cache, or that another has just pushed out. False for a label. */
static bool add_uncached_word(struct embedder *embedder, struct embedded_word word, int64_t *totals)
{
    const struct embedding_table *table = &embedder->table;
    const size_t width = table->shape.width;
    const int32_t row = vocabulary_row(table, word.key);
    if (row == WORD_IS_LABEL)
        return false;
    total_rows(table, width, &(uint32_t){(uint32_t)row}, row >= 0, totals);
    struct subwords all = subwords_start(word.at, word.size);
    for (bool has_more = word.key != end_word_key(); has_more;) {
        size_t count = 0;
        while (count < EMBEDDER_SUBWORDS && (has_more = subwords_next(&all, &table->shape)))
            embedder->subwords[count++] = all.hash;
        list_subword_rows(embedder, width, count);
        total_rows(table, width, embedder->subword_rows + 1, count, totals);
    }
    return true;
}

/* Returns how many hashes it has stored. */
INLINED size_t add_subwords(struct embedder *embedder, size_t width, size_t count, uint32_t *hashes,
                            int64_t *totals)
{
    size_t hashed = 0;
    int64_t rows = 0;
    fill_cache(embedder, width, count);
    for (size_t i = 0; i < count; i++) {
        const struct embedded_word word = embedder->words[i];
        uint64_t spelling[CACHED_WORD_BYTES / 8];
        uint8_t *entry;
        if (is_cached(embedder, width, word, spelling, &entry)) {
            const struct cached_word *cached = cached_in(entry, width);
            add_sums(totals, width, (const int32_t *)entry);
            rows += cached->rows;
            hashes[hashed++] = cached->hash;
        } else if (add_uncached_word(embedder, word, totals)) {
            hashes[hashed++] = hash_for_ngrams(embedder, word);
        }
    }
    totals[0] += rows;
    return hashed;
}
