#include "tools/cli/similar/ngram_file.h"

/* `count`; or `year, count, volumes`; or any number of `year,count,volumes`. */
static bool sum_counts(struct bytes fields, double *sum)
{
    uint64_t year, count, volumes;
    *sum = 0;
    if (bytes_as_count(fields, 10, &count)) {
        *sum = (double)count;
        return true;
    }
    uint8_t separator = bytes_has(fields, ',') ? ',' : '\t';
    do {
        struct bytes entry = separator == ',' ? bytes_cut(&fields, '\t') : bytes_cut(&fields, '\n');
        if (!bytes_as_count(bytes_cut(&entry, separator), 10, &year) ||
            !bytes_as_count(bytes_cut(&entry, separator), 10, &count) ||
            !bytes_as_count(entry, 10, &volumes))
            return false;
        *sum += (double)count;
    } while (fields.size);
    return true;
}

enum ngram_line ngram_parse(struct word_reader *reader, struct normaliser *normaliser,
                            struct bytes line, size_t length, struct ngram *ngram,
                            const char **reason)
{
    struct bytes fields = bytes_trim(line), words = bytes_trim(bytes_cut(&fields, '\t'));
    size_t found = 0;
    bool only_letters = true;
    if (words.size == 0)
        return NGRAM_SKIPPED;
    *reason = "expected words, a tab and a count, or counts by year as Google Books has them";
    if (!sum_counts(fields, &ngram->count))
        return NGRAM_MALFORMED;
    for (; words.size; found++) {
        reader->rest = normalise(normaliser, bytes_cut(&words, ' '), SYNTAX_PLAIN);
        const struct word *word = word_reader_next(reader);
        only_letters &= word && !reader->pause && reader->rest.size == 0;
        if (word && found < length)
            ngram->words[found] = *word;
    }
    *reason = length == 1 ? "expected one word, as in a file of unigrams"
                          : "expected three words, as in a file of trigrams";
    return found != length ? NGRAM_MALFORMED : only_letters ? NGRAM_COUNTED : NGRAM_SKIPPED;
}
