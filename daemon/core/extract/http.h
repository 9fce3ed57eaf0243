/* The body of an HTTP/1 message becomes plain UTF-8 text. Each reader appends the text, and refuses
 * a body that unpacks to more than the extractor's limit on text. */
#pragma once

#include "core/extract/extractor.h"

enum http_coding {
    CODING_NONE,
    CODING_PACKED,
    CODING_UNKNOWN,
};

/* Of a list such as "gzip, br". */
enum http_coding http_coding_of(struct bytes codings);

/* Text, HTML, XML, JSON and forms are. An empty type may be. */
bool http_type_is_text(struct bytes type);

/* Whether a request's body is multipart, or is a form in fact and not only by its type. */
bool http_is_form(struct bytes type, struct bytes body);

/* Appends the values of a form or of a URL's query, a line each. */
void form_read_values(struct bytes form, struct buffer *out);

bool http_type_has_parts(struct bytes type);

/* Whether a download of this type, which is not text's, might be a document. Most are parts of
 * pages. */
bool http_type_may_be_file(struct bytes type);

/* Of a URL; empty if there is none. */
struct bytes url_query(struct bytes url);

/* What a message's header says of its body. */
struct http_content {
    struct bytes url, type, codings;
    bool is_upload;
    bool wants_start; /* of a body that cannot be unpacked in full, beside the rejection */
};

/* `body` is no longer chunked. An upload's text starts with the values of its URL's query. */
bool http_read_content(struct extractor *extractor, const struct http_content *content,
                       struct bytes body, struct buffer *out, struct rejection *rejection);

/* Its two steps. The first returns whether there is a query to read. */
bool http_read_query(const struct extractor *extractor, const struct http_content *content,
                     struct buffer *out);
bool http_read_body(struct extractor *extractor, const struct http_content *content,
                    struct bytes body, struct buffer *out, struct rejection *rejection);

/* Lists the body as a file, named after the last step of its URL's path. Always true. */
bool http_read_as_part(struct extractor *extractor, const struct http_content *content,
                       struct bytes body, struct buffer *out);

/* `message` is as it was on the wire, from its status line on. */
bool http_read(struct extractor *extractor, struct bytes url, struct bytes message,
               struct buffer *out, struct rejection *rejection);
