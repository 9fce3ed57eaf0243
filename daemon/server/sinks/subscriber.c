/* Events are stored once, in a chain of chunks, and each subscriber has a place in it. When the
 * chain outgrows its limit the oldest chunk goes, and whoever was still there is told how much they
 * missed. So a slow subscriber costs the others nothing. */
#include "server/sinks/subscriber.h"

#include <errno.h>
#include <poll.h>

#include "core/base/json_write.h"
#include "core/base/log.h"
#include "core/base/version.h"
#include "server/sinks/filter.h"

#define CHUNK_BYTES (256 * KIB)
#define PENDING_BYTES (32 * KIB) /* filtered lines are gathered until there are this many */
#define MAX_PENDING_BYTES (256 * KIB)
#define MAX_REQUEST_BYTES (64 * KIB)
#define STEPS_PER_WAKE 64
#define MOST_MODEL_SETS 4 /* that the backlog keeps in memory */

struct chunk {
    struct chunk *next;
    struct event_list events;
    size_t readers;
    uint64_t generation; /* grows with each change of models */
};

struct subscriber {
    TAILQ_ENTRY(subscriber) link;
    struct subscribers *all;
    struct connection connection;
    struct event *readable, *writable;
    bool may_have_text, blocked, half_closed;
    struct filter filter;

    struct chunk *chunk;
    size_t index;          /* of its next event in the chunk */
    uint64_t missed;       /* since it was last told */
    struct buffer pending; /* its own bytes, which go before that event */
    struct buffer request;
    bool skipping; /* the rest of a request that was too long */
};

struct subscribers {
    struct server *server;
    TAILQ_HEAD(, subscriber) list;
    struct chunk *oldest, *newest; /* there is always one */
    size_t count, wanting_text, bytes;
};

static void move_to(struct subscriber *subscriber, struct chunk *chunk)
{
    subscriber->chunk->readers--;
    subscriber->chunk = chunk;
    subscriber->index = 0;
    chunk->readers++;
}

static void free_oldest(struct subscribers *all)
{
    struct chunk *chunk = all->oldest;
    all->oldest = chunk->next;
    all->bytes -= event_list_bytes(&chunk->events);
    event_list_reset(&chunk->events, 0);
    free(chunk);
}

static void trim(struct subscribers *all)
{
    while (all->oldest != all->newest && all->oldest->readers == 0)
        free_oldest(all);
}

static void skip_chunk(struct subscriber *subscriber)
{
    const struct event_list *events = &subscriber->chunk->events;
    size_t missed = 0;
    for (size_t i = subscriber->index; i < events->count; i++)
        missed += filter_passes(&subscriber->filter, events, i);
    subscriber->missed += missed;
    subscriber->all->server->intake.counters.subscribers_missed += missed;
    move_to(subscriber, subscriber->chunk->next);
}

static void enforce_limit(struct subscribers *all)
{
    while ((all->bytes > all->server->settings->max_backlog_bytes && all->oldest != all->newest) ||
           all->newest->generation - all->oldest->generation >= MOST_MODEL_SETS) {
        struct subscriber *subscriber;
        TAILQ_FOREACH (subscriber, &all->list, link)
            if (subscriber->chunk == all->oldest)
                skip_chunk(subscriber);
        trim(all);
    }
}

void subscribers_add_events(struct subscribers *all, struct event_range events)
{
    struct event_list *newest = &all->newest->events;
    if (all->count == 0)
        return;
    if (event_list_bytes(newest) >=
            LESSER(CHUNK_BYTES, all->server->settings->max_backlog_bytes / 4) ||
        (newest->count && newest->models != events.list->models)) {
        uint64_t generation = all->newest->generation + (newest->models != events.list->models);
        all->newest = all->newest->next = memory_new(1, sizeof *all->newest);
        all->newest->generation = generation;
        newest = &all->newest->events;
    }
    all->bytes -= event_list_bytes(newest);
    event_list_append(newest, events);
    all->bytes += event_list_bytes(newest);
}

