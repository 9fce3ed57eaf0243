#include "server/door.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "server/control.h"
#include "server/feed.h"
#include "server/subscriber.h"

#define ACCEPTS_PER_WAKE 64
#define RETRY_DELAY (100 * MILLISECOND)
#define DISCARDS_PER_WAKE 16

const char *door_kind_name(enum door_kind kind)
{
    static const char *const names[DOOR_KINDS] = {"listen", "serve", "publish", "control"};
    return names[kind];
}

static bool is_time_to_warn(struct door *door)
{
    uint64_t now = clock_now();
    bool due = now >= door->quiet_until;
    if (due)
        door->quiet_until = now + SECOND;
    return due;
}

static bool is_full(const struct door *door)
{
    return door->kind != DOOR_CONTROL &&
           door->server->connections >= door->server->settings->max_connections;
}

static bool is_allowed(const struct door *door, const struct endpoint *peer)
{
    bool allowed = door->allowed_count == 0;
    for (size_t i = 0; i < door->allowed_count; i++)
        allowed |= network_contains(&door->allowed[i], peer);
    return allowed;
}

static void refuse(struct door *door, int fd, const struct endpoint *peer, bool allowed)
{
    bool heard;
    door->server->intake.counters.connections_refused++;
    if (is_time_to_warn(door))
        log_warning("%s refused %s: %s", door->name.text, endpoint_text(peer).text,
                    allowed ? "max_connections is reached" : "no allow rule covers it");
    if (allowed) {
        connection_discard(fd, &heard);
        connection_send(fd, bytes_of("{\"event_type\":\"error\",\"error\":{\"code\":\"busy\","
                                     "\"message\":\"max_connections is reached\"}}\n"));
    }
    close(fd);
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

static void admit(struct door *door, int fd, const struct endpoint *peer)
{
    struct server *server = door->server;
    bool allowed = is_allowed(door, peer);
    if (!allowed || (is_full(door) && door->kind != DOOR_LISTEN)) {
        refuse(door, fd, peer, allowed);
        return;
    }
    if (door->kind == DOOR_CONTROL) {
        control_admit(server->control, fd);
        return;
    }
    server->intake.counters.connections_accepted++;
    server->connections++;
    set_options(fd);
    if (door->kind == DOOR_PUBLISH)
        subscribers_admit(server->subscribers, door, fd);
    else
        feeds_admit(server->feeds, door, fd);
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
    if (is_time_to_warn(door))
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

static bool read_keys(struct door *door, struct error *error)
{
    struct text_list networks = {0};
    struct option_row keys[1 + READING_ROWS] = {{"allow", OPTION_LIST, &networks, "a network"}};
    if (door->kind == DOOR_PUBLISH)
        keys[1] = (struct option_row){"text", OPTION_SWITCH, &door->offers_text};
    else
        reading_options(&door->reading, keys + 1);
    door->reading.max_document_bytes = door->server->settings->max_document_bytes;
    bool good =
        option_assign_suffixes(keys, door->spec, error) && reading_check(&door->reading, error) &&
        (!reading_is_of_packets(&door->reading) ||
         fail(error, "a door does not take packets; --pcap reads them from a file or a pipe"));
    door->allowed = memory_new(networks.count, sizeof *door->allowed);
    for (; good && door->allowed_count < networks.count; door->allowed_count++)
        good = network_parse(&door->allowed[door->allowed_count],
                             networks.items[door->allowed_count], error);
    text_list_free(&networks);
    return good;
}

static bool check_reach(const struct door *door, struct error *error)
{
    for (size_t i = 0; i < door->address.count; i++) {
        const struct endpoint *endpoint = &door->address.endpoints[i];
        if (!endpoint_is_local(endpoint) && door->allowed_count == 0)
            return fail(error, "other machines can reach this address, so say which may: add "
                               ",allow=NETWORK, such as ,allow=10.0.0.0/8");
        if (endpoint->any.sa_family == AF_UNIX && door->allowed_count > 0)
            return fail(error,
                        "allow is for TCP; a Unix socket is guarded by its file's permissions");
    }
    return true;
}

/* A killed daemon leaves its socket file behind. Nothing else is ever removed. */
static void remove_if_stale(const struct endpoint *endpoint)
{
    struct stat status;
    if (lstat(endpoint->local.sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, &endpoint->any, endpoint->size) != 0 && errno == ECONNREFUSED)
        unlink(endpoint->local.sun_path);
    close(probe);
}

/* -1 leaves the cause in errno. */
static int listen_on(struct endpoint *endpoint)
{
    const int on = 1;
    int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    bool is_file = endpoint->any.sa_family == AF_UNIX;
    if (is_file)
        remove_if_stale(endpoint);
    else
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    /* Nobody can connect before listen(), so there is no moment with the wrong permissions. */
    if (bind(fd, &endpoint->any, endpoint->size) == 0 &&
        (!is_file || chmod(endpoint->local.sun_path, 0660) == 0) && listen(fd, SOMAXCONN) == 0 &&
        (is_file || getsockname(fd, &endpoint->any, &endpoint->size) == 0))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

/* The machine may lack IPv6, but nobody else may answer there in our place. */
static bool open_sockets(struct door *door, struct error *error)
{
    struct endpoint *endpoints = door->address.endpoints;
    bool any_port = endpoints[0].v4.sin_port == 0;
    for (size_t i = 0; i < door->address.count; i++) {
        if (i > 0)
            endpoints[i].v4.sin_port = endpoints[0].v4.sin_port; /* IPv6 has it in the same place */
        int fd = listen_on(&endpoints[i]);
        if (fd < 0 && (i == 0 || (errno == EADDRINUSE && !any_port)))
            return fail(error, "cannot listen: %m");
        if (fd >= 0)
            door->sockets[i] =
                server_event(door->server, fd, EV_READ | EV_PERSIST, on_connection, door);
    }
    door->name = endpoint_text(&endpoints[0]);
    watch_sockets(door);
    return true;
}

bool door_open(struct door *door, struct server *server, enum door_kind kind, const char *spec,
               struct error *error)
{
    bool bare_path = kind == DOOR_CONTROL && !bytes_start_with(bytes_of(spec), "unix:");
    *door = (struct door){server, kind, memory_print("%s%s", bare_path ? "unix:" : "", spec)};
    door->retry = server_event(server, -1, 0, on_retry, door);
    return ((kind == DOOR_CONTROL || read_keys(door, error)) &&
            address_parse(&door->address, door->spec, error) && check_reach(door, error) &&
            open_sockets(door, error)) ||
           fail_within(error, "--%s %s", door_kind_name(kind), spec);
}

static void close_sockets(struct door *door)
{
    for (size_t i = 0; i < MAX_ENDPOINTS; i++) {
        if (!door->sockets[i])
            continue;
        int fd = event_get_fd(door->sockets[i]);
        event_free(door->sockets[i]);
        door->sockets[i] = NULL;
        close(fd);
        if (door->address.endpoints[i].any.sa_family == AF_UNIX)
            unlink(door->address.endpoints[i].local.sun_path);
    }
}

void door_shut(struct door *door)
{
    for (size_t i = 0; i < MAX_ENDPOINTS; i++)
        if (door->sockets[i])
            accept_some(door, door->sockets[i], SOMAXCONN);
    close_sockets(door);
}

void door_close(struct door *door)
{
    close_sockets(door);
    event_free(door->retry);
    text_list_free(&door->reading.text_fields);
    free(door->allowed);
    free(door->spec);
}

ssize_t connection_send(int fd, struct bytes bytes)
{
    ssize_t sent = send(fd, bytes.at, bytes.size, MSG_NOSIGNAL);
    return sent < 0 && (errno == EAGAIN || errno == EINTR) ? 0 : sent;
}

size_t connection_queued_bytes(int fd)
{
    int queued = 0;
    ioctl(fd, TIOCOUTQ, &queued);
    return (size_t)queued;
}

bool connection_discard(int fd, bool *any)
{
    char junk[16 * KIB];
    *any = false;
    for (int i = 0; i < DISCARDS_PER_WAKE; i++) {
        ssize_t got = read(fd, junk, sizeof junk);
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        *any = true;
    }
    return true;
}

void connection_close(struct server *server, int fd)
{
    close(fd);
    server->connections--;
}
