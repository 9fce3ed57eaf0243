/* What a model sees of a mail. Other filters and mail clients write their own verdicts into the
 * header, and a model that learnt those would only repeat them. */
#pragma once

#include <jansson.h>

#include "core/base/buffer.h"
#include "core/base/option.h"

/* It borrows from the facts that it was read from. */
struct mail_view {
    bool is_body_only;
    const json_t *ignored_headers; /* names, in which * stands for anything */
    const json_t *subject_tags;    /* words, as in [SPAM] or ***SPAM*** */
    uint64_t fingerprint;
};

/* New facts, with the usual names and words and these as well. */
json_t *mail_view_facts(bool is_body_only, const struct text_list *headers,
                        const struct text_list *subject_tags);

/* False if the facts are not a view's. */
bool mail_view_read(struct mail_view *view, json_t *facts);

/* Which names were ignored lately. It belongs to one thread, and all zeros is ready for use. */
struct name_cache {
    uint64_t entries[512];
};

/* Of a mail's text, which starts with that much header. The result is the text itself, a part of
 * it, or what was put in `out`. */
struct bytes mail_view_apply(const struct mail_view *view, struct bytes text, size_t header_size,
                             struct name_cache *cache, struct buffer *out);
