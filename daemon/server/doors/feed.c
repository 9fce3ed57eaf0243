/* Backpressure is simply not reading: TCP then slows the client, and nothing is lost. Each reason
 * to stop pauses only the clients that it must. */
#include "server/doors/feed.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "core/base/log.h"
#include "run/engine/stream.h"
#include "server/doors/nats_feeds.h"

#define TURNS_PER_WAKE 32
#define REPLY_CREDIT (4 * MIB)    /* for one client, while all together are within their limit */
#define SCARCE_WINDOW 256         /* documents in flight for each, once they are not */
#define SMALL_DOCUMENT (64 * KIB) /* may always be finished */
#define LINGER (200 * MILLISECOND)

enum feed_state {
    FEED_WATCHED,   /* until its socket is readable */
    FEED_QUEUED,    /* for its turn at a batch */
    FEED_CROWDED,   /* until unfinished documents take less memory, or its own is the oldest */
    FEED_UNREAD,    /* until it reads its replies */
    FEED_ENDED,     /* until its documents are back from the workers */
    FEED_REPLYING,  /* until its last replies are sent */
    FEED_LINGERING, /* was cut, and is closed once it is silent and has its replies */
    FEED_STATES,
};

struct feed {
    struct stream stream;
    struct feeds *feeds;
    TAILQ_ENTRY(feed) in_state, in_age;
    enum feed_state state;
    struct event *readable, *writable;
    struct feed_plan plan;
    bool answers; /* until the client has gone */
    bool is_large, was_cut;
    size_t memory;
    struct buffer replies;
    size_t replies_sent;
    uint64_t last_heard; /* or, of a request, when it last took a reply */
};

TAILQ_HEAD(feed_queue, feed);

struct feeds {
    struct server *server;
    struct feed_queue by_state[FEED_STATES];
    struct feed_queue large; /* those amid a large document, oldest first */
    size_t count, reply_bytes;
    struct event *more_turns;
    uint64_t oldest_since; /* when the oldest began to hold up others; 0 if it does not */
};

static void set_state(struct feed *feed, enum feed_state state)
{
    bool was_watched = feed->state == FEED_WATCHED || feed->state == FEED_LINGERING;
    bool is_watched = state == FEED_WATCHED || state == FEED_LINGERING;
    TAILQ_REMOVE(&feed->feeds->by_state[feed->state], feed, in_state);
    TAILQ_INSERT_TAIL(&feed->feeds->by_state[state], feed, in_state);
    feed->state = state;
    feed->last_heard = clock_now();
    if (was_watched && !is_watched)
        event_del(feed->readable);
    else if (is_watched && !was_watched)
        event_add(feed->readable, NULL);
}

static void set_large(struct feed *feed, bool is_large)
{
    struct feeds *feeds = feed->feeds;
    if (feed->is_large && !is_large) {
        if (feed == TAILQ_FIRST(&feeds->large))
            feeds->oldest_since = 0;
        TAILQ_REMOVE(&feeds->large, feed, in_age);
    } else if (is_large && !feed->is_large) {
        TAILQ_INSERT_TAIL(&feeds->large, feed, in_age);
    }
    feed->is_large = is_large;
}

static size_t unsent(const struct feed *feed)
{
    return feed->replies.size - feed->replies_sent;
}

static void forget_replies(struct feed *feed)
{
    feed->feeds->reply_bytes -= unsent(feed);
    feed->replies_sent = 0;
    buffer_free(&feed->replies);
    event_del(feed->writable);
}

static void close_feed(struct feed *feed)
{
    struct feeds *feeds = feed->feeds;
    forget_replies(feed);
    TAILQ_REMOVE(&feeds->by_state[feed->state], feed, in_state);
    event_free(feed->readable);
    event_free(feed->writable);
    if (feed->plan.on_end)
        feed->plan.on_end(feed->plan.owner, &feed->stream.source.failure, feed->was_cut);
    else
        connection_close(&feed->plan.connection);
    framer_free(&feed->stream.framer);
    feeds->count--;
    free(feed);
}

