#include "server/net/query.h"

#include "core/text/transfer.h"

bool query_read(const struct option_row *rows, struct bytes query, struct buffer *storage,
                struct error *error)
{
    const char *given[MAX_OPTION_ROWS] = {0};
    buffer_room(storage, 2 * query.size); /* so that it never moves */
    while (query.size) {
        char *assignment = (char *)storage->data + storage->size;
        percent_decode(bytes_cut(&query, '&'), true, storage);
        buffer_add_byte(storage, 0);
        if (*assignment && !option_assign(rows, assignment, given, error))
            return false;
    }
    return true;
}
