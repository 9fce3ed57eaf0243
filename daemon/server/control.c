#include "server/control.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <unistd.h>

#include "base/json_write.h"
#include "server/stats.h"

#define MAX_CALLERS 64
#define MAX_COMMAND_BYTES 4096
#define MAX_UNREAD_BYTES MIB

struct caller {
    LIST_ENTRY(caller) link;
    struct control *control;
    struct bufferevent *connection;
    bool finished; /* it has sent its last command */
};

struct control {
    struct server *server;
    LIST_HEAD(, caller) callers;
    size_t count;
};

#define COMMAND_NAMES "stats or models"
static const struct {
    const char *name;
    json_t *(*answer)(struct server *server);
} commands[] = {
    {"stats", stats_report},
    {"models", stats_models},
};

static void answer(struct server *server, struct bytes command, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (!bytes_are(command, commands[i].name))
            continue;
        json_t *report = memory_check(commands[i].answer(server));
        char *text = memory_check(json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(9)));
        buffer_print(out, "%s\n", text);
        free(text);
        json_decref(report);
        return;
    }
    struct error error;
    error_set(&error, "there is no command \"%.*s\"; expected " COMMAND_NAMES,
              BYTES_SHOWN(command));
    buffer_add_text(out, "{\"ok\":false,\"error\":");
    json_write_string(out, bytes_of(error.text));
    buffer_add_text(out, "}\n");
}

static void close_caller(struct caller *caller)
{
    LIST_REMOVE(caller, link);
    caller->control->count--;
    bufferevent_free(caller->connection);
    free(caller);
}

/* Called when commands arrive, and again when the answers have gone. */
static void serve(struct bufferevent *connection, void *argument)
{
    struct caller *caller = argument;
    struct evbuffer *in = bufferevent_get_input(connection),
                    *out = bufferevent_get_output(connection);
    while (evbuffer_get_length(in) && evbuffer_get_length(out) < MAX_UNREAD_BYTES) {
        struct bytes rest = {evbuffer_pullup(in, -1), evbuffer_get_length(in)};
        bool whole = bytes_has(rest, '\n');
        caller->finished |= !whole && rest.size >= MAX_COMMAND_BYTES;
        if (!whole && !caller->finished)
            break;
        struct bytes command = bytes_trim(bytes_cut(&rest, '\n'));
        struct buffer reply = {0};
        if (command.size)
            answer(caller->control->server, command, &reply);
        evbuffer_add(out, buffer_bytes(&reply).at, reply.size);
        evbuffer_drain(in, evbuffer_get_length(in) - rest.size);
        buffer_free(&reply);
    }
    bool listens = !caller->finished && evbuffer_get_length(out) < MAX_UNREAD_BYTES;
    (listens ? bufferevent_enable : bufferevent_disable)(connection, EV_READ);
    if (caller->finished && evbuffer_get_length(out) == 0)
        close_caller(caller);
}

static void on_end(struct bufferevent *connection, short what, void *argument)
{
    struct caller *caller = argument;
    caller->finished = true;
    if (what & BEV_EVENT_ERROR)
        close_caller(caller);
    else
        serve(connection, caller);
}

void control_admit(struct control *control, int fd)
{
    if (control->count == MAX_CALLERS) {
        close(fd);
        return;
    }
    struct caller *caller = memory_new(1, sizeof *caller);
    caller->control = control;
    caller->connection =
        memory_check(bufferevent_socket_new(control->server->loop, fd, BEV_OPT_CLOSE_ON_FREE));
    LIST_INSERT_HEAD(&control->callers, caller, link);
    control->count++;
    bufferevent_setcb(caller->connection, serve, serve, on_end, caller);
    bufferevent_enable(caller->connection, EV_READ);
}

struct control *control_new(struct server *server)
{
    struct control *control = memory_new(1, sizeof *control);
    control->server = server;
    return control;
}

void control_free(struct control *control)
{
    for (struct caller *caller = control ? LIST_FIRST(&control->callers) : NULL, *next; caller;
         caller = next) {
        next = LIST_NEXT(caller, link);
        close_caller(caller);
    }
    free(control);
}