static void close_if_replied(struct feed *feed)
{
    if (feed->state != FEED_REPLYING || unsent(feed) > 0)
        return;
    if (!feed->was_cut || !feed->answers || feed->plan.on_end) {
        close_feed(feed);
        return;
    }
    connection_end(&feed->plan.connection);
    set_state(feed, FEED_LINGERING);
}

/* A client that has gone is still read to its end: what it sent counts. */
static size_t try_to_send(struct feed *feed, struct bytes lines)
{
    ssize_t sent = connection_send(&feed->plan.connection, lines);
    feed->stream.source.was_reset |= sent < 0 && errno != EPIPE;
    feed->answers = sent >= 0;
    return sent < 0 ? lines.size : (size_t)sent;
}

static void reply(struct feed *feed, struct bytes lines)
{
    if (!feed->answers)
        return;
    if (unsent(feed) == 0)
        lines = bytes_after(lines, try_to_send(feed, lines));
    if (lines.size == 0)
        return;
    buffer_add_bytes(&feed->replies, lines);
    feed->feeds->reply_bytes += lines.size;
    event_add(feed->writable, NULL);
}

static bool has_credit(struct feed *feed)
{
    const struct feeds *feeds = feed->feeds;
    bool scarce = feed->answers && feeds->reply_bytes > feeds->server->settings->max_reply_bytes;
    feed->stream.window = scarce ? SCARCE_WINDOW : UINT64_MAX;
    return stream_in_flight(&feed->stream) < feed->stream.window &&
           (feed->was_cut || unsent(feed) <= (scarce ? 0 : REPLY_CREDIT));
}

static void queue_if_credited(struct feed *feed)
{
    if (feed->state == FEED_UNREAD && has_credit(feed))
        set_state(feed, FEED_QUEUED);
}

static void send_replies(struct feed *feed)
{
    struct feeds *feeds = feed->feeds;
    size_t sent = try_to_send(feed, bytes_after(buffer_bytes(&feed->replies), feed->replies_sent));
    feed->replies_sent += sent;
    feed->last_heard = sent && feed->plan.body ? clock_now() : feed->last_heard;
    feeds->reply_bytes -= sent;
    if (unsent(feed) == 0) {
        forget_replies(feed);
    } else if (feed->replies_sent > unsent(feed)) {
        buffer_drop_front(&feed->replies, feed->replies_sent);
        feed->replies_sent = 0;
    }
    queue_if_credited(feed);
    close_if_replied(feed);
    feeds_resume(feeds);
}

EVENT_CALLBACK(on_writable, send_replies)

static void reply_with_chunk(struct feed *feed, struct bytes lines)
{
    struct buffer chunk = {0};
    buffer_print(&chunk, "%zx\r\n", lines.size);
    buffer_add_bytes(&chunk, lines);
    buffer_add_text(&chunk, "\r\n");
    reply(feed, buffer_bytes(&chunk));
    buffer_free(&chunk);
}

static void count_memory(struct feed *feed)
{
    feed->feeds->server->unfinished_bytes += stream_memory(&feed->stream) - feed->memory;
    feed->memory = stream_memory(&feed->stream);
}

static void deliver(struct stream *stream, struct event_range events)
{
    struct feed *feed = (struct feed *)stream;
    count_memory(feed);
    (feed->plan.in_chunks ? reply_with_chunk : reply)(feed, event_lines(events));
    if (!feed->plan.is_private)
        server_publish(feed->feeds->server, events);
    if (feed->plan.on_events)
        feed->plan.on_events(feed->plan.owner, stream->number, events);
    else if (!feed->plan.is_private)
        member_add_events(feed->feeds->server->member, events);
    queue_if_credited(feed);
}

static void finish(struct stream *stream)
{
    struct feed *feed = (struct feed *)stream;
    set_large(feed, false);
    /* A response that was cut lacks its last chunk, so that no client takes it for whole. */
    if (feed->plan.in_chunks && !feed->was_cut) {
        reply_with_chunk(feed, bytes_of(""));
    } else if (feed->plan.body ? feed->was_cut : feed->feeds->server->phase != SERVER_RUNNING) {
        char line[64];
        snprintf(line, sizeof line, "{\"event_type\":\"closing\",\"next_seq\":%ju}\n",
                 (uintmax_t)stream->delivered);
        (feed->plan.in_chunks ? reply_with_chunk : reply)(feed, bytes_of(line));
    }
    set_state(feed, FEED_REPLYING);
    close_if_replied(feed);
}

