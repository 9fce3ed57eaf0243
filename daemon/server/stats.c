#include "server/stats.h"

#include "base/version.h"
#include "server/door.h"
#include "server/subscriber.h"
#include "server/taps.h"

static void set_count(json_t *report, const char *group, const char *name, uint64_t value)
{
    if (!json_object_get(report, group))
        json_object_set_new(report, group, json_object());
    json_object_set_new(json_object_get(report, group), name, json_integer((json_int_t)value));
}

static void add_counts(json_t *report, struct server *server)
{
    struct counters all = server->intake.counters, *counters = &all;
    all.documents_dropped += taps_totals(server->taps)->counts[TALLY_DROPPED];
    all.documents_received += all.documents_dropped;
#define X(group, name, help) set_count(report, #group, #name, counters->group##_##name);
    COUNTERS(X)
#undef X
    set_count(report, "documents", "in_flight",
              counters->documents_received - counters->documents_scored -
                  counters->documents_rejected - counters->documents_dropped);
    set_count(report, "bytes", "unfinished", server->intake.unfinished_bytes);
    set_count(report, "connections", "open", server->connections);
    set_count(report, "subscribers", "connected", subscribers_count(server->subscribers));
    set_count(report, "subscribers", "backlog_bytes",
              subscribers_backlog_bytes(server->subscribers));
}

static json_t *describe_capture(const struct taps *taps)
{
    const struct tap_totals *totals = taps_totals(taps);
    uint64_t last = totals->last_packet;
    json_t *capture =
        json_pack("{s:I,s:I,s:s?,s:o}", "open_flows", (json_int_t)totals->open_flows,
                  "memory_bytes", (json_int_t)totals->memory, "last_packet",
                  last ? timestamp_at(last).text : NULL, "interfaces", taps_describe(taps));
    for (enum tap_tally tally = 0; tally < TALLY_COUNT; tally++) {
        const struct tally_row *row = &tally_rows[tally];
        char reasons[64];
        snprintf(reasons, sizeof reasons, "%s_by_reason", row->name);
        json_object_set_new(capture, row->name, json_integer((json_int_t)tally_sum(totals, tally)));
        if (row->reason)
            set_count(capture, reasons, row->reason, totals->counts[tally]);
    }
    return capture;
}

static void add_labels(json_t *report, const struct server *server)
{
    json_t *labels = json_object();
    for (size_t m = 0; m < server->models->count; m++) {
        const struct classifier *classifier = &server->models->classifiers[m];
        set_count(report, "unlabelled", classifier->name, server->label_counts[m][0]);
        for (size_t label = 0; label < classifier->model->label_count; label++)
            set_count(labels, classifier->name, classifier->model->labels[label],
                      server->label_counts[m][label + 1]);
    }
    json_object_set_new(report, "labels", labels);
}

static json_t *describe_workers(const struct engine *engine)
{
    json_t *workers = json_array();
    for (const struct worker *worker = engine->workers;
         worker < engine->workers + engine->worker_count; worker++) {
        const struct device *device = worker->device;
        json_array_append_new(workers,
                              json_pack("{s:s,s:o*,s:s,s:I,s:I,s:f}", "engine", worker->name,
                                        "device", device ? json_string(device->info.name) : NULL,
                                        "state", device && device->failed ? "retired" : "working",
                                        "documents", (json_int_t)worker->documents, "batches",
                                        (json_int_t)worker->batches, "busy_seconds",
                                        clock_seconds(worker->busy_time)));
    }
    return workers;
}

static json_t *describe_latency(const struct histogram *latency)
{
    return json_pack("{s:f,s:f,s:f}", "p50_seconds",
                     clock_seconds(histogram_quantile(latency, 0.5)), "p99_seconds",
                     clock_seconds(histogram_quantile(latency, 0.99)), "max_seconds",
                     clock_seconds(latency->largest));
}

static json_t *describe_doors(const struct server *server)
{
    json_t *doors = json_array();
    for (const struct door *door = server->doors; door < server->doors + server->door_count; door++)
        json_array_append_new(doors, json_pack("{s:s,s:s}", "kind", door_kind_name(door->kind),
                                               "address", door->name.text));
    return doors;
}

json_t *stats_report(struct server *server)
{
    json_t *report = json_pack("{s:b,s:s,s:s,s:f}", "ok", true, "version", GRAMSIFT_VERSION,
                               "state", server->phase == SERVER_RUNNING ? "running" : "stopping",
                               "uptime_seconds", clock_seconds(clock_now() - server->started));
    add_counts(report, server);
    add_labels(report, server);
    json_object_set_new(report, "capture", describe_capture(server->taps));
    json_object_set_new(report, "workers", describe_workers(server->engine));
    json_object_set_new(report, "latency", describe_latency(&server->intake.latency));
    json_object_set_new(report, "doors", describe_doors(server));
    return report;
}

json_t *stats_models(struct server *server)
{
    json_t *models = json_array();
    for (size_t i = 0; i < server->models->count; i++) {
        const struct classifier *classifier = &server->models->classifiers[i];
        json_t *entry = json_pack("{s:s,s:o?}", "name", classifier->name, "path",
                                  json_string(classifier->path));
        json_object_update_new(entry, model_describe(classifier->model));
        if (classifier->target != NO_LABEL)
            json_object_set_new(entry, "target",
                                json_string(classifier->model->labels[classifier->target]));
        if (classifier->target != NO_LABEL || model_is_term_list(classifier->model))
            json_object_set_new(entry, "threshold", json_real(classifier->threshold));
        if (classifier->min_probability > 0)
            json_object_set_new(entry, "min_probability", json_real(classifier->min_probability));
        json_array_append_new(models, entry);
    }
    return json_pack("{s:b,s:o}", "ok", true, "models", models);
}
