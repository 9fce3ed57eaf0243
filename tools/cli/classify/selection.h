/* --keep, --drop and --annotate: which records are written, and what is added to them. */
#pragma once

#include "run/engine/event.h"

struct selection {
    struct text_list keep, drop; /* each is [NAME:]LABEL[,LABEL]... */
    const char *annotation_key;
    const struct event_style *style;
    bool keeps_encoding; /* else records become UTF-8 */

    struct buffer rules; /* struct rule */
    struct buffer quoted_key;
};

static inline bool selection_is_asked_for(const struct selection *selection)
{
    return selection->keep.count || selection->drop.count || selection->annotation_key;
}

bool selection_resolve(struct selection *selection, const struct model_set *models,
                       struct error *error);

/* Renders a chosen record, and nothing for the others. */
struct renderer selection_renderer(const struct selection *selection);

void selection_free(struct selection *selection);
