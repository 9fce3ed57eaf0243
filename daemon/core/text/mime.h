/* A mail message becomes plain UTF-8 text: its header, and every text part of it and of the
 * messages that are attached to it. Of other attachments, only the names are text. */
#pragma once

#include "core/text/body.h"

/* Appends the text, and sets the reader's outline and unread names. It fails only if the message is
 * nested more than MAX_NESTING deep or its text exceeds `limit`. */
bool mime_read(struct body_reader *reader, struct bytes message, size_t limit, struct buffer *out,
               struct rejection *rejection);

/* The same for a multipart body whose type came some other way. */
bool mime_read_parts(struct body_reader *reader, struct bytes type, struct bytes body, size_t limit,
                     struct buffer *out, struct rejection *rejection);

/* The size of the few lines that some programs put above a message's header; 0 if it has none. */
size_t mime_banner_size(struct bytes text);
