#include "server/doors/door.h"

#include <errno.h>
#include <netinet/tcp.h>

#include "core/base/log.h"
#include "server/admin/control.h"
#include "server/doors/feed.h"
#include "server/doors/http.h"
#include "server/net/handshake.h"
#include "server/sinks/subscriber.h"

#define ACCEPTS_PER_WAKE 64
#define RETRY_DELAY (100 * MILLISECOND)

static bool is_full(const struct door *door)
{
    return door->server->connections >= door->server->settings->max_connections;
}

static bool is_allowed(const struct door *door, const struct endpoint *peer)
{
    bool allowed = door->allowed_count == 0;
    for (size_t i = 0; i < door->allowed_count; i++)
        allowed |= network_contains(&door->allowed[i], peer);
    return allowed;
}

static void refuse(struct door *door, const struct connection *connection,
                   const struct endpoint *peer, const char *why)
{
    door->server->intake.counters.connections_refused++;
    log_warning("%s refused %s: %s", door->name.text, endpoint_text(peer).text, why);
    connection_close(connection);
}

static void say_busy(const struct connection *connection)
{
    bool heard;
    connection_discard(connection, &heard);
    connection_send(connection, bytes_of("{\"event_type\":\"error\",\"error\":{\"code\":\"busy\","
                                         "\"message\":\"max_connections is reached\"}}\n"));
}

/* A closed subscriber looks just like a half-closed one, until a probe finds that it has gone. */
static void set_options(int fd)
{
    const int on = 1, idle_seconds = 60, probe_seconds = 15;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &probe_seconds, sizeof probe_seconds);
}

void door_let_in(struct door *door, struct connection connection, const struct endpoint *peer)
{
    struct server *server = door->server;
    if (door->kind == DOOR_CONTROL) {
        control_admit(server->control, connection.fd);
    } else if (server->phase == SERVER_FLUSHING) {
        refuse(door, &connection, peer, "the daemon is stopping");
    } else if (door->kind == DOOR_HTTP) {
        if (!web_admit(server->web, door, connection))
            refuse(door, &connection, peer, "max_http_connections is reached");
    } else if (is_full(door) && door->kind != DOOR_LISTEN) {
        say_busy(&connection);
        refuse(door, &connection, peer, "max_connections is reached");
    } else {
        server->intake.counters.connections_accepted++;
        ++*(connection.count = &server->connections);
        if (door->kind == DOOR_PUBLISH)
            subscribers_admit(server->subscribers, door, connection);
        else
            feeds_admit(server->feeds, (struct feed_plan){&door->read_options, connection,
                                                          .answers = door->kind == DOOR_SERVE});
    }
}

static void admit(struct door *door, int fd, const struct endpoint *peer)
{
    set_options(fd);
    if (!is_allowed(door, peer))
        refuse(door, &(struct connection){fd}, peer, "no allow rule covers it");
    else if (door->tls)
        handshakes_start(door->server->handshakes, door, fd, peer);
    else
        door_let_in(door, (struct connection){fd}, peer);
}

static void watch_sockets(struct door *door)
{
    for (size_t i = 0; i < MAX_ENDPOINTS; i++)
        if (door->sockets[i])
            event_add(door->sockets[i], NULL);
}

EVENT_CALLBACK(on_retry, watch_sockets)

/* The socket stays readable, and would spin the loop. */
static void rest(struct door *door, struct event *socket, const char *why)
{
    log_warning("%s cannot accept for now: %s", door->name.text, why);
    event_del(socket);
    timer_start(door->retry, RETRY_DELAY);
}

static void accept_some(struct door *door, struct event *socket, int most)
{
    for (int i = 0; i < most; i++) {
        /* A feed cannot be told that it was refused, so it waits. */
        if (door->kind == DOOR_LISTEN && is_full(door) && door->server->phase == SERVER_RUNNING) {
            rest(door, socket, "max_connections is reached");
            return;
        }
        struct endpoint peer = {.size = sizeof peer.local};
        int fd = accept4(event_get_fd(socket), &peer.any, &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(door, fd, &peer);
        } else if (errno != ECONNABORTED) {
            if (errno != EAGAIN)
                rest(door, socket, strerror(errno));
            return;
        }
    }
}

static void on_connection(evutil_socket_t fd, short what, void *argument)
{
    struct door *door = argument;
    (void)what;
    for (size_t i = 0; i < MAX_ENDPOINTS; i++)
        if (door->sockets[i] && event_get_fd(door->sockets[i]) == fd)
            accept_some(door, door->sockets[i], ACCEPTS_PER_WAKE);
}

void door_watch(struct door *door, size_t index, int fd)
{
    if (!door->retry)
        door->retry = server_event(door->server, -1, 0, on_retry, door);
    door->sockets[index] =
        server_event(door->server, fd, EV_READ | EV_PERSIST, on_connection, door);
    event_add(door->sockets[index], NULL);
}

void door_accept_waiting(struct door *door)
{
    for (size_t i = 0; i < MAX_ENDPOINTS; i++)
        if (door->sockets[i])
            accept_some(door, door->sockets[i], SOMAXCONN);
}
