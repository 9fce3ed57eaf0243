#include "core/format/csv_cell.h"

#define SEARCH_STEP 512

/* `text` starts with the opening one. */
static size_t find_closing_quote(struct bytes text)
{
    size_t at = 1;
    while ((at = bytes_find(text, at, '"')) + 1 < text.size && text.at[at + 1] == '"')
        at += 2;
    return at;
}

/* In steps, since either byte may be far off, or absent. */
static size_t find_cell_end(struct bytes text, size_t from, uint8_t delimiter)
{
    for (;; from += SEARCH_STEP) {
        struct bytes step = bytes_first(text, from + SEARCH_STEP);
        size_t end = bytes_find(bytes_first(step, bytes_find(step, from, delimiter)), from, '\n');
        if (end < step.size || end == text.size)
            return end;
    }
}

struct cell cell_next(struct bytes *rest, uint8_t delimiter)
{
    bool opens = bytes_start_with(*rest, "\"");
    size_t closing = opens ? find_closing_quote(*rest) : 0;
    struct cell cell = {.unclosed = opens && closing == rest->size};
    size_t end = find_cell_end(*rest, cell.unclosed ? 0 : closing, delimiter);
    cell.ends_row = end == rest->size || rest->at[end] == '\n';
    cell.raw = cell.ends_row ? bytes_chomp(bytes_first(*rest, end)) : bytes_first(*rest, end);
    cell.quoted = opens && !cell.unclosed && bytes_trim(cell.raw).size == closing + 1;
    *rest = bytes_after(*rest, end + 1);
    return cell;
}

void cell_unquote(struct cell cell, struct buffer *out)
{
    if (!cell.quoted) {
        buffer_add_bytes(out, cell.raw);
        return;
    }
    struct bytes inside = bytes_after(bytes_trim(cell.raw), 1);
    for (inside.size--; inside.size;) {
        size_t quote = bytes_find(inside, 0, '"');
        buffer_add_bytes(out, bytes_first(inside, quote + 1));
        inside = bytes_after(inside, quote + 2);
    }
}
