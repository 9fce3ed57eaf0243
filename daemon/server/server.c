#include "server/server.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "core/base/log.h"
#include "run/process/console.h"
#include "server/admin/control.h"
#include "server/admin/health.h"
#include "server/admin/history.h"
#include "server/admin/reload.h"
#include "server/check.h"
#include "server/doors/door.h"
#include "server/doors/feed.h"
#include "server/doors/http.h"
#include "server/doors/nats_feeds.h"
#include "server/doors/taps.h"
#include "server/net/handshake.h"
#include "server/sinks/label_counts.h"
#include "server/sinks/output.h"
#include "server/sinks/subscriber.h"

#define LONGEST_BATCH_WAIT (2 * MILLISECOND)
#define RUNNING_TICK (250 * MILLISECOND)
#define STOPPING_TICK (5 * MILLISECOND)
#define PATIENCE SECOND        /* at the very end, with peers that take nothing */
#define OVERTIME (10 * SECOND) /* for those that take it slowly */

struct event *server_event(struct server *server, int fd, short what, event_callback_fn callback,
                           void *argument)
{
    return memory_check(event_new(server->loop, fd, what, callback, argument));
}

void server_publish(struct server *server, struct event_range events)
{
    label_counts_add(server->label_counts, events);
    subscribers_add_events(server->subscribers, events);
    if (server->output)
        output_add_events(server->output, events);
}

bool server_is_held_up(const struct server *server)
{
    return output_is_full(server->output) || member_is_full(server->member);
}

static void flush(struct server *server)
{
    event_del(server->flush_due);
    intake_flush(&server->intake);
}

EVENT_CALLBACK(on_flush_due, flush)

void server_consider_flush(struct server *server)
{
    server->intake.want_texts =
        subscribers_want_texts(server->subscribers) || output_wants_texts(server->output);
    if (!intake_has_unsent(&server->intake))
        return;
    if (dispatch_is_hungry(&server->engine->dispatch))
        flush(server);
    else if (!evtimer_pending(server->flush_due, NULL))
        timer_start(server->flush_due, LONGEST_BATCH_WAIT);
}

static void collect(struct server *server)
{
    eventfd_t wakes;
    eventfd_read(server->intake.wake_fd, &wakes);
    intake_collect(&server->intake);
    member_collect(server->member);
    feeds_resume(server->feeds);
    subscribers_send(server->subscribers);
}

EVENT_CALLBACK(on_woken, collect)

static void start_draining(struct server *server)
{
    server->phase = SERVER_DRAINING;
    sd_notify(false, "STOPPING=1");
    server->deadline = clock_now() + (uint64_t)(server->settings->drain_timeout * SECOND);
    timer_start(server->tick, STOPPING_TICK);
    for (size_t i = 0; i < server->door_count; i++)
        if (server->doors[i].kind != DOOR_CONTROL)
            door_shut(&server->doors[i]);
    taps_stop(server->taps);
    member_stop_taking(server->member);
    log_info("stopping: reading %zu inputs for up to %g s", feeds_count(server->feeds),
             server->settings->drain_timeout);
}

/* Each request to stop is more urgent than the last. */
static void hasten(struct server *server)
{
    if (server->phase == SERVER_RUNNING)
        start_draining(server);
    else
        server->deadline = LESSER(server->deadline, clock_now());
}

/* Serve clients are promised their replies, so they have until the deadline. Anyone who is still
 * taking what we send has longer. */
static bool is_flushed(struct server *server, uint64_t now)
{
    size_t undelivered =
        feeds_undelivered_bytes(server->feeds) + subscribers_undelivered_bytes(server->subscribers);
    if (undelivered != server->undelivered || feeds_have_work(server->feeds))
        server->last_progress = now;
    server->undelivered = undelivered;
    bool has_clients = feeds_count(server->feeds) > 0;
    if (feeds_have_work(server->feeds))
        return false;
    return (!has_clients && subscribers_are_up_to_date(server->subscribers)) ||
           (now - server->last_progress > PATIENCE && (!has_clients || now > server->deadline)) ||
           now > server->deadline + OVERTIME;
}

/* Whoever has just connected is given a moment to speak. */
static bool has_callers(const struct server *server, uint64_t now)
{
    uint64_t since = now - LESSER(now, PATIENCE);
    return feeds_have_work(server->feeds) || web_is_reading(server->web, since) ||
           handshakes_have_begun(server->handshakes, since);
}

static void tick(struct server *server)
{
    uint64_t now = clock_now();
    feeds_tick(server->feeds, now);
    web_tick(server->web, now);
    health_tick(server->health, now);
    history_tick(server->history, now);
    log_tick(false);
    if (output_is_broken(server->output) ||
        (server->phase == SERVER_RUNNING && taps_were_all_the_work(server->taps)))
        hasten(server);
    if (server->phase == SERVER_RUNNING) {
        subscribers_tick(server->subscribers);
    } else if (server->phase == SERVER_FLUSHING) {
        if (is_flushed(server, now))
            event_base_loopbreak(server->loop);
    } else if (now >= server->deadline || !has_callers(server, now)) {
        server->phase = SERVER_FLUSHING;
        server->last_progress = now;
        feeds_cut(server->feeds);
        web_cut(server->web);
    }
}

