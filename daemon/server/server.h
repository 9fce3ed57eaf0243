/* The daemon. All of it runs on one event loop, but for workers, taps and the output's writer. */
#pragma once

#include <event2/event.h>

#include "run/engine/intake.h"
#include "server/config/settings.h"

enum server_phase {
    SERVER_RUNNING,
    SERVER_DRAINING, /* no new clients; the present ones are read until they end or time is up */
    SERVER_FLUSHING, /* nothing more is read; what was received is delivered */
};

struct server {
    const struct settings *settings;
    struct event_base *loop;
    struct model_set *models;
    struct renderer renderer;
    struct engine *engine;
    struct intake intake;
    atomic_uint_least64_t streams_opened;
    size_t unfinished_bytes;

    struct door *doors;
    size_t door_count, connections;
    struct feeds *feeds;
    struct taps *taps;
    struct subscribers *subscribers;
    struct output *output; /* may be NULL */
    struct member *member; /* of a pool; may be NULL */
    struct control *control;
    struct handshakes *handshakes;
    struct web *web;
    struct reload *reload;
    struct health *health;
    struct history *history;
    struct label_counts *label_counts;

    struct event *woken, *signalled, *tick, *flush_due;
    int signal_fd;
    enum server_phase phase;
    uint64_t started;
    uint64_t deadline;      /* of the drain */
    size_t undelivered;     /* bytes that peers have yet to take, at the very end */
    uint64_t last_progress; /* when that last changed */
};

/* Runs until it is told to stop, and returns the exit status. */
int server_run(const struct settings *settings);

/* Hands a stream's events to the subscribers and the output. */
void server_publish(struct server *server, struct event_range events);

/* Whether a lossless sink is full, so that inputs must wait. */
bool server_is_held_up(const struct server *server);

/* Call after reading: it sends the open batch off, now or soon. */
void server_consider_flush(struct server *server);

/* An event that is not yet added. With no `fd` (-1) it is a timer. */
struct event *server_event(struct server *server, int fd, short what, event_callback_fn callback,
                           void *argument);

static inline void timer_start(struct event *timer, uint64_t delay)
{
    struct timeval after = {(time_t)(delay / SECOND), (suseconds_t)(delay % SECOND / MICROSECOND)};
    event_add(timer, &after);
}

/* Defines a libevent callback that only passes its argument to `function`. */
#define EVENT_CALLBACK(name, function)                           \
    static void name(evutil_socket_t fd, short what, void *self) \
    {                                                            \
        (void)fd;                                                \
        (void)what;                                              \
        function(self);                                          \
    }