static bool is_over_budget(const struct server *server)
{
    return server->unfinished_bytes > server->settings->max_unfinished_bytes;
}

static bool is_crowded_out(const struct feed *feed)
{
    return feed->is_large && !feed->was_cut && feed != TAILQ_FIRST(&feed->feeds->large) &&
           is_over_budget(feed->feeds->server);
}

/* Reads once. False if nobody can read until something comes free. The feed may be freed. */
static bool take_turn(struct feed *feed)
{
    struct stream *stream = &feed->stream;
    if (feed->plan.is_private && !feed->answers) /* nobody would get its events */
        stream_cut(stream, NULL);
    if (!feed->was_cut && server_is_held_up(feed->feeds->server))
        return false;
    if (!has_credit(feed) || is_crowded_out(feed)) {
        set_state(feed, is_crowded_out(feed) ? FEED_CROWDED : FEED_UNREAD);
        return true;
    }
    uint64_t records = stream->framer.records;
    enum pump_result result =
        stream_pump(stream, is_over_budget(feed->feeds->server) ? SMALL_DOCUMENT : SIZE_MAX);
    count_memory(feed);
    if (result == PUMP_FULL)
        return false;
    if (stream->framer.records != records)
        set_large(feed, false);
    set_large(feed, stream->held.size > SMALL_DOCUMENT);
    if (result == PUMP_ENDED) {
        set_state(feed, FEED_ENDED);
        stream_finish_if_done(stream);
    } else if (result == PUMP_AGAIN ||
               (feed->state == FEED_QUEUED && stream->source.state != SOURCE_DRY)) {
        set_state(feed, FEED_QUEUED);
    } else {
        set_state(feed, FEED_WATCHED);
    }
    return true;
}

static void release_crowded(struct feeds *feeds)
{
    struct feed *feed = TAILQ_FIRST(&feeds->large);
    if (feed && feed->state == FEED_CROWDED)
        set_state(feed, FEED_QUEUED);
    while ((feed = TAILQ_FIRST(&feeds->by_state[FEED_CROWDED])) && !is_crowded_out(feed))
        set_state(feed, FEED_QUEUED);
}

void feeds_resume(struct feeds *feeds)
{
    for (int turn = 0;; turn++) {
        release_crowded(feeds);
        struct feed *feed = TAILQ_FIRST(&feeds->by_state[FEED_QUEUED]);
        if (feed && turn == TURNS_PER_WAKE)
            timer_start(feeds->more_turns, 0);
        if (!feed || turn == TURNS_PER_WAKE || !take_turn(feed))
            break;
    }
    server_consider_flush(feeds->server);
}

EVENT_CALLBACK(on_more_turns, feeds_resume)

static void linger(struct feed *feed)
{
    bool heard;
    if (!connection_discard(&feed->plan.connection, &heard))
        close_feed(feed);
    else if (heard)
        feed->last_heard = clock_now();
}

static void hear(struct feed *feed)
{
    struct feeds *feeds = feed->feeds;
    if (feed->state == FEED_LINGERING) {
        linger(feed);
        return;
    }
    if (!TAILQ_EMPTY(&feeds->by_state[FEED_QUEUED]) || !take_turn(feed))
        set_state(feed, FEED_QUEUED);
    feeds_resume(feeds);
}

EVENT_CALLBACK(on_readable, hear)

static ssize_t read_connection(void *context, void *to, size_t size)
{
    struct feed *feed = context;
    return connection_read(&feed->plan.connection, to, size);
}

static ssize_t read_body(void *context, void *to, size_t size)
{
    const struct feed *feed = context;
    struct bytes rest = bytes_after(buffer_bytes(feed->plan.body), feed->stream.source.bytes_read);
    rest = bytes_first(rest, size);
    memcpy(to, rest.at, rest.size);
    return (ssize_t)rest.size;
}

