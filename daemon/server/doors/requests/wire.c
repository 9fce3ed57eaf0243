#include "server/doors/requests/wire.h"

#include "core/text/header.h"

#define LONGEST_CHUNK_LINE KIB

enum head_state head_read(struct buffer *head, struct bytes *in)
{
    while (bytes_has(*in, '\n') && head->size <= MOST_HEAD_BYTES) {
        struct bytes line = bytes_first(*in, bytes_find(*in, 0, '\n') + 1);
        *in = bytes_after(*in, line.size);
        if (bytes_chomp(line).size)
            buffer_add_bytes(head, line);
        else if (head->size)
            return HEAD_WHOLE;
    }
    return head->size + in->size <= MOST_HEAD_BYTES ? HEAD_PARTIAL : HEAD_TOO_LONG;
}

static void read_line(struct chunks *chunks, struct bytes line)
{
    if (chunks->stage == CHUNKS_TRAILER) {
        chunks->stage = line.size ? CHUNKS_TRAILER : CHUNKS_WHOLE;
    } else if (chunks->stage == CHUNK_END) {
        chunks->stage = line.size ? CHUNKS_MALFORMED : CHUNK_SIZE;
    } else if (bytes_as_count(header_token(line), 16, &chunks->remaining)) {
        chunks->stage = chunks->remaining ? CHUNK_DATA : CHUNKS_TRAILER;
        chunks->says_ieof = bytes_search(line, 0, "ieof") < line.size;
    } else {
        chunks->stage = CHUNKS_MALFORMED;
    }
}

struct bytes chunks_read(struct chunks *chunks, struct bytes *in)
{
    while (chunks->stage != CHUNK_DATA && chunks->stage < CHUNKS_WHOLE) {
        if (!bytes_has(*in, '\n')) {
            chunks->stage = in->size > LONGEST_CHUNK_LINE ? CHUNKS_MALFORMED : chunks->stage;
            break;
        }
        read_line(chunks, bytes_chomp(bytes_cut(in, '\n')));
    }
    if (chunks->stage != CHUNK_DATA)
        return bytes_first(*in, 0);
    const struct bytes data = bytes_first(*in, chunks->remaining);
    *in = bytes_after(*in, data.size);
    if ((chunks->remaining -= data.size) == 0)
        chunks->stage = CHUNK_END;
    return data;
}

void chunk_write(struct bytes data, struct buffer *out)
{
    if (data.size == 0)
        return;
    buffer_print(out, "%zx\r\n", data.size);
    buffer_add_bytes(out, data);
    buffer_add_text(out, "\r\n");
}
