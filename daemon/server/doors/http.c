#include "server/doors/http.h"

#include <errno.h>

#include "core/base/log.h"
#include "server/net/answer.h"

#define READ_BYTES (64 * KIB)
#define SMALL_BODY (64 * KIB) /* is taken even when the large ones fill their budget */
#define LINGER (2 * SECOND)

enum client_state {
    CLIENT_ASKING,
    CLIENT_WAITING,  /* for a report from the main loop */
    CLIENT_ANSWERED, /* and is being sent `out` */
    CLIENT_POSTED,   /* the same, and then its body goes to a feed */
    CLIENT_FED,      /* which has the connection for now */
    CLIENT_LEAVING,  /* is closed once it stops sending, so that it can read its answer */
};

struct http_client {
    TAILQ_ENTRY(http_client) by_age;
    struct http *http;
    const struct door *door;
    struct connection connection;
    struct event *readable, *writable;
    enum client_state state;
    uint64_t since;      /* it last got anywhere */
    uint64_t post_began; /* 0 unless it has a POST to /classify */
    bool was_answered;
    struct buffer in, out;
    struct request request;
    struct post_options post;
};

struct http {
    struct loop *loop;
    struct feeds *feeds;
    struct counters *counters;
    struct http_shared *shared;
    const struct settings *settings;
    TAILQ_HEAD(, http_client) by_age;
    bool is_draining, is_cut;
};

struct response {
    struct http_client *client;
    int status;
    const char *type;
    struct buffer body;
};

static void note_progress(struct http_client *client)
{
    client->since = clock_now();
    TAILQ_REMOVE(&client->http->by_age, client, by_age);
    TAILQ_INSERT_TAIL(&client->http->by_age, client, by_age);
}

static void set_state(struct http_client *client, enum client_state state)
{
    client->state = state;
    note_progress(client);
    event_del(client->readable);
    event_del(client->writable);
    if (state == CLIENT_ASKING || state == CLIENT_LEAVING)
        event_add(client->readable, NULL);
    else if (state == CLIENT_ANSWERED || state == CLIENT_POSTED)
        event_add(client->writable, NULL);
}

static void forget_request(struct http_client *client)
{
    client->http->shared->body_bytes -= client->request.body.size;
    client->http->shared->posts -= client->post_began != 0;
    client->post_began = 0;
    request_reset(&client->request);
    post_options_free(&client->post);
}

