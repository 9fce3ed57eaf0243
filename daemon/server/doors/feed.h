/* What sends documents: the clients of --listen and --serve doors, HTTP requests, taps and a
 * pool's messages. */
#pragma once

#include "run/tap/spool.h"
#include "server/doors/door.h"

struct feeds *feeds_new(struct server *server);

/* None may have work. Takes NULL. */
void feeds_free(struct feeds *feeds);

/* Documents come from the spool, or else from the body, or else from the connection. */
struct feed_plan {
    const struct read_options *read_options;
    struct connection connection;
    bool answers;

    /* A tap's feed is never cut: its owner stops the tap instead. */
    struct spool *spool;

    /* Of an HTTP request, whose response has begun, or of a message. */
    const struct buffer *body;
    const struct event_style *style;
    bool in_chunks, is_private; /* the second keeps its events from subscribers and the output */

    /* A message is never cut either. Its owner stores its events, and may refuse it unread. */
    void (*on_events)(void *owner, uint64_t stream, struct event_range events);
    const struct rejection *refusal;

    /* Whoever sets this keeps the connection, and is told why the feed broke off, if it did. It may
     * admit another feed. */
    void (*on_end)(void *owner, const struct rejection *failure, bool was_cut);
    void *owner;
};

void feeds_admit(struct feeds *feeds, struct feed_plan plan);

/* Call when batches have come free, or the output has room again. */
void feeds_resume(struct feeds *feeds);
void feeds_tick(struct feeds *feeds, uint64_t now);

/* Stops reading them all, for the daemon's end, and logs what is lost. */
void feeds_cut(struct feeds *feeds);

size_t feeds_count(const struct feeds *feeds);
size_t feeds_undelivered_bytes(const struct feeds *feeds);

/* Whether any is still being read or has documents in flight. */
bool feeds_have_work(const struct feeds *feeds);
