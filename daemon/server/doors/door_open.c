#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/doors/door.h"
#include "server/net/activation.h"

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

/* /run is empty after a boot, so the socket's own folder is made if it is missing. */
static void prepare_path(const struct endpoint *endpoint)
{
    const char *path = endpoint->local.sun_path, *slash = strrchr(path, '/');
    char *folder = memory_print("%.*s", slash ? (int)(slash - path) : 0, path);
    mkdir(folder, 0750);
    free(folder);
    remove_if_stale(endpoint);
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
        prepare_path(endpoint);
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
            door_watch(door, i, fd);
    }
    return true;
}

static bool open_door(struct server *server, struct activation *activation, enum door_kind kind,
                      const char *spec, struct error *error)
{
    struct door *door = &server->doors[server->door_count++];
    int fds[MAX_ENDPOINTS];
    if (!door_parse(door, server->settings, kind, spec, error))
        return false;
    door->server = server;
    struct endpoint wanted = door->address.endpoints[0];
    size_t inherited = activation_claim(activation, &door->address, fds);
    door->is_inherited = inherited > 0;
    for (size_t i = 0; i < inherited; i++)
        door_watch(door, i, fds[i]);
    if (inherited && !endpoint_is_local(&wanted) && endpoint_is_local(&door->address.endpoints[0]))
        return fail(error,
                    "%s %s: systemd holds that port on loopback alone; change its ListenStream "
                    "too, with systemctl edit --full gramsift.socket",
                    door_kind_name(kind), spec);
    if (inherited ? !door_check_reach(door, error) : !open_sockets(door, error))
        return fail_within(error, "%s %s", door_kind_name(kind), spec);
    door->name = endpoint_text(&door->address.endpoints[0]);
    return true;
}

/* A socket that the settings do not mention must say by its name what it is for. */
static bool open_by_name(struct server *server, struct activation *activation,
                         const struct inherited *socket, struct error *error)
{
    struct endpoint_text address = endpoint_text(&socket->endpoint);
    for (enum door_kind kind = 0; kind < DOOR_KINDS; kind++)
        if (strcmp(socket->name, door_kind_name(kind)) == 0)
            return open_door(server, activation, kind, address.text, error);
    return fail(error,
                "systemd listens on %s for us, but no door has that address; add the door, or take "
                "its ListenStream out of the socket unit",
                address.text);
}

bool doors_open(struct server *server, struct error *error)
{
    struct activation activation;
    bool good = activation_read(&activation, error);
    server->doors =
        memory_new(door_count(server->settings) + activation.count, sizeof *server->doors);
    for (enum door_kind kind = 0; kind < DOOR_KINDS; kind++) {
        struct text_list specs = door_specs(server->settings, kind);
        for (size_t i = 0; good && i < specs.count; i++) {
            size_t line = settings_line_of(server->settings, specs.items[i]);
            if (!(good = open_door(server, &activation, kind, specs.items[i], error)) && line)
                error_add_context(error, "%s:%zu", server->settings->invocation->path, line);
        }
    }
    for (size_t i = 0; good && i < activation.count; i++)
        if (activation.sockets[i].fd >= 0)
            good = open_by_name(server, &activation, &activation.sockets[i], error);
    activation_free(&activation);
    return good;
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
        if (door->address.endpoints[i].any.sa_family == AF_UNIX && !door->is_inherited)
            unlink(door->address.endpoints[i].local.sun_path);
    }
}

void door_shut(struct door *door)
{
    if (!door->is_inherited)
        door_accept_waiting(door);
    close_sockets(door);
}

void door_close(struct door *door)
{
    close_sockets(door);
    if (door->retry)
        event_free(door->retry);
    SSL_CTX_free(door->tls);
    text_list_free(&door->read_options.text_fields);
    text_list_free(&door->hosts);
    free(door->allowed);
    free(door->spec);
}
