#include "tools/train/corpus.h"

#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"

#define MAX_DOCUMENTS (UINT32_MAX - 1)

bool corpus_open(struct corpus *corpus, struct error *error)
{
    *corpus = (struct corpus){scratch_file_open(error)};
    return corpus->fd >= 0;
}

static bool write_out(struct corpus *corpus, struct error *error)
{
    bool written = file_write(corpus->fd, buffer_bytes(&corpus->unwritten)) ||
                   fail(error, "cannot write a scratch file: %m; TMPDIR names another directory");
    corpus->unwritten.size = 0;
    return written;
}

bool corpus_add(struct corpus *corpus, struct bytes name, struct bytes text, struct error *error)
{
    uint32_t label = 0;
    while (label < corpus->label_count && !bytes_are(name, corpus->labels[label].name))
        label++;
    if (label == MAX_TRAINED_LABELS)
        return fail(error,
                    "there are more than %d labels, such as \"%.*s\"; is --label-field right?",
                    MAX_TRAINED_LABELS, BYTES_SHOWN(name));
    if (corpus->count == MAX_DOCUMENTS)
        return fail(error, "there are more than %u documents", MAX_DOCUMENTS);
    if (label == corpus->label_count)
        corpus->labels[corpus->label_count++].name = memory_print("%.*s", (int)name.size, name.at);
    corpus->labels[label].documents++;
    corpus->labels[label].bytes += text.size;

    if ((corpus->count & (corpus->count - 1)) == 0)
        corpus->entries =
            memory_resize(corpus->entries, 2 * corpus->count, sizeof *corpus->entries);
    corpus->entries[corpus->count++] = (struct entry){corpus->bytes, (uint32_t)text.size, label};
    corpus->bytes += text.size;
    buffer_add_bytes(&corpus->unwritten, text);
    return corpus->unwritten.size < MIB || write_out(corpus, error);
}

static void sort_labels(struct corpus *corpus)
{
    struct label sorted[MAX_TRAINED_LABELS];
    uint32_t places[MAX_TRAINED_LABELS] = {0};
    for (size_t i = 0; i < corpus->label_count; i++) {
        for (size_t other = 0; other < corpus->label_count; other++)
            places[i] += strcmp(corpus->labels[other].name, corpus->labels[i].name) < 0;
        sorted[places[i]] = corpus->labels[i];
    }
    memcpy(corpus->labels, sorted, corpus->label_count * sizeof *sorted);
    for (size_t i = 0; i < corpus->count; i++)
        corpus->entries[i].label = places[corpus->entries[i].label];
}

bool corpus_close(struct corpus *corpus, struct error *error)
{
    if (corpus->label_count == 0)
        return fail(error, "there is no labelled document to learn from");
    if (corpus->label_count == 1)
        return fail(error,
                    "every document has the label \"%s\"; training needs at least two labels",
                    corpus->labels[0].name);
    sort_labels(corpus);
    bool written = write_out(corpus, error);
    buffer_free(&corpus->unwritten);
    return written;
}

void corpus_read(const struct corpus *corpus, size_t index, struct buffer *text)
{
    const struct entry *entry = &corpus->entries[index];
    text->size = 0;
    uint8_t *room = buffer_room(text, entry->size);
    while (text->size < entry->size) {
        ssize_t got = pread(corpus->fd, room + text->size, entry->size - text->size,
                            (off_t)(entry->offset + text->size));
        if (got <= 0) {
            log_error("cannot read a scratch file: %m");
            _exit(EXIT_NOT_DONE);
        }
        text->size += (size_t)got;
    }
}

void corpus_free(struct corpus *corpus)
{
    if (corpus->fd >= 0)
        close(corpus->fd);
    for (size_t i = 0; i < corpus->label_count; i++)
        free(corpus->labels[i].name);
    buffer_free(&corpus->unwritten);
    free(corpus->entries);
}