void feeds_admit(struct feeds *feeds, struct feed_plan plan)
{
    static const struct stream_handlers handlers = {deliver, finish};
    struct server *server = feeds->server;
    struct feed *feed = memory_new(1, sizeof *feed);
    struct stream *stream = &feed->stream;
    int fd = plan.spool ? spool_fd(plan.spool) : plan.connection.fd;
    stream_open(stream, &server->intake, &handlers, ++server->streams_opened, fd,
                framer_start((struct layout){plan.read_options}, ORIGIN_SOCKET));
    stream->source.spool = plan.spool;
    stream->source.read = plan.body ? read_body : read_connection;
    stream->source.read_context = feed;
    stream->style = plan.style;
    if (plan.body) /* all of it is there, to be judged as a file is */
        stream->framer.origin = ORIGIN_REDIRECTED;
    if (plan.refusal) {
        stream->source.state = SOURCE_DAMAGED;
        stream->source.failure = *plan.refusal;
    }
    feed->feeds = feeds;
    feed->plan = plan;
    feed->answers = plan.answers;
    feed->readable = server_event(server, fd, EV_READ | EV_PERSIST, on_readable, feed);
    feed->writable = server_event(server, fd, EV_WRITE | EV_PERSIST, on_writable, feed);
    TAILQ_INSERT_TAIL(&feeds->by_state[feed->state = FEED_QUEUED], feed, in_state);
    if (plan.body)
        timer_start(feeds->more_turns, 0);
    else
        set_state(feed, FEED_WATCHED);
    feeds->count++;
}

static bool may_be_cut(const struct feed *feed)
{
    return !feed->plan.spool && !feed->plan.on_events;
}

static void cut(struct feed *feed, const char *why)
{
    feed->was_cut = true;
    stream_cut(&feed->stream, why);
    set_state(feed, FEED_QUEUED);
}

/* The oldest document may overrun the budget so that nothing deadlocks, but not for ever. */
static void enforce_deadline(struct feeds *feeds, uint64_t now)
{
    const struct settings *settings = feeds->server->settings;
    struct feed *oldest = TAILQ_FIRST(&feeds->large);
    if (!oldest || TAILQ_EMPTY(&feeds->by_state[FEED_CROWDED]) ||
        server_is_held_up(feeds->server)) {
        feeds->oldest_since = 0;
    } else if (!feeds->oldest_since) {
        feeds->oldest_since = now;
    } else if (clock_seconds(now - feeds->oldest_since) > settings->finish_timeout &&
               !oldest->was_cut && may_be_cut(oldest)) {
        log_warning("cut stream %ju: its document held up others for more than finish_timeout",
                    (uintmax_t)oldest->stream.number);
        cut(oldest, "unfinished documents filled max_unfinished_bytes, and this one was not "
                    "finished within finish_timeout");
        feeds_resume(feeds);
    }
}

static bool is_mid_document(const struct stream *stream)
{
    return bytes_trim(buffer_bytes(&stream->held)).size || stream->framer.skipping;
}

/* Only time in which we were listening counts. */
static void cut_stalled(struct feeds *feeds, uint64_t since)
{
    for (struct feed *feed = TAILQ_FIRST(&feeds->by_state[FEED_WATCHED]), *next;
         feed && feed->last_heard < since; feed = next) {
        next = TAILQ_NEXT(feed, in_state);
        if (!may_be_cut(feed) || !is_mid_document(&feed->stream)) {
            set_state(feed, FEED_WATCHED);
            continue;
        }
        feeds->server->intake.counters.connections_stalled++;
        log_warning("cut stream %ju: it was silent in mid-document for stall_timeout",
                    (uintmax_t)feed->stream.number);
        cut(feed, "the client was silent for stall_timeout before the document's end");
        timer_start(feeds->more_turns, 0);
    }
}

/* A request holds its whole body, so it may not leave its replies unread for ever. */
static void drop_deaf_requests(struct feeds *feeds, enum feed_state state, uint64_t since)
{
    for (struct feed *feed = TAILQ_FIRST(&feeds->by_state[state]), *next; feed; feed = next) {
        next = TAILQ_NEXT(feed, in_state);
        if (!feed->plan.body || !unsent(feed) || feed->last_heard >= since)
            continue;
        feeds->server->intake.counters.connections_stalled++;
        shutdown(feed->plan.connection.fd, SHUT_RDWR); /* so the next send fails */
    }
}

