/* An HTTP/1 request, from bytes as they come. No I/O. */
#pragma once

#include "core/base/buffer.h"

enum request_stage {
    REQUEST_HEAD,
    REQUEST_BODY,
    REQUEST_CHUNK_SIZE,
    REQUEST_CHUNK,
    REQUEST_CHUNK_END,
    REQUEST_TRAILER,
    REQUEST_WHOLE,
};

/* All zeros awaits a request. */
struct request {
    enum request_stage stage;
    struct buffer head, body;
    uint64_t remaining; /* of the body or the chunk */

    /* In the head. */
    struct bytes method, path, query, host, origin, content_type;
    bool is_old; /* HTTP/1.0 */
    bool closes, expects_consent;
};

/* Why a request is refused. */
struct refusal {
    int status;
    struct error why;
};

/* False, like fail(). */
#define refuse_request(refusal, code, ...) \
    ((refusal)->status = (code), fail(&(refusal)->why, __VA_ARGS__))

/* Takes from `in` what it can use, up to the end of the head or of the request. */
bool request_read(struct request *request, struct bytes *in, size_t most_body_bytes,
                  struct refusal *refusal);

/* Makes it ready for the next. */
void request_reset(struct request *request);
