#include "server/doors/http.h"
#include "core/base/log.h"

#include <errno.h>

#include "server/admin/stats.h"
#include "server/doors/feed.h"
#include "server/doors/http_routes.h"

#define READ_BYTES (64 * KIB)
#define SMALL_BODY (64 * KIB) /* is taken even when the large ones fill their budget */
#define LINGER (2 * SECOND)

enum visitor_state {
    VISITOR_ASKING,
    VISITOR_ANSWERED, /* and is being sent `out` */
    VISITOR_ORDERING, /* the same, and then its body goes to a feed */
    VISITOR_FED,      /* which has the connection for now */
    VISITOR_LEAVING,  /* is closed once it stops sending, so that it can read its answer */
};

struct visitor {
    TAILQ_ENTRY(visitor) by_age;
    struct web *web;
    const struct door *door;
    struct connection connection;
    struct event *readable, *writable;
    enum visitor_state state;
    uint64_t since;       /* it last got anywhere */
    uint64_t order_began; /* 0 unless it has an order */
    bool was_answered;
    struct buffer in, out;
    struct request request;
    struct order order;
};

struct web {
    struct server *server;
    TAILQ_HEAD(, visitor) by_age;
    size_t count, orders, body_bytes;
    uint64_t last_crowded; /* when a body last found no room */
};

static void note_progress(struct visitor *visitor)
{
    visitor->since = clock_now();
    TAILQ_REMOVE(&visitor->web->by_age, visitor, by_age);
    TAILQ_INSERT_TAIL(&visitor->web->by_age, visitor, by_age);
}

static void set_state(struct visitor *visitor, enum visitor_state state)
{
    visitor->state = state;
    note_progress(visitor);
    event_del(visitor->readable);
    event_del(visitor->writable);
    if (state == VISITOR_ASKING || state == VISITOR_LEAVING)
        event_add(visitor->readable, NULL);
    else if (state != VISITOR_FED)
        event_add(visitor->writable, NULL);
}

static void forget_request(struct visitor *visitor)
{
    visitor->web->body_bytes -= visitor->request.body.size;
    visitor->web->orders -= visitor->order_began != 0;
    visitor->order_began = 0;
    request_reset(&visitor->request);
    order_free(&visitor->order);
}

static void close_visitor(struct visitor *visitor)
{
    forget_request(visitor);
    TAILQ_REMOVE(&visitor->web->by_age, visitor, by_age);
    event_free(visitor->readable);
    event_free(visitor->writable);
    connection_close(&visitor->connection);
    buffer_free(&visitor->in);
    buffer_free(&visitor->out);
    free(visitor);
}

static const char *phrase_of(int status)
{
    static const struct {
        int status;
        const char *phrase;
    } phrases[] = {{200, "OK"},
                   {400, "Bad Request"},
                   {403, "Forbidden"},
                   {404, "Not Found"},
                   {405, "Method Not Allowed"},
                   {413, "Content Too Large"},
                   {431, "Request Header Fields Too Large"}};
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].status == status)
            return phrases[i].phrase;
    return "Service Unavailable";
}

/* All but the length and the blank line. */
static void write_head(struct visitor *visitor, int status, const char *type)
{
    struct request *request = &visitor->request;
    request->closes |= visitor->web->server->phase != SERVER_RUNNING;
    buffer_print(&visitor->out,
                 "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nCache-Control: no-store\r\n"
                 "X-Content-Type-Options: nosniff\r\n"
                 "Content-Security-Policy: default-src 'self'; img-src data:; "
                 "frame-ancestors 'none'\r\n%s",
                 status, phrase_of(status), type, request->closes ? "Connection: close\r\n" : "");
    if (status == 405)
        buffer_print(&visitor->out, "Allow: %s\r\n",
                     routes_is_order(request) ? "POST" : "GET, HEAD");
}

static void respond(struct visitor *visitor, struct response *response)
{
    write_head(visitor, response->status, response->type);
    buffer_print(&visitor->out, "Content-Length: %zu\r\n\r\n", response->body.size);
    if (!bytes_are(visitor->request.method, "HEAD"))
        buffer_add_bytes(&visitor->out, buffer_bytes(&response->body));
    buffer_free(&response->body);
    set_state(visitor, VISITOR_ANSWERED);
}

static void refuse(struct visitor *visitor, const struct refusal *refusal)
{
    struct response response = {refusal->status, "application/json"};
    visitor->request.closes = true;
    stats_write_line(stats_refusal(&refusal->why), &response.body);
    respond(visitor, &response);
}

