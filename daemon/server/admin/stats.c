#include "server/admin/stats.h"

#include "core/base/utf8.h"
#include "core/base/version.h"
#include "server/admin/health.h"
#include "server/admin/history.h"
#include "server/doors/door.h"
#include "server/doors/nats_feeds.h"
#include "server/doors/taps.h"
#include "server/sinks/label_counts.h"
#include "server/sinks/output.h"
#include "server/sinks/subscriber.h"

static void set_count(json_t *report, const char *group, const char *name, uint64_t value)
{
    if (!json_object_get(report, group))
        json_object_set_new(report, group, json_object());
    json_object_set_new(json_object_get(report, group), name, json_integer((json_int_t)value));
}

size_t stats_figures(const struct server *server, struct figure *figures)
{
    const struct tap_totals *taps = taps_totals(server->taps);
    struct counters counts = server->intake.counters;
    uint64_t in_flight =
        counts.documents_received - counts.documents_scored - counts.documents_rejected;
    counts.documents_dropped += taps->counts[TALLY_DROPPED];
    counts.documents_received += counts.documents_dropped;
#define X(group, name, help) {#group, #name, help, counts.group##_##name, true},
    const struct figure all[] = {
        {"documents", "in_flight", "Documents that await their event", in_flight},
        {"bytes", "unfinished", "Held for documents that are incomplete or huge",
         server->unfinished_bytes},
        {"connections", "open", "Clients and subscribers", server->connections},
        {"subscribers", "connected", "Subscribers", subscribers_count(server->subscribers)},
        {"subscribers", "backlog_bytes", "Events that some subscriber has yet to read",
         subscribers_backlog_bytes(server->subscribers)},
        {"output", "unwritten_bytes", "Events that await the output",
         output_unwritten_bytes(server->output)},
        {"capture", "open_flows", "Connections that the taps follow", taps->open_flows},
        {"capture", "memory_bytes", "Held for those", taps->memory},
        COUNTERS(X)};
#undef X
    _Static_assert(COUNT_OF(all) + MEMBER_FIGURES <= MAX_FIGURES, "they fit");
    memcpy(figures, all, sizeof all);
    return COUNT_OF(all) + member_figures(server->member, figures + COUNT_OF(all));
}

static json_t *describe_interfaces(const struct server *server)
{
    const struct text_list *names = &server->settings->interfaces;
    json_t *interfaces = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(
            interfaces, json_pack("{s:o?,s:s}", "name", json_string(names->items[i]), "state",
                                  interface_state_name(taps_interface_state(server->taps, i))));
    return interfaces;
}

static void add_capture(json_t *capture, const struct server *server)
{
    const struct tap_totals *totals = taps_totals(server->taps);
    uint64_t last = totals->last_packet;
    json_object_set_new(capture, "last_packet",
                        last ? json_string(timestamp_at(last).text) : json_null());
    json_object_set_new(capture, "interfaces", describe_interfaces(server));
    for (enum tap_tally tally = 0; tally < TALLY_COUNT; tally++) {
        const struct tally_row *row = &tally_rows[tally];
        char reasons[64];
        snprintf(reasons, sizeof reasons, "%s_by_reason", row->name);
        json_object_set_new(capture, row->name, json_integer((json_int_t)tally_sum(totals, tally)));
        if (row->reason)
            set_count(capture, reasons, row->reason, totals->counts[tally]);
    }
}

static void add_labels(json_t *report, const struct server *server)
{
    json_t *labels = json_object();
    for (size_t m = 0; m < server->models->count; m++) {
        const struct classifier *classifier = &server->models->classifiers[m];
        set_count(report, "unlabelled", classifier->name,
                  label_counts_get(server->label_counts, classifier, NO_LABEL));
        for (size_t label = 0; label < classifier->model->label_count; label++)
            set_count(labels, classifier->name, classifier->model->labels[label],
                      label_counts_get(server->label_counts, classifier, (int)label));
    }
    json_object_set_new(report, "labels", labels);
}