static void close_subscriber(struct subscriber *subscriber)
{
    struct subscribers *all = subscriber->all;
    TAILQ_REMOVE(&all->list, subscriber, link);
    all->count--;
    all->wanting_text -= subscriber->filter.with_text;
    subscriber->chunk->readers--;
    trim(all);
    event_free(subscriber->readable);
    event_free(subscriber->writable);
    connection_close(&subscriber->connection);
    filter_free(&subscriber->filter);
    buffer_free(&subscriber->pending);
    buffer_free(&subscriber->request);
    free(subscriber);
}

static bool has_events(struct subscriber *subscriber)
{
    while (subscriber->index == subscriber->chunk->events.count && subscriber->chunk->next)
        move_to(subscriber, subscriber->chunk->next);
    return subscriber->index < subscriber->chunk->events.count;
}

static void report_gap(struct subscriber *subscriber)
{
    if (subscriber->missed)
        buffer_print(&subscriber->pending, "{\"event_type\":\"gap\",\"missed\":%ju}\n",
                     (uintmax_t)subscriber->missed);
    subscriber->missed = 0;
}

/* Sends straight from the chunk. The rest of a line that is cut becomes the subscriber's own, so
 * that the chunk can go at any time. */
static ssize_t send_shared(struct subscriber *subscriber)
{
    const struct event_list *events = &subscriber->chunk->events;
    struct bytes lines = event_lines(
        (struct event_range){events, subscriber->index, events->count - subscriber->index});
    ssize_t sent = connection_send(&subscriber->connection, lines);
    if (sent == (ssize_t)lines.size) {
        subscriber->index = events->count;
    } else if (sent > 0) {
        size_t reached = events->lines.size - lines.size + (size_t)sent, end;
        while ((end = event_mark(events, subscriber->index++).line_end) < reached)
            continue;
        buffer_add(&subscriber->pending, events->lines.data + reached, end - reached);
    }
    return sent;
}

/* Returns 0 if the socket is full, -1 if the subscriber has gone, and otherwise more than 0. */
static ssize_t send_step(struct subscriber *subscriber)
{
    struct buffer *pending = &subscriber->pending;
    if (pending->size == 0) {
        report_gap(subscriber);
        /* TLS must be offered the same bytes again, and the chunk may be gone by then. */
        if (pending->size == 0 && filter_is_open(&subscriber->filter) &&
            !subscriber->connection.tls)
            return send_shared(subscriber);
        const struct event_list *events = &subscriber->chunk->events;
        while (pending->size < PENDING_BYTES && subscriber->index < events->count)
            filter_copy(&subscriber->filter, events, subscriber->index++, pending);
        if (pending->size == 0)
            return 1;
    }
    ssize_t sent = connection_send(&subscriber->connection, buffer_bytes(pending));
    buffer_drop_front(pending, sent > 0 ? (size_t)sent : 0);
    if (pending->size == 0)
        buffer_reset(pending, 2 * PENDING_BYTES);
    return sent;
}

static bool has_more(struct subscriber *subscriber)
{
    return has_events(subscriber) || subscriber->pending.size || subscriber->missed;
}

static void watch(struct event *event, bool wanted)
{
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}

/* The subscriber may be freed. */
static void send_some(struct subscriber *subscriber)
{
    ssize_t sent = 1;
    for (int step = 0; step < STEPS_PER_WAKE && sent > 0 && has_more(subscriber); step++)
        sent = send_step(subscriber);
    if (sent < 0) {
        close_subscriber(subscriber);
        return;
    }
    watch(subscriber->writable, subscriber->blocked = has_more(subscriber));
    /* Each request is answered, so one that never reads is not listened to for ever. */
    watch(subscriber->readable,
          !subscriber->half_closed && subscriber->pending.size < MAX_PENDING_BYTES);
    trim(subscriber->all);
}

EVENT_CALLBACK(on_writable, send_some)

