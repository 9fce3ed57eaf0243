#include "server/admin/control.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <unistd.h>

#include "server/admin/reload.h"
#include "server/admin/stats.h"
#include "server/sinks/output.h"

#define MAX_CALLERS 64
#define MAX_COMMAND_BYTES 4096
#define MAX_UNREAD_BYTES MIB

struct caller {
    LIST_ENTRY(caller) link;
    struct control *control;
    struct bufferevent *connection;
    bool finished;    /* it has sent its last command */
    uint64_t awaited; /* the reload whose result it must hear first, or 0 */
};

struct control {
    struct server *server;
    LIST_HEAD(, caller) callers;
    size_t count;
};

static json_t *reopen(struct server *server)
{
    struct error error;
    output_reopen(server->output);
    if (server->output && !output_check(server->settings->output, NULL, &error))
        return stats_refusal(&error);
    return json_pack("{s:b}", "ok", true);
}

#define COMMAND_NAMES "stats, models, reload or reopen"
static const struct {
    const char *name;
    json_t *(*answer)(struct server *server);
} commands[] = {
    {"stats", stats_report},
    {"models", stats_models},
    {"reopen", reopen},
};

/* Takes over the answer. */
static void send_answer(struct caller *caller, json_t *answer)
{
    struct buffer line = {0};
    stats_write_line(answer, &line);
    bufferevent_write(caller->connection, line.data, line.size);
    buffer_free(&line);
}

static void obey(struct caller *caller, struct bytes command)
{
    struct server *server = caller->control->server;
    struct error error;
    if (bytes_are(command, "reload")) {
        caller->awaited = reload_request(server->reload);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (bytes_are(command, commands[i].name)) {
            send_answer(caller, commands[i].answer(server));
            return;
        }
    }
    error_set(&error, "there is no command \"%.*s\"; expected " COMMAND_NAMES,
              BYTES_SHOWN(command));
    send_answer(caller, stats_refusal(&error));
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
    while (!caller->awaited && evbuffer_get_length(in) &&
           evbuffer_get_length(out) < MAX_UNREAD_BYTES) {
        struct bytes rest = {evbuffer_pullup(in, -1), evbuffer_get_length(in)};
        bool whole = bytes_has(rest, '\n');
        caller->finished |= !whole && rest.size >= MAX_COMMAND_BYTES;
        if (!whole && !caller->finished)
            break;
        struct bytes command = bytes_trim(bytes_cut(&rest, '\n'));
        if (command.size)
            obey(caller, command);
        evbuffer_drain(in, evbuffer_get_length(in) - rest.size);
    }
    bool listens =
        !caller->finished && !caller->awaited && evbuffer_get_length(out) < MAX_UNREAD_BYTES;
    (listens ? bufferevent_enable : bufferevent_disable)(connection, EV_READ);
    if (caller->finished && !caller->awaited && evbuffer_get_length(out) == 0)
        close_caller(caller);
}

void control_tell_reloaded(struct control *control, uint64_t number, json_t *answer)
{
    struct caller *caller;
    LIST_FOREACH (caller, &control->callers, link) {
        if (caller->awaited == number) {
            caller->awaited = 0;
            send_answer(caller, json_incref(answer));
        }
    }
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
