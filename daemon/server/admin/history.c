#include "server/admin/history.h"

#include "server/admin/stats.h"

#define SAMPLES 150
#define INTERVAL (2 * SECOND)

struct load {
    uint64_t busy_time;
    double share;
};

struct history {
    struct server *server;
    struct buffer samples[SAMPLES];
    size_t taken;
    uint64_t last_time;
    struct load loads[];
};

static void measure_loads(struct history *history, uint64_t elapsed)
{
    const struct engine *engine = history->server->engine;
    for (size_t i = 0; i < engine->worker_count; i++) {
        uint64_t busy = engine->workers[i].busy_time;
        double share = (double)(busy - history->loads[i].busy_time) / (double)elapsed;
        history->loads[i] = (struct load){busy, LESSER(share, 1)};
    }
}

static void take_sample(struct history *history)
{
    static const char *const kept[] = {"uptime_seconds", "documents", "bytes",   "subscribers",
                                       "capture",        "labels",    "workers", "unlabelled"};
    json_t *stats = stats_report(history->server), *sample = json_object();
    struct buffer *slot = &history->samples[history->taken++ % SAMPLES];
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        json_object_set(sample, kept[i], json_object_get(stats, kept[i]));
    slot->size = 0;
    stats_write_line(sample, slot);
    json_decref(stats);
}

void history_tick(struct history *history, uint64_t now)
{
    if (history->taken && now - history->last_time < INTERVAL)
        return;
    measure_loads(history, now - history->last_time + 1);
    history->last_time = now;
    take_sample(history);
}

void history_write(const struct history *history, struct buffer *out)
{
    size_t first = history->taken - LESSER(history->taken, SAMPLES);
    buffer_add_byte(out, '[');
    for (size_t i = first; i < history->taken; i++) {
        buffer_add(out, ",", i > first);
        buffer_add_bytes(out, buffer_bytes(&history->samples[i % SAMPLES]));
    }
    buffer_add_text(out, "]\n");
}

double history_worker_load(const struct history *history, size_t worker)
{
    return history->loads[worker].share;
}

struct history *history_new(struct server *server)
{
    struct history *history =
        memory_new(1, sizeof *history + server->engine->worker_count * sizeof(struct load));
    history->server = server;
    history->last_time = server->started;
    return history;
}

void history_free(struct history *history)
{
    for (size_t i = 0; history && i < SAMPLES; i++)
        buffer_free(&history->samples[i]);
    free(history);
}