void subscribers_send(struct subscribers *all)
{
    for (struct subscriber *subscriber = TAILQ_FIRST(&all->list), *next; subscriber;
         subscriber = next) {
        next = TAILQ_NEXT(subscriber, link);
        if (!subscriber->blocked)
            send_some(subscriber);
    }
    enforce_limit(all);
}

static bool apply_request(struct subscriber *subscriber, struct bytes line, struct error *warning,
                          struct error *error)
{
    struct subscribers *all = subscriber->all;
    json_error_t problem;
    if (line.size > MAX_REQUEST_BYTES)
        return fail(error, "a filter may have at most %zu bytes", MAX_REQUEST_BYTES);
    json_t *request = json_loadb((const char *)line.at, line.size, 0, &problem);
    if (!request)
        return fail(error, "the filter is not JSON: %s", problem.text);
    if (json_is_true(json_object_get(request, "text")) && !subscriber->may_have_text) {
        json_decref(request);
        return fail(error, "this door gives no text; the daemon needs --publish ADDR,text=yes");
    }
    all->wanting_text -= subscriber->filter.with_text;
    bool set = filter_set(&subscriber->filter, request, all->server->models, warning, error);
    all->wanting_text += subscriber->filter.with_text;
    server_consider_flush(all->server);
    return set;
}

static void confirm(struct buffer *out, const char *warning)
{
    buffer_add_text(out, "{\"event_type\":\"subscribed\"");
    if (*warning) {
        buffer_add_text(out, ",\"warning\":");
        json_write_string(out, bytes_of(warning));
    }
    buffer_add_text(out, "}\n");
}

void subscribers_check_filters(struct subscribers *all, struct model_set *old)
{
    struct subscriber *subscriber;
    struct error error;
    TAILQ_FOREACH (subscriber, &all->list, link)
        if (subscriber->pending.size < MAX_PENDING_BYTES &&
            filter_suits(&subscriber->filter, old, &error) &&
            !filter_suits(&subscriber->filter, all->server->models, &error))
            confirm(&subscriber->pending, error.text);
    subscribers_send(all);
}

static void answer_request(struct subscriber *subscriber, struct bytes line)
{
    struct buffer *out = &subscriber->pending;
    struct error warning, error;
    report_gap(subscriber);
    if (!apply_request(subscriber, line, &warning, &error)) {
        buffer_add_text(
            out, "{\"event_type\":\"error\",\"error\":{\"code\":\"bad_filter\",\"message\":");
        json_write_string(out, bytes_of(error.text));
        buffer_add_text(out, "}}\n");
        return;
    }
    confirm(out, warning.text);
}

static void hear(struct subscriber *subscriber)
{
    const size_t step = TLS_RECORD_BYTES;
    struct buffer *request = &subscriber->request;
    ssize_t got = connection_read(&subscriber->connection, buffer_room(request, step), step);
    if (got < 0 && errno != EAGAIN && errno != EINTR) {
        close_subscriber(subscriber);
        return;
    }
    request->size += got > 0 ? (size_t)got : 0;
    subscriber->half_closed = got == 0; /* which means no more filters, not goodbye */
    struct bytes rest = buffer_bytes(request);
    while (rest.size) {
        bool whole = bytes_has(rest, '\n') || subscriber->half_closed;
        if (!whole && rest.size <= MAX_REQUEST_BYTES)
            break;
        struct bytes line = bytes_cut(&rest, '\n');
        if (!subscriber->skipping && bytes_trim(line).size)
            answer_request(subscriber, line);
        subscriber->skipping = !whole;
    }
    buffer_drop_front(request, request->size - rest.size);
    if (request->size == 0)
        buffer_free(request);
    send_some(subscriber);
}

EVENT_CALLBACK(on_readable, hear)

