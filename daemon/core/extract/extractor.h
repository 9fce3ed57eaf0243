/* Turns the files within a document into its text, within one budget, and lists them. */
#pragma once

#include <locale.h>

#include "core/extract/options.h"
#include "core/extract/parts.h"
#include "core/text/body.h"

/* Working space for one thread. All zeros is ready for use. */
struct extractor {
    struct body_reader bodies;
    locale_t locale;   /* in which libarchive gives names as UTF-8 */
    bool may_not_wait; /* for a converter */

    /* Of the present document. */
    const struct extract_options *options;
    size_t max_text_bytes;
    struct buffer parts, names;
    size_t open, depth; /* the part that is being read, and how many are */
    size_t unpacked_bytes, text_bytes;
    uint64_t deadline;
    bool needs_converter; /* and may not wait for it, so its text is incomplete */
};

/* Before each document. `options` may be NULL. */
void extractor_begin(struct extractor *extractor, const struct extract_options *options,
                     size_t max_text_bytes);

/* After it, when `text` has been cut out of the buffer that was filled. */
struct parts extractor_finish(struct extractor *extractor, const struct buffer *filled,
                              struct bytes text);

locale_t extractor_locale(struct extractor *extractor);

/* Gives back what is larger than `keep`; with 0, everything. */
void extractor_reset(struct extractor *extractor, size_t keep);

struct stored_file {
    struct bytes name, data;
    bool name_is_text;   /* of the document, as an attachment's is */
    enum media media;    /* that its sender declared */
    const char *charset; /* likewise */
    enum unread unread;  /* why `data` is not all of it */
};

/* Lists it, and appends its text. False, with nothing done, if no more parts can be listed. */
bool extract_file(struct extractor *extractor, const struct stored_file *file, struct buffer *out);

/* The rest are for the readers of each type. They append text, and say what became of the file. */
struct extraction {
    const char *type;
    enum unread unread;
};

/* As the text of the open part. */
struct extraction extract_content(struct extractor *extractor, const struct stored_file *file,
                                  struct buffer *out);

/* Whether the document's time, or its room for text, has run out. */
enum unread extractor_check(const struct extractor *extractor, const struct buffer *out);

static inline size_t extractor_text_room(const struct extractor *extractor,
                                         const struct buffer *out)
{
    return extractor->max_text_bytes - LESSER(out->size, extractor->max_text_bytes);
}

static inline size_t extractor_unpacking_room(const struct extractor *extractor)
{
    const size_t most = extractor->options->max_unpacked_bytes;
    return most - LESSER(extractor->unpacked_bytes, most);
}
