#include "server/doors/requests/http_request.h"

#include "core/base/option.h"
#include "core/text/header.h"

static bool parse_first_line(struct request *request, struct bytes line, struct refusal *refusal)
{
    request->method = bytes_cut(&line, ' ');
    request->query = bytes_cut(&line, ' ');
    request->path = bytes_cut(&request->query, '?');
    request->closes = request->is_old = bytes_are(line, "HTTP/1.0");
    return (bytes_start_with(request->path, "/") &&
            (request->is_old || bytes_are(line, "HTTP/1.1"))) ||
           refuse_request(refusal, 400, "expected a request such as GET /healthz HTTP/1.1");
}

/* Whatever a proxy might read in another way than we do is refused. */
static bool parse_field(struct request *request, struct field field, struct refusal *refusal)
{
    bool is_length = bytes_are_caseless(field.name, "content-length");
    if (is_length || bytes_are_caseless(field.name, "transfer-encoding")) {
        if (request->has_body ||
            !(is_length ? bytes_as_count(field.value, 10, &request->chunks.remaining)
                        : bytes_are_caseless(field.value, "chunked")))
            return refuse_request(refusal, 400, "expected one Content-Length, or chunks");
        request->has_body = true;
        request->is_chunked = !is_length;
        request->chunks.stage = is_length ? CHUNK_DATA : CHUNK_SIZE;
    } else if (bytes_are_caseless(field.name, "host")) {
        if (request->host.at)
            return refuse_request(refusal, 400, "expected one Host");
        request->host = field.value;
    } else if (bytes_are_caseless(field.name, "origin")) {
        request->origin = field.value;
    } else if (bytes_are_caseless(field.name, "content-type")) {
        request->content_type = field.value;
    }
    request->closes |=
        bytes_are_caseless(field.name, "connection") && bytes_are_caseless(field.value, "close");
    request->expects_consent |= bytes_are_caseless(field.name, "expect");
    return true;
}

static bool parse_head(struct request *request, struct refusal *refusal)
{
    struct bytes rest = buffer_bytes(&request->head);
    bool good = parse_first_line(request, bytes_chomp(bytes_cut(&rest, '\n')), refusal);
    for (struct field field; good && header_next(&rest, &field);)
        good = parse_field(request, field, refusal);
    return good && (rest.size == 0 || refuse_request(refusal, 400, "the header is malformed"));
}

bool request_read_head(struct request *request, struct bytes *in, struct refusal *refusal)
{
    const enum head_state state = head_read(&request->head, in);
    if (state == HEAD_TOO_LONG)
        return refuse_request(refusal, 431, "the header exceeds %s",
                              size_text(MOST_HEAD_BYTES).text);
    request->has_head = state == HEAD_WHOLE;
    return !request->has_head || parse_head(request, refusal);
}

struct bytes request_read_body(struct request *request, struct bytes *in)
{
    return request_is_whole(request) ? bytes_first(*in, 0) : chunks_read(&request->chunks, in);
}

void request_reset(struct request *request)
{
    buffer_free(&request->head);
    *request = (struct request){0};
}