static json_t *describe_workers(const struct server *server)
{
    const struct engine *engine = server->engine;
    json_t *workers = json_array();
    double total = 0;
    for (size_t i = 0; i < engine->worker_count; i++)
        total += (double)engine->workers[i].documents;
    for (size_t i = 0; i < engine->worker_count; i++) {
        const struct worker *worker = &engine->workers[i];
        const struct device *device = worker->device;
        double share = total > 0 ? (double)worker->documents / total : 0;
        json_array_append_new(
            workers,
            json_pack("{s:s,s:o*,s:s,s:I,s:I,s:f,s:f,s:f}", "engine", worker->name, "device",
                      device ? json_string(device->info.name) : NULL, "state",
                      device && device->failed ? "retired" : "working", "documents",
                      (json_int_t)worker->documents, "batches", (json_int_t)worker->batches,
                      "busy_seconds", clock_seconds(worker->busy_time), "share", LESSER(share, 1),
                      "load", history_worker_load(server->history, i)));
    }
    return workers;
}

static json_t *describe_latency(const struct histogram *latency)
{
    static const struct {
        const char *name;
        double share;
    } quantiles[] = {{"p50_seconds", 0.5},
                     {"p90_seconds", 0.9},
                     {"p99_seconds", 0.99},
                     {"p999_seconds", 0.999},
                     {"max_seconds", 1}};
    json_t *all = json_object();
    for (size_t i = 0; i < COUNT_OF(quantiles); i++)
        json_object_set_new(
            all, quantiles[i].name,
            json_real(clock_seconds(histogram_quantile(latency, quantiles[i].share))));
    return all;
}

static json_t *describe_doors(const struct server *server)
{
    json_t *doors = json_array();
    for (const struct door *door = server->doors; door < server->doors + server->door_count; door++)
        json_array_append_new(doors, json_pack("{s:s,s:o?,s:b}", "kind", door_kind_name(door->kind),
                                               "address", json_string(door->name.text), "tls",
                                               door->tls != NULL));
    return doors;
}

json_t *stats_report(struct server *server)
{
    json_t *report = json_pack("{s:b,s:s,s:s,s:f}", "ok", true, "version", GRAMSIFT_VERSION,
                               "state", server->phase == SERVER_RUNNING ? "running" : "stopping",
                               "uptime_seconds", clock_seconds(clock_now() - server->started));
    struct figure figures[MAX_FIGURES];
    json_object_set_new(report, "problems", health_problems(server->health));
    for (size_t i = 0, count = stats_figures(server, figures); i < count; i++)
        set_count(report, figures[i].group, figures[i].name, figures[i].value);
    add_labels(report, server);
    add_capture(json_object_get(report, "capture"), server);
    json_object_set_new(report, "workers", describe_workers(server));
    json_object_set_new(report, "latency", describe_latency(&server->intake.latency));
    json_object_set_new(report, "doors", describe_doors(server));
    return report;
}

static json_t *describe_protocols(unsigned apps)
{
    json_t *names = json_array();
    for (enum app app = 0; app < APP_COUNT; app++)
        if (apps >> app & 1)
            json_array_append_new(names, json_string(app_name(app)));
    return names;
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
        if (classifier->target != NO_LABEL ||
            (!model_is_trained(classifier->model) && !classifier->model->votes))
            json_object_set_new(entry, "threshold", json_real(classifier->threshold));
        if (classifier->min_probability > 0)
            json_object_set_new(entry, "min_probability", json_real(classifier->min_probability));
        if (~classifier->apps)
            json_object_set_new(entry, "protocols", describe_protocols(classifier->apps));
        json_array_append_new(models, entry);
    }
    return json_pack("{s:b,s:o}", "ok", true, "models", models);
}

json_t *stats_refusal(const struct error *error)
{
    struct error shown = *error;
    utf8_make_printable(shown.text);
    return json_pack("{s:b,s:s}", "ok", false, "error", shown.text);
}

void stats_write_line(json_t *value, struct buffer *out)
{
    char *text =
        json_dumps(memory_check(value), JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    buffer_print(out, "%s\n", (char *)memory_check(text));
    free(text);
    json_decref(value);
}