void feeds_tick(struct feeds *feeds, uint64_t now)
{
    uint64_t patience = (uint64_t)(feeds->server->settings->stall_timeout * SECOND);
    uint64_t since = now - LESSER(now, patience);
    cut_stalled(feeds, since);
    drop_deaf_requests(feeds, FEED_UNREAD, since);
    drop_deaf_requests(feeds, FEED_REPLYING, since);
    enforce_deadline(feeds, now);
    for (struct feed *feed = TAILQ_FIRST(&feeds->by_state[FEED_LINGERING]), *next; feed;
         feed = next) {
        next = TAILQ_NEXT(feed, in_state);
        if (now > feed->last_heard + LINGER && connection_queued_bytes(&feed->plan.connection) == 0)
            close_feed(feed);
    }
}

void feeds_cut(struct feeds *feeds)
{
    for (enum feed_state state = FEED_WATCHED; state < FEED_ENDED; state++) {
        struct feed *feed;
        while ((feed = TAILQ_FIRST(&feeds->by_state[state])) && state != FEED_QUEUED)
            set_state(feed, FEED_QUEUED);
    }
    for (struct feed *feed = TAILQ_FIRST(&feeds->by_state[FEED_QUEUED]); feed;
         feed = TAILQ_NEXT(feed, in_state)) {
        int unread = 0;
        feed->was_cut = true;
        if (!may_be_cut(feed))
            continue;
        if (feed->plan.body)
            unread = (int)(feed->plan.body->size - feed->stream.source.bytes_read);
        else
            ioctl(feed->stream.source.fd, FIONREAD, &unread);
        log_warning("cut stream %ju after %ju documents, with %zu bytes unscored",
                    (uintmax_t)feed->stream.number, (uintmax_t)feed->stream.framer.records,
                    feed->stream.held.size + (size_t)unread);
        /* A serve client is told where to resume, so its unfinished document keeps its number. */
        stream_cut(&feed->stream, feed->answers && !feed->plan.body
                                      ? NULL
                                      : "the daemon stopped before its end came");
    }
    feeds_resume(feeds);
}

size_t feeds_count(const struct feeds *feeds)
{
    return feeds->count;
}

size_t feeds_undelivered_bytes(const struct feeds *feeds)
{
    size_t bytes = feeds->reply_bytes;
    const struct feed *feed;
    for (int state = FEED_REPLYING; state < FEED_STATES; state++)
        TAILQ_FOREACH (feed, &feeds->by_state[state], in_state)
            bytes += connection_queued_bytes(&feed->plan.connection);
    return bytes;
}

bool feeds_have_work(const struct feeds *feeds)
{
    for (int state = 0; state <= FEED_ENDED; state++)
        if (!TAILQ_EMPTY(&feeds->by_state[state]))
            return true;
    return false;
}

struct feeds *feeds_new(struct server *server)
{
    struct feeds *feeds = memory_new(1, sizeof *feeds);
    feeds->server = server;
    for (int state = 0; state < FEED_STATES; state++)
        TAILQ_INIT(&feeds->by_state[state]);
    TAILQ_INIT(&feeds->large);
    feeds->more_turns = server_event(server, -1, 0, on_more_turns, feeds);
    return feeds;
}

void feeds_free(struct feeds *feeds)
{
    if (!feeds)
        return;
    for (int state = FEED_REPLYING; state < FEED_STATES; state++) {
        for (struct feed *feed = TAILQ_FIRST(&feeds->by_state[state]), *next; feed; feed = next) {
            bool heard;
            next = TAILQ_NEXT(feed, in_state);
            if (unsent(feed))
                log_warning("stream %ju did not read its last %zu bytes of replies",
                            (uintmax_t)feed->stream.number, unsent(feed));
            if (!feed->plan.on_end)
                connection_discard(&feed->plan.connection, &heard);
            close_feed(feed);
        }
    }
    event_free(feeds->more_turns);
    free(feeds);
}
