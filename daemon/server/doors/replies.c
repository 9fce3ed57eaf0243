#include "server/doors/replies.h"

#include <errno.h>

/* What is meant for a client that has gone counts as sent. */
static size_t try_to_send(struct replies *replies, struct bytes bytes)
{
    ssize_t sent = connection_send(&replies->connection, bytes);
    replies->met_reset |= sent < 0 && errno != EPIPE;
    replies->are_wanted = sent >= 0;
    return sent < 0 ? bytes.size : (size_t)sent;
}

static void add_bytes(struct replies *replies, struct bytes bytes)
{
    if (replies_unsent(replies) == 0)
        bytes = bytes_after(bytes, try_to_send(replies, bytes));
    if (bytes.size == 0)
        return;
    buffer_add_bytes(&replies->waiting, bytes);
    *replies->all_bytes += bytes.size;
    event_add(replies->writable, NULL);
}

void replies_add(struct replies *replies, struct bytes lines)
{
    if (!replies->are_wanted)
        return;
    if (!replies->are_chunked) {
        add_bytes(replies, lines);
        return;
    }
    struct buffer chunk = {0};
    buffer_print(&chunk, "%zx\r\n", lines.size);
    buffer_add_bytes(&chunk, lines);
    buffer_add_text(&chunk, "\r\n");
    add_bytes(replies, buffer_bytes(&chunk));
    buffer_free(&chunk);
}

bool replies_send(struct replies *replies)
{
    size_t sent = try_to_send(replies, bytes_after(buffer_bytes(&replies->waiting), replies->sent));
    replies->sent += sent;
    *replies->all_bytes -= sent;
    if (replies_unsent(replies) == 0) {
        replies_forget(replies);
    } else if (replies->sent > replies_unsent(replies)) {
        buffer_drop_front(&replies->waiting, replies->sent);
        replies->sent = 0;
    }
    return sent > 0;
}

void replies_forget(struct replies *replies)
{
    *replies->all_bytes -= replies_unsent(replies);
    replies->sent = 0;
    buffer_free(&replies->waiting);
    event_del(replies->writable);
}