static void close_client(struct http_client *client)
{
    forget_request(client);
    TAILQ_REMOVE(&client->http->by_age, client, by_age);
    event_free(client->readable);
    event_free(client->writable);
    connection_close(&client->connection);
    buffer_free(&client->in);
    buffer_free(&client->out);
    free(client);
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
static void write_head(struct http_client *client, int status, const char *type)
{
    struct request *request = &client->request;
    request->closes |= client->http->is_draining;
    buffer_print(&client->out,
                 "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nCache-Control: no-store\r\n"
                 "X-Content-Type-Options: nosniff\r\n"
                 "Content-Security-Policy: default-src 'self'; img-src data:; "
                 "frame-ancestors 'none'\r\n%s",
                 status, phrase_of(status), type, request->closes ? "Connection: close\r\n" : "");
    if (status == 405)
        buffer_print(&client->out, "Allow: %s\r\n", routes_is_post(request) ? "POST" : "GET, HEAD");
}

static void respond(void *argument)
{
    struct response *response = argument;
    struct http_client *client = response->client;
    write_head(client, response->status, response->type);
    buffer_print(&client->out, "Content-Length: %zu\r\n\r\n", response->body.size);
    if (!bytes_are(client->request.method, "HEAD"))
        buffer_add_bytes(&client->out, buffer_bytes(&response->body));
    buffer_free(&response->body);
    set_state(client, CLIENT_ANSWERED);
}

static void refuse(struct http_client *client, const struct refusal *refusal)
{
    struct response response = {client, refusal->status, "application/json"};
    client->request.closes = true;
    answer_write(answer_refusal(&refusal->why), &response.body);
    respond(&response);
}

/* On the main loop. The client's own loop leaves it alone meanwhile. */
static void write_report(void *argument)
{
    struct response *response = argument;
    const struct http *http = response->client->http;
    enum report report = route_of(&response->client->request)->report;
    if (!http->shared->write_report(http->shared->reporter, report, &response->body))
        response->status = 503;
    LOOP_POST(http->loop, respond, *response);
}

static void answer(struct http_client *client)
{
    if (routes_is_post(&client->request)) {
        write_head(client, 200, "application/x-ndjson");
        buffer_add_text(&client->out,
                        client->request.is_old ? "\r\n" : "Transfer-Encoding: chunked\r\n\r\n");
        set_state(client, CLIENT_POSTED);
        return;
    }
    const struct route *route = route_of(&client->request);
    struct response response = {client, 200, route->type};
    if (route->file) {
        buffer_add_text(&response.body, (const char *)route->file);
        respond(&response);
        return;
    }
    set_state(client, CLIENT_WAITING);
    LOOP_POST(client->http->shared->main_loop, write_report, response);
}

/* They never fill the door, so that its health can always be asked. */
static bool take_post(struct http_client *client, struct refusal *refusal)
{
    struct http *http = client->http;
    size_t most = http->settings->max_http_connections;
    if (http->shared->posts++ >= GREATER(most - 1 - most / 8, 1)) {
        http->shared->posts--;
        return refuse_request(refusal, 503, "POSTs nearly fill max_http_connections; try again");
    }
    client->post_began = clock_now();
    return routes_read_post(client->door, &client->request, &http->settings->events, &client->post,
                            refusal);
}

static bool take_head(struct http_client *client, struct refusal *refusal)
{
    const struct request *request = &client->request;
    if (!routes_allow(client->door, request, refusal) ||
        (routes_is_post(request) && !take_post(client, refusal)))
        return false;
    if (request->expects_consent && request->stage != REQUEST_WHOLE) {
        buffer_add_text(&client->out, "HTTP/1.1 100 Continue\r\n\r\n");
        event_add(client->writable, NULL);
    }
    return true;
}

static bool take_input(struct http_client *client, struct bytes *in, struct refusal *refusal)
{
    struct http *http = client->http;
    const struct settings *settings = http->settings;
    struct request *request = &client->request;
    size_t limit = LESSER(settings->max_request_bytes, settings->max_unfinished_bytes);
    if (request->stage == REQUEST_HEAD &&
        (!request_read(request, in, limit, refusal) ||
         (request->stage != REQUEST_HEAD && !take_head(client, refusal))))
        return false;
    if (request->stage == REQUEST_HEAD)
        return true;
    size_t before = request->body.size;
    bool good = request_read(request, in, limit, refusal);
    http->shared->body_bytes += request->body.size - before;
    if (request->body.size > before)
        note_progress(client);
    if (!good || request->body.size <= SMALL_BODY ||
        http->shared->body_bytes <= settings->max_unfinished_bytes)
        return good;
    http->shared->last_crowded = clock_now();
    return refuse_request(refusal, 503, "other requests fill max_unfinished_bytes; try again");
}

static void use_input(struct http_client *client)
{
    struct bytes in = buffer_bytes(&client->in);
    struct refusal refusal;
    bool good = take_input(client, &in, &refusal);
    buffer_drop_front(&client->in, client->in.size - in.size);
    if (client->in.size == 0)
        buffer_free(&client->in);
    if (!good)
        refuse(client, &refusal);
    else if (client->request.stage == REQUEST_WHOLE)
        answer(client);
}

static void read_input(struct http_client *client)
{
    bool heard;
    if (client->state == CLIENT_LEAVING) {
        if (!connection_discard(&client->connection, &heard))
            close_client(client);
        return;
    }
    ssize_t got =
        connection_read(&client->connection, buffer_room(&client->in, READ_BYTES), READ_BYTES);
    if (got > 0) {
        client->in.size += (size_t)got;
        use_input(client);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        close_client(client);
    }
}

EVENT_CALLBACK(on_readable, read_input)

static void end_request(struct http_client *client)
{
    bool closes = client->request.closes;
    client->was_answered = true;
    forget_request(client);
    set_state(client, closes ? CLIENT_LEAVING : CLIENT_ASKING);
    if (closes)
        connection_end(&client->connection);
    else
        use_input(client);
}

static void take_back(void *self, const struct rejection *failure, bool was_cut)
{
    struct http_client *client = self;
    (void)failure; /* it was an event */
    client->request.closes |= was_cut;
    end_request(client);
}

static void hand_to_feed(struct http_client *client)
{
    struct post_options *post = &client->post;
    if (client->http->is_cut) {
        close_client(client);
        return;
    }
    routes_see_body(&client->request, post);
    set_state(client, CLIENT_FED);
    struct feeds *feeds = client->http->feeds;
    feeds_add_request(
        feeds, (struct feed_stream){feeds_next_number(feeds), &post->read_options, &post->style},
        (struct request_feed){buffer_bytes(&client->request.body), client->connection,
                              .is_chunked = !client->request.is_old, .is_private = !post->publishes,
                              .owner = {take_back, client}});
}

static void send_out(struct http_client *client)
{
    ssize_t sent = connection_send(&client->connection, buffer_bytes(&client->out));
    if (sent < 0) {
        close_client(client);
        return;
    }
    buffer_drop_front(&client->out, (size_t)sent);
    if (sent)
        note_progress(client);
    if (client->out.size)
        return;
    buffer_free(&client->out);
    event_del(client->writable);
    if (client->state == CLIENT_POSTED)
        hand_to_feed(client);
    else if (client->state == CLIENT_ANSWERED)
        end_request(client);
}

EVENT_CALLBACK(on_writable, send_out)

static struct http_client *find_idlest(const struct http *http)
{
    struct http_client *client = TAILQ_FIRST(&http->by_age);
    while (client && (client->post_began || client->state == CLIENT_WAITING))
        client = TAILQ_NEXT(client, by_age);
    return client;
}

uint64_t http_idle_since(const struct http *http)
{
    const struct http_client *client = find_idlest(http);
    return client ? client->since : UINT64_MAX;
}

void http_close_idlest(struct http *http)
{
    struct http_client *client = find_idlest(http);
    if (client)
        close_client(client);
}

void http_admit(struct http *http, const struct door *door, struct connection connection)
{
    struct http_client *client = memory_new(1, sizeof *client);
    *client = (struct http_client){
        .http = http,
        .door = door,
        .connection = connection,
        .readable =
            loop_event(http->loop, connection.fd, EV_READ | EV_PERSIST, on_readable, client),
        .writable =
            loop_event(http->loop, connection.fd, EV_WRITE | EV_PERSIST, on_writable, client)};
    TAILQ_INSERT_TAIL(&http->by_age, client, by_age);
    set_state(client, CLIENT_ASKING);
}

static bool is_uploading(const struct http_client *client)
{
    return routes_is_post(&client->request) && client->state == CLIENT_ASKING;
}

static bool has_overstayed(const struct http_client *client, uint64_t now)
{
    const struct settings *settings = client->http->settings;
    uint64_t patience =
        client->state == CLIENT_LEAVING ? LINGER : (uint64_t)(settings->stall_timeout * SECOND);
    bool holds_up_others = is_uploading(client) && client->request.body.size > SMALL_BODY &&
                           client->http->shared->last_crowded > client->post_began &&
                           now > client->post_began + (uint64_t)(settings->finish_timeout * SECOND);
    bool is_ours = client->state != CLIENT_FED && client->state != CLIENT_WAITING;
    return holds_up_others || (is_ours && now >= client->since + patience);
}

void http_tick(struct http *http, uint64_t now)
{
    for (struct http_client *client = TAILQ_FIRST(&http->by_age), *next; client; client = next) {
        next = TAILQ_NEXT(client, by_age);
        if (!has_overstayed(client, now))
            continue;
        http->counters->connections_stalled += client->request.body.size > 0;
        close_client(client);
    }
}

bool http_is_reading(const struct http *http, uint64_t since)
{
    const struct http_client *client;
    TAILQ_FOREACH (client, &http->by_age, by_age) {
        bool is_due = !client->was_answered || client->in.size || client->request.head.size;
        if (is_uploading(client) || client->state == CLIENT_POSTED ||
            (client->state <= CLIENT_ANSWERED && is_due && client->since >= since))
            return true;
    }
    return false;
}

void http_drain(struct http *http)
{
    http->is_draining = true;
}

void http_cut(struct http *http)
{
    http->is_cut = true;
    for (struct http_client *client = TAILQ_FIRST(&http->by_age), *next; client; client = next) {
        next = TAILQ_NEXT(client, by_age);
        if (!is_uploading(client))
            continue;
        log_warning("cut a POST after %zu bytes", client->request.body.size);
        refuse(client, &(struct refusal){503, {"the daemon is stopping"}});
        send_out(client);
    }
}

struct http *http_new(struct loop *loop, struct feeds *feeds, struct counters *counters,
                      struct http_shared *shared, const struct settings *settings)
{
    struct http *http = memory_new(1, sizeof *http);
    *http = (struct http){loop, feeds, counters, shared, settings};
    TAILQ_INIT(&http->by_age);
    return http;
}

void http_free(struct http *http)
{
    for (struct http_client *client = http ? TAILQ_FIRST(&http->by_age) : NULL, *next; client;
         client = next) {
        next = TAILQ_NEXT(client, by_age);
        close_client(client);
    }
    free(http);
}
