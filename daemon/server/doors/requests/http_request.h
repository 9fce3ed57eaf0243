/* An HTTP/1 request, from bytes as they come. No I/O. */
#pragma once

#include "server/doors/requests/wire.h"

/* All zeros awaits a request. */
struct request {
    struct buffer head;
    bool has_head, has_body, is_chunked;
    struct chunks chunks; /* a body of known length is read as one chunk, with nothing around it */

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

/* Each takes from `in` what it can use. The second returns the next piece of the body, if any. */
bool request_read_head(struct request *request, struct bytes *in, struct refusal *refusal);
struct bytes request_read_body(struct request *request, struct bytes *in);

static inline bool request_is_whole(const struct request *request)
{
    return request->has_head && (request->is_chunked ? request->chunks.stage == CHUNKS_WHOLE
                                                     : request->chunks.remaining == 0);
}

/* Makes it ready for the next. */
void request_reset(struct request *request);