static void answer(struct visitor *visitor)
{
    if (routes_is_order(&visitor->request)) {
        write_head(visitor, 200, "application/x-ndjson");
        buffer_add_text(&visitor->out,
                        visitor->request.is_old ? "\r\n" : "Transfer-Encoding: chunked\r\n\r\n");
        set_state(visitor, VISITOR_ORDERING);
        return;
    }
    struct response response;
    routes_answer(visitor->web->server, &visitor->request, &response);
    respond(visitor, &response);
}

/* They never fill the door, so that its health can always be asked. */
static bool take_order(struct visitor *visitor, struct refusal *refusal)
{
    struct web *web = visitor->web;
    size_t most = web->server->settings->max_http_connections;
    if (web->orders >= GREATER(most - 1 - most / 8, 1))
        return refuse_request(refusal, 503, "POSTs nearly fill max_http_connections; try again");
    web->orders++;
    visitor->order_began = clock_now();
    return routes_read_order(visitor->door, &visitor->request, &visitor->order, refusal);
}

static bool take_head(struct visitor *visitor, struct refusal *refusal)
{
    const struct request *request = &visitor->request;
    if (!routes_allow(visitor->door, request, refusal) ||
        (routes_is_order(request) && !take_order(visitor, refusal)))
        return false;
    if (request->expects_consent && request->stage != REQUEST_WHOLE) {
        buffer_add_text(&visitor->out, "HTTP/1.1 100 Continue\r\n\r\n");
        event_add(visitor->writable, NULL);
    }
    return true;
}

static bool take_input(struct visitor *visitor, struct bytes *in, struct refusal *refusal)
{
    struct web *web = visitor->web;
    const struct settings *settings = web->server->settings;
    struct request *request = &visitor->request;
    size_t limit = LESSER(settings->max_request_bytes, settings->max_unfinished_bytes);
    if (request->stage == REQUEST_HEAD &&
        (!request_read(request, in, limit, refusal) ||
         (request->stage != REQUEST_HEAD && !take_head(visitor, refusal))))
        return false;
    if (request->stage == REQUEST_HEAD)
        return true;
    size_t before = request->body.size;
    bool good = request_read(request, in, limit, refusal);
    web->body_bytes += request->body.size - before;
    if (request->body.size > before)
        note_progress(visitor);
    if (!good || request->body.size <= SMALL_BODY ||
        web->body_bytes <= settings->max_unfinished_bytes)
        return good;
    web->last_crowded = clock_now();
    return refuse_request(refusal, 503, "other requests fill max_unfinished_bytes; try again");
}

static void use_input(struct visitor *visitor)
{
    struct bytes in = buffer_bytes(&visitor->in);
    struct refusal refusal;
    bool good = take_input(visitor, &in, &refusal);
    buffer_drop_front(&visitor->in, visitor->in.size - in.size);
    if (!good)
        refuse(visitor, &refusal);
    else if (visitor->request.stage == REQUEST_WHOLE)
        answer(visitor);
}

static void hear(struct visitor *visitor)
{
    bool heard;
    if (visitor->state == VISITOR_LEAVING) {
        if (!connection_discard(&visitor->connection, &heard))
            close_visitor(visitor);
        return;
    }
    ssize_t got =
        connection_read(&visitor->connection, buffer_room(&visitor->in, READ_BYTES), READ_BYTES);
    if (got > 0) {
        visitor->in.size += (size_t)got;
        use_input(visitor);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        close_visitor(visitor);
    }
}

EVENT_CALLBACK(on_readable, hear)

static void end_request(struct visitor *visitor)
{
    bool closes = visitor->request.closes;
    visitor->was_answered = true;
    forget_request(visitor);
    set_state(visitor, closes ? VISITOR_LEAVING : VISITOR_ASKING);
    if (closes)
        connection_end(&visitor->connection);
    else
        use_input(visitor);
}

static void take_back(void *self, const struct rejection *failure, bool was_cut)
{
    struct visitor *visitor = self;
    (void)failure; /* it was an event */
    visitor->request.closes |= was_cut;
    end_request(visitor);
}

static void hand_to_feed(struct visitor *visitor)
{
    struct order *order = &visitor->order;
    if (visitor->web->server->phase == SERVER_FLUSHING) {
        close_visitor(visitor);
        return;
    }
    set_state(visitor, VISITOR_FED);
    feeds_admit(visitor->web->server->feeds,
                (struct feed_plan){&order->read_options, visitor->connection, .answers = true,
                                   .body = &visitor->request.body, .style = &order->style,
                                   .in_chunks = !visitor->request.is_old,
                                   .is_private = !order->publishes, .on_end = take_back,
                                   .owner = visitor});
}

