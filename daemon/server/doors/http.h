/* One loop's clients of --http doors. libevent 2.1's own server is not used, because it can neither
 * limit its connections nor turn a peer away before it has stored the body. */
#pragma once

#include "server/doors/feeds.h"
#include "server/doors/http_routes.h"

/* What the HTTP clients of all loops share. The owner sets the first three. */
struct http_shared {
    /* Reports are written on the main loop. False makes the status 503. */
    struct loop *main_loop;
    bool (*write_report)(void *reporter, enum report report, struct buffer *out);
    void *reporter;

    atomic_size_t posts, body_bytes;
    atomic_uint_least64_t last_crowded; /* when a body last found no room */
};

struct http *http_new(struct loop *loop, struct feeds *feeds, struct counters *counters,
                      struct http_shared *shared, const struct settings *settings);

/* After the feeds. Takes NULL. */
void http_free(struct http *http);

void http_admit(struct http *http, const struct door *door, struct connection connection);
void http_tick(struct http *http, uint64_t now);

/* Of the clients that have nothing under way, and so can come again: since when the oldest has been
 * idle, or UINT64_MAX if there is none; and closing that one. */
uint64_t http_idle_since(const struct http *http);
void http_close_idlest(struct http *http);

/* Whether some documents are still being posted, or a request that began that recently awaits its
 * answer. */
bool http_is_reading(const struct http *http, uint64_t since);

/* The daemon is stopping, so each client is closed after its next answer. */
void http_drain(struct http *http);

/* Refuses the documents that are still being posted. */
void http_cut(struct http *http);