EVENT_CALLBACK(on_tick, tick)

static void take_signal(struct server *server)
{
    struct signalfd_siginfo signal;
    if (read(server->signal_fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo != SIGHUP) {
        hasten(server);
        return;
    }
    output_reopen(server->output);
    reload_request(server->reload);
}

EVENT_CALLBACK(on_signal, take_signal)

/* Blocked in every thread and read from a descriptor, because OpenCL drivers replace handlers. */
static bool catch_signals(struct server *server, struct error *error)
{
    sigset_t caught, blocked;
    sigemptyset(&caught);
    sigaddset(&caught, SIGTERM);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGHUP);
    blocked = caught;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    server->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return server->signal_fd >= 0 || fail(error, "cannot catch signals: %m");
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void start_events(struct server *server)
{
    server->woken =
        server_event(server, server->intake.wake_fd, EV_READ | EV_PERSIST, on_woken, server);
    server->signalled =
        server_event(server, server->signal_fd, EV_READ | EV_PERSIST, on_signal, server);
    server->tick = server_event(server, -1, EV_PERSIST, on_tick, server);
    server->flush_due = server_event(server, -1, 0, on_flush_due, server);
    event_add(server->woken, NULL);
    event_add(server->signalled, NULL);
    timer_start(server->tick, RUNNING_TICK);
}

/* A failure without a text has been logged already. */
static bool start(struct server *server, struct error *error)
{
    const struct settings *settings = server->settings;
    raise_descriptor_limit();
    server->started = clock_now();
    server->renderer = event_renderer(&settings->events);
    if (!(server->loop = event_base_new()))
        return fail(error, "cannot make an event loop");
    server->feeds = feeds_new(server);
    server->subscribers = subscribers_new(server);
    server->control = control_new(server);
    server->handshakes = handshakes_new();
    server->web = web_new(server);
    server->label_counts = label_counts_new();
    if (!catch_signals(server, error) ||
        !(server->models = check_and_load_models(settings, &(struct mistakes){0})) ||
        !(server->engine = engine_start(&settings->engine, error)) ||
        !intake_open(&server->intake, server->engine, server->models, &server->renderer, error) ||
        (settings->output && !(server->output = output_open(server, error))) ||
        !doors_open(server, error) || !check_has_work(settings, server->door_count, error) ||
        !(server->reload = reload_new(server, error)) ||
        (settings->nats.url && !(server->member = member_join(server, error))) ||
        !(server->taps = taps_start(server, error)))
        return false;
    server->health = health_new(server);
    server->history = history_new(server);
    start_events(server);
    for (size_t i = 0; i < server->door_count; i++)
        log_info("%s on %s", door_kind_name(server->doors[i].kind), server->doors[i].name.text);
    log_info("ready, with the model %s%s and %zu workers", server->models->classifiers[0].name,
             server->models->count > 1 ? ", among others," : "", server->engine->worker_count);
    log_limit_rate();
    sd_notify(false, "READY=1");
    return true;
}

/* Returns whether every capture was read, and the output has every event. */
static bool stop(struct server *server)
{
    if (!reload_free(server->reload)) {
        log_warning("a reload has not finished reading its files, and is left behind");
        bool written = output_close(server->output);
        _exit(member_leave(server->member) && written ? EXIT_DONE : EXIT_PARTLY_DONE);
    }
    handshakes_free(server->handshakes);
    control_free(server->control);
    feeds_free(server->feeds);
    web_free(server->web);
    for (size_t i = 0; i < server->door_count; i++)
        door_close(&server->doors[i]);
    free(server->doors);
    health_free(server->health);
    history_free(server->history);
    label_counts_free(server->label_counts);
    subscribers_free(server->subscribers);
    bool complete = taps_free(server->taps);
    complete &= output_close(server->output);
    complete &= member_leave(server->member);
    struct event *events[] = {server->woken, server->signalled, server->tick, server->flush_due};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    intake_release(&server->intake);
    engine_stop(server->engine);
    intake_close(&server->intake);
    model_set_release(server->models);
    if (server->loop)
        event_base_free(server->loop);
    return complete;
}

int server_run(const struct settings *settings)
{
    struct server *server = memory_new(1, sizeof *server);
    struct error error = {0};
    server->settings = settings;
    bool ran = start(server, &error) && (event_base_dispatch(server->loop) == 0 ||
                                         fail(&error, "the event loop failed: %m"));
    if (!ran && error.text[0])
        log_failure(&error);
    bool complete = stop(server);
    log_tick(true);
    if (ran)
        log_info("stopped after %ju documents, of which %ju were rejected",
                 (uintmax_t)server->intake.counters.documents_received,
                 (uintmax_t)server->intake.counters.documents_rejected);
    free(server);
    return !ran ? EXIT_NOT_DONE : complete ? EXIT_DONE : EXIT_PARTLY_DONE;
}
