#include "server/doors/http_request.h"

#include "core/base/option.h"
#include "core/text/header.h"

#define MOST_HEAD_BYTES (32 * KIB)
#define LONGEST_CHUNK_LINE KIB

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
        if (request->stage != REQUEST_WHOLE ||
            !(is_length ? bytes_as_count(field.value, 10, &request->remaining)
                        : bytes_are_caseless(field.value, "chunked")))
            return refuse_request(refusal, 400, "expected one Content-Length, or chunks");
        request->stage = is_length ? REQUEST_BODY : REQUEST_CHUNK_SIZE;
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
    request->stage = REQUEST_WHOLE;
    for (struct field field; good && header_next(&rest, &field);)
        good = parse_field(request, field, refusal);
    if (request->stage == REQUEST_BODY && request->remaining == 0)
        request->stage = REQUEST_WHOLE;
    return good && (rest.size == 0 || refuse_request(refusal, 400, "the header is malformed"));
}

static bool read_head(struct request *request, struct bytes *in, struct refusal *refusal)
{
    while (bytes_has(*in, '\n') && request->head.size <= MOST_HEAD_BYTES) {
        struct bytes line = bytes_first(*in, bytes_find(*in, 0, '\n') + 1);
        *in = bytes_after(*in, line.size);
        if (bytes_chomp(line).size)
            buffer_add_bytes(&request->head, line);
        else if (request->head.size)
            return parse_head(request, refusal);
    }
    return request->head.size + in->size <= MOST_HEAD_BYTES ||
           refuse_request(refusal, 431, "the header exceeds %s", size_text(MOST_HEAD_BYTES).text);
}

static bool read_chunk_line(struct request *request, struct bytes line)
{
    if (request->stage == REQUEST_TRAILER) {
        request->stage = line.size ? REQUEST_TRAILER : REQUEST_WHOLE;
        return true;
    }
    if (request->stage == REQUEST_CHUNK_END) {
        request->stage = REQUEST_CHUNK_SIZE;
        return line.size == 0;
    }
    bool is_size = bytes_as_count(header_token(line), 16, &request->remaining);
    request->stage = request->remaining ? REQUEST_CHUNK : REQUEST_TRAILER;
    return is_size;
}

static bool read_body(struct request *request, struct bytes *in, size_t limit)
{
    while (request->stage != REQUEST_WHOLE && in->size &&
           request->body.size + request->remaining <= limit) {
        if (request->remaining) {
            struct bytes part = bytes_first(*in, request->remaining);
            buffer_add_bytes(&request->body, part);
            *in = bytes_after(*in, part.size);
            if ((request->remaining -= part.size) == 0)
                request->stage = request->stage == REQUEST_BODY ? REQUEST_WHOLE : REQUEST_CHUNK_END;
        } else if (!bytes_has(*in, '\n')) {
            return in->size <= LONGEST_CHUNK_LINE;
        } else if (!read_chunk_line(request, bytes_chomp(bytes_cut(in, '\n')))) {
            return false;
        }
    }
    return true;
}

bool request_read(struct request *request, struct bytes *in, size_t most_body_bytes,
                  struct refusal *refusal)
{
    bool good = request->stage == REQUEST_HEAD
                    ? read_head(request, in, refusal)
                    : read_body(request, in, most_body_bytes) ||
                          refuse_request(refusal, 400, "the chunks are malformed");
    return good && (request->body.size + request->remaining <= most_body_bytes ||
                    refuse_request(refusal, 413,
                                   "the body exceeds max_request_bytes (%s); a serve door takes "
                                   "streams of any length",
                                   size_text(most_body_bytes).text));
}

void request_reset(struct request *request)
{
    buffer_free(&request->head);
    buffer_free(&request->body);
    *request = (struct request){0};
}
