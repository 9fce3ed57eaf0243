/* An HTTP/1 message, as it was on the wire, becomes plain UTF-8 text. */
#pragma once

#include "text/body.h"

/* `message` starts with its status line. Appends the text of its body, which may be chunked and
 * compressed, and may unpack to at most `limit` bytes. */
bool http_read(struct body_reader *reader, struct bytes message, size_t limit, struct buffer *out,
               struct rejection *rejection);

/* The same for a bare body. An empty `type` means unknown. */
bool http_read_body(struct body_reader *reader, struct bytes type, struct bytes body,
                    struct buffer *out, struct rejection *rejection);
