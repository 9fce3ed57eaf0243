/* The body of an HTTP/1 message becomes plain UTF-8 text. Each reader appends the text, and refuses
 * a body that unpacks to more than `limit` bytes. */
#pragma once

#include "core/text/body.h"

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

/* `body` is no longer chunked. */
bool http_read_content(struct body_reader *reader, struct bytes type, struct bytes codings,
                       struct bytes body, size_t limit, struct buffer *out,
                       struct rejection *rejection);

/* `message` is as it was on the wire, from its status line on. */
bool http_read(struct body_reader *reader, struct bytes message, size_t limit, struct buffer *out,
               struct rejection *rejection);
