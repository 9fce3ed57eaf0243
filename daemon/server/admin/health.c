#include "server/admin/health.h"

#include <systemd/sd-daemon.h>

#include "core/base/utf8.h"
#include "server/doors/nats_feeds.h"
#include "server/doors/taps.h"
#include "server/sinks/output.h"

#define FEEDS_PER_INTERVAL 4

/* A stage of the pipeline. */
struct stage {
    uint64_t done;  /* any count that grows as it works */
    uint64_t moved; /* when it last did, or had nothing to do */
};

struct health {
    struct server *server;
    struct stage workers, output;
    uint64_t now;
    uint64_t watchdog_interval, fed; /* the first is 0 without a watchdog */
};

static void observe(struct stage *stage, uint64_t done, bool has_work, uint64_t now)
{
    if (done != stage->done || !has_work)
        *stage = (struct stage){done, now};
}

void health_tick(struct health *health, uint64_t now)
{
    const struct server *server = health->server;
    const struct counters *counters = &server->intake.counters;
    health->now = now;
    observe(&health->workers, counters->documents_scored + counters->documents_rejected,
            !TAILQ_EMPTY(&server->intake.in_flight), now);
    observe(&health->output, output_written_bytes(server->output),
            output_unwritten_bytes(server->output) > 0, now);
    bool has_moved = health->workers.moved > health->fed &&
                     (health->output.moved > health->fed || !output_is_full(server->output));
    if (health->watchdog_interval && has_moved &&
        now - health->fed >= health->watchdog_interval / FEEDS_PER_INTERVAL) {
        sd_notify(false, "WATCHDOG=1");
        health->fed = now;
    }
}

static bool is_stuck(const struct health *health, const struct stage *stage)
{
    return clock_seconds(health->now - stage->moved) > health->server->settings->stuck_timeout;
}

json_t *health_problems(const struct health *health)
{
    const struct server *server = health->server;
    const struct text_list *interfaces = &server->settings->interfaces;
    json_t *problems = memory_check(json_array());
    if (server->phase != SERVER_RUNNING)
        json_array_append_new(problems, json_string("the daemon is stopping"));
    if (is_stuck(health, &health->workers))
        json_array_append_new(problems, json_string("documents are stuck in the workers"));
    if (output_is_failing(server->output) || is_stuck(health, &health->output))
        json_array_append_new(problems, json_string("the output takes no events"));
    if (member_is_failing(server->member))
        json_array_append_new(problems, json_string("NATS cannot be used"));
    for (size_t i = 0; i < interfaces->count; i++) {
        enum interface_state state = taps_interface_state(server->taps, i);
        char *problem = memory_print("the interface %s is %s", interfaces->items[i],
                                     interface_state_name(state));
        utf8_make_printable(problem);
        if (state != INTERFACE_CAPTURING)
            json_array_append_new(problems, json_string(problem));
        free(problem);
    }
    return problems;
}

struct health *health_new(struct server *server)
{
    struct health *health = memory_new(1, sizeof *health);
    uint64_t microseconds, now = clock_now();
    *health = (struct health){server, {0, now}, {0, now}, now};
    if (sd_watchdog_enabled(false, &microseconds) > 0)
        health->watchdog_interval = microseconds * MICROSECOND;
    return health;
}

void health_free(struct health *health)
{
    free(health);
}
