/* The rules for labels that all formats share. */
#pragma once

#include "core/format/format.h"

/* For a format that finds a list: notes a label after the first. */
void labels_add_other(struct decoder *decoder, struct bytes label);

/* Checks what the format found, or takes the input's own label, and sets the document's. */
bool labels_settle(const struct layout *layout, struct decoder *decoder, struct document *document);

/* Takes the next from a document's labels, when all were wanted. */
static inline struct bytes labels_next(struct bytes *labels)
{
    return bytes_cut(labels, 0);
}
