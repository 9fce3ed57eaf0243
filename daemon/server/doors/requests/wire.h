/* What HTTP and its imitators have in common, read from bytes as they come: a head of lines that
 * ends with a blank one, and a body in chunks. No I/O. */
#pragma once

#include "core/base/buffer.h"

#define MOST_HEAD_BYTES (32 * KIB)

enum head_state {
    HEAD_PARTIAL,
    HEAD_WHOLE,
    HEAD_TOO_LONG,
};

/* Moves whole lines from `in` to the head, and drops the blank one. */
enum head_state head_read(struct buffer *head, struct bytes *in);

/* All zeros awaits the first chunk. */
struct chunks {
    enum {
        CHUNK_SIZE,
        CHUNK_DATA,
        CHUNK_END,
        CHUNKS_TRAILER,
        CHUNKS_WHOLE,
        CHUNKS_MALFORMED,
    } stage;
    uint64_t remaining; /* of the chunk */
    bool says_ieof;     /* as the last one of an ICAP preview does, if that is all of the body */
};

/* Takes the next piece of the body from `in`. Empty if it needs more, or has no more to give. */
struct bytes chunks_read(struct chunks *chunks, struct bytes *in);

/* Appends a chunk. An empty one is left out, since it would end the body. */
void chunk_write(struct bytes data, struct buffer *out);
#define LAST_CHUNK "0\r\n\r\n"