static void greet(struct subscriber *subscriber, const struct model_set *models)
{
    struct buffer *out = &subscriber->pending;
    buffer_print(out,
                 "{\"event_type\":\"hello\",\"timestamp\":\"%s\",\"version\":\"%s\",\"text\":%s,"
                 "\"models\":[",
                 timestamp_now().text, GRAMSIFT_VERSION,
                 subscriber->may_have_text ? "true" : "false");
    for (size_t i = 0; i < models->count; i++) {
        const struct classifier *classifier = &models->classifiers[i];
        buffer_add_text(out, i ? ",{\"name\":" : "{\"name\":");
        buffer_add_bytes(out, buffer_bytes(&classifier->quoted_name));
        buffer_print(out,
                     ",\"checksum\":\"%s\",\"labels\":", model_checksum(classifier->model).text);
        for (size_t label = 0; label < classifier->model->label_count; label++) {
            buffer_add_byte(out, label ? ',' : '[');
            buffer_add_bytes(out, buffer_bytes(&classifier->quoted_labels[label]));
        }
        buffer_add_text(out, "]}");
    }
    buffer_add_text(out, "]}\n");
}

void subscribers_admit(struct subscribers *all, const struct door *door,
                       struct connection connection)
{
    int fd = connection.fd;
    struct subscriber *subscriber = memory_new(1, sizeof *subscriber);
    *subscriber = (struct subscriber){
        .all = all,
        .connection = connection,
        .readable = server_event(all->server, fd, EV_READ | EV_PERSIST, on_readable, subscriber),
        .writable = server_event(all->server, fd, EV_WRITE | EV_PERSIST, on_writable, subscriber),
        .may_have_text = door->offers_text,
        .chunk = all->newest,
        .index = all->newest->events.count};
    all->newest->readers++;
    all->count++;
    TAILQ_INSERT_TAIL(&all->list, subscriber, link);
    greet(subscriber, all->server->models);
    send_some(subscriber);
}

/* After a half-close nothing watches the socket, so with no events to send we would never learn
 * that the subscriber has gone. */
void subscribers_tick(struct subscribers *all)
{
    for (struct subscriber *subscriber = TAILQ_FIRST(&all->list), *next; subscriber;
         subscriber = next) {
        next = TAILQ_NEXT(subscriber, link);
        if (subscriber->half_closed &&
            poll(&(struct pollfd){.fd = subscriber->connection.fd}, 1, 0) > 0)
            close_subscriber(subscriber);
    }
}

bool subscribers_want_texts(const struct subscribers *all)
{
    return all->wanting_text > 0;
}

bool subscribers_are_up_to_date(const struct subscribers *all)
{
    const struct subscriber *subscriber;
    TAILQ_FOREACH (subscriber, &all->list, link)
        if (subscriber->blocked)
            return false;
    return true;
}

size_t subscribers_undelivered_bytes(const struct subscribers *all)
{
    size_t bytes = all->bytes;
    const struct subscriber *subscriber;
    TAILQ_FOREACH (subscriber, &all->list, link)
        bytes += connection_queued_bytes(&subscriber->connection) +
                 subscriber->chunk->events.count - subscriber->index;
    return bytes;
}

size_t subscribers_count(const struct subscribers *all)
{
    return all->count;
}

size_t subscribers_backlog_bytes(const struct subscribers *all)
{
    return all->bytes;
}

struct subscribers *subscribers_new(struct server *server)
{
    struct subscribers *all = memory_new(1, sizeof *all);
    all->server = server;
    all->oldest = all->newest = memory_new(1, sizeof *all->newest);
    TAILQ_INIT(&all->list);
    return all;
}

void subscribers_free(struct subscribers *all)
{
    if (!all)
        return;
    for (struct subscriber *subscriber = TAILQ_FIRST(&all->list), *next; subscriber;
         subscriber = next) {
        bool heard;
        next = TAILQ_NEXT(subscriber, link);
        if (subscriber->blocked)
            log_warning("closed a subscriber that had not read all its events");
        connection_discard(&subscriber->connection, &heard);
        close_subscriber(subscriber);
    }
    while (all->oldest)
        free_oldest(all);
    free(all);
}
