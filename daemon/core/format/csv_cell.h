/* The cells of a CSV row. */
#pragma once

#include "core/base/buffer.h"

struct cell {
    struct bytes raw; /* with its quotes */
    bool quoted;      /* in full: a cell that only starts with a quote is taken as it stands */
    bool unclosed;    /* its opening quote has no partner */
    bool ends_row;
};

/* Takes a cell from `rest`, and the delimiter or line ending after it. */
struct cell cell_next(struct bytes *rest, uint8_t delimiter);

void cell_unquote(struct cell cell, struct buffer *out);