static void send_out(struct visitor *visitor)
{
    ssize_t sent = connection_send(&visitor->connection, buffer_bytes(&visitor->out));
    if (sent < 0) {
        close_visitor(visitor);
        return;
    }
    buffer_drop_front(&visitor->out, (size_t)sent);
    if (sent)
        note_progress(visitor);
    if (visitor->out.size)
        return;
    buffer_free(&visitor->out);
    event_del(visitor->writable);
    if (visitor->state == VISITOR_ORDERING)
        hand_to_feed(visitor);
    else if (visitor->state == VISITOR_ANSWERED)
        end_request(visitor);
}

EVENT_CALLBACK(on_writable, send_out)

/* Those who have no documents under way can come again. */
static bool make_way(struct web *web)
{
    struct visitor *visitor;
    TAILQ_FOREACH (visitor, &web->by_age, by_age) {
        if (!visitor->order_began) {
            close_visitor(visitor);
            return true;
        }
    }
    return false;
}

bool web_admit(struct web *web, const struct door *door, struct connection connection)
{
    struct server *server = web->server;
    if (web->count >= server->settings->max_http_connections && !make_way(web))
        return false;
    struct visitor *visitor = memory_new(1, sizeof *visitor);
    ++*(connection.count = &web->count);
    *visitor = (struct visitor){
        .web = web,
        .door = door,
        .connection = connection,
        .readable = server_event(server, connection.fd, EV_READ | EV_PERSIST, on_readable, visitor),
        .writable =
            server_event(server, connection.fd, EV_WRITE | EV_PERSIST, on_writable, visitor)};
    TAILQ_INSERT_TAIL(&web->by_age, visitor, by_age);
    set_state(visitor, VISITOR_ASKING);
    return true;
}

static bool is_uploading(const struct visitor *visitor)
{
    return routes_is_order(&visitor->request) && visitor->state == VISITOR_ASKING;
}

static bool has_overstayed(const struct visitor *visitor, uint64_t now)
{
    const struct settings *settings = visitor->web->server->settings;
    uint64_t patience =
        visitor->state == VISITOR_LEAVING ? LINGER : (uint64_t)(settings->stall_timeout * SECOND);
    bool holds_up_others =
        is_uploading(visitor) && visitor->request.body.size > SMALL_BODY &&
        visitor->web->last_crowded > visitor->order_began &&
        now > visitor->order_began + (uint64_t)(settings->finish_timeout * SECOND);
    return holds_up_others || (visitor->state != VISITOR_FED && now >= visitor->since + patience);
}

void web_tick(struct web *web, uint64_t now)
{
    for (struct visitor *visitor = TAILQ_FIRST(&web->by_age), *next; visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, by_age);
        if (!has_overstayed(visitor, now))
            continue;
        web->server->intake.counters.connections_stalled += visitor->request.body.size > 0;
        close_visitor(visitor);
    }
}

bool web_is_reading(const struct web *web, uint64_t since)
{
    const struct visitor *visitor;
    TAILQ_FOREACH (visitor, &web->by_age, by_age) {
        bool is_due = !visitor->was_answered || visitor->in.size || visitor->request.head.size;
        if (is_uploading(visitor) || visitor->state == VISITOR_ORDERING ||
            (visitor->state <= VISITOR_ANSWERED && is_due && visitor->since >= since))
            return true;
    }
    return false;
}

void web_cut(struct web *web)
{
    for (struct visitor *visitor = TAILQ_FIRST(&web->by_age), *next; visitor; visitor = next) {
        next = TAILQ_NEXT(visitor, by_age);
        if (!is_uploading(visitor))
            continue;
        log_warning("cut a POST after %zu bytes", visitor->request.body.size);
        refuse(visitor, &(struct refusal){503, {"the daemon is stopping"}});
        send_out(visitor);
    }
}

struct web *web_new(struct server *server)
{
    struct web *web = memory_new(1, sizeof *web);
    web->server = server;
    TAILQ_INIT(&web->by_age);
    return web;
}

void web_free(struct web *web)
{
    for (struct visitor *visitor = web ? TAILQ_FIRST(&web->by_age) : NULL, *next; visitor;
         visitor = next) {
        next = TAILQ_NEXT(visitor, by_age);
        close_visitor(visitor);
    }
    free(web);
}
