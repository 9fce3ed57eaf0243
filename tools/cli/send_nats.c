#include "tools/cli/send_nats.h"

#include <poll.h>

#include "core/base/json_write.h"
#include "core/base/log.h"
#include "server/nats/publication.h"
#include "tools/cli/extract.h"

#define ROUND_PUBLICATIONS 16 /* that are sent before their answers are awaited */
#define PATIENCE (60 * SECOND)
#define PAUSE_MILLISECONDS 250

struct feeder {
    struct pipeline *pipeline;
    struct broker broker;
    struct publication_queue publications;
    struct publication *last;
    size_t publication_count, line_limit;
    uint64_t run_id, publications_made, queued, stored;
};

/* Nothing else would tie a verdict to a document without an id, so it is named after its place. */
static void render(const void *context, const struct outcome *outcome, struct buffer *out)
{
    const struct feeder *feeder = context;
    struct outcome named = *outcome;
    struct buffer id = {0};
    if (outcome->document.id.size == 0) {
        const char *path = outcome->run->layout.path;
        char *place = memory_print("%s#%ju", path ? path : "-", (uintmax_t)outcome->seq);
        json_write_string(&id, bytes_of(place));
        free(place);
        named.document.id = buffer_bytes(&id);
    }
    size_t start = out->size;
    extract_renderer.render(NULL, &named, out);
    if (out->size - start > feeder->line_limit) { /* the consumer needs to know which it was */
        out->size = start;
        buffer_print(out, "%ju%c", (uintmax_t)outcome->seq, 0);
    }
    buffer_free(&id);
}

static void forget_publications(struct feeder *feeder)
{
    for (struct publication *publication; (publication = STAILQ_FIRST(&feeder->publications));
         publication_free(publication))
        STAILQ_REMOVE_HEAD(&feeder->publications, in_queue);
    feeder->last = NULL;
    feeder->publication_count = 0;
}

static bool store(void *context, struct error *error)
{
    struct feeder *feeder = context;
    struct broker *broker = &feeder->broker;
    for (uint64_t since = 0; feeder->last;) {
        if ((broker->connection || broker_open(broker, DOCUMENT_STREAM, error)) &&
            (publication_line_limit(broker) >= feeder->line_limit ||
             fail(error, "the server's messages have become smaller")) &&
            publications_store(broker, &feeder->publications, error))
            break;
        if (!since)
            log_warning("%s; trying again for %llu s", error->text, PATIENCE / SECOND);
        since = since ? since : clock_now();
        if (clock_now() - since > PATIENCE)
            return fail_within(error, "%s has only the first %ju documents for certain",
                               broker->plan->name, (uintmax_t)feeder->stored);
        broker_close(broker);
        poll(NULL, 0, PAUSE_MILLISECONDS);
    }
    feeder->stored = feeder->queued;
    forget_publications(feeder);
    return true;
}

static bool add_line(void *context, struct input *input, struct bytes line, struct error *error)
{
    struct feeder *feeder = context;
    if (line.at[0] != '{') {
        struct error why;
        uint64_t seq = strtoull((const char *)line.at, NULL, 10);
        const char *path = input->file->path;
        error_set(&why, "it exceeds the %zu bytes of a message; raise the server's max_payload",
                  feeder->line_limit);
        log_warning("%s, document %ju: %s", path ? path : "standard input", (uintmax_t)seq + 1,
                    why.text);
        pipeline_reject(feeder->pipeline, input, seq, bytes_of(why.text));
        return true;
    }
    if (!feeder->last || feeder->last->lines.size + line.size > PUBLICATION_BYTES) {
        if (feeder->publication_count == ROUND_PUBLICATIONS && !store(feeder, error))
            return false;
        struct publication *publication = feeder->last = memory_new(1, sizeof *publication);
        publication->subject = memory_print("%s", feeder->broker.plan->options.documents_subject);
        publication->id[0] = feeder->run_id;
        publication->id[1] = feeder->publications_made++;
        STAILQ_INSERT_TAIL(&feeder->publications, publication, in_queue);
        feeder->publication_count++;
    }
    buffer_add_bytes(&feeder->last->lines, line);
    feeder->queued++;
    return true;
}

static int feed(struct feeder *feeder, const struct text_list *inputs)
{
    struct pipeline *pipeline = feeder->pipeline;
    feeder->line_limit = publication_line_limit(&feeder->broker);
    pipeline->renderer = (struct renderer){render, feeder, .shows_text = true};
    pipeline->consumer = (struct consumer){add_line, feeder, .flush = store};
    int status = pipeline_run(pipeline, inputs);
    if (status != EXIT_NOT_DONE)
        log_info("stored %ju documents in the stream %s", (uintmax_t)feeder->stored,
                 feeder->broker.stream);
    return status == EXIT_NOT_DONE && feeder->stored ? EXIT_PARTLY_DONE : status;
}

int send_to_nats(struct pipeline *pipeline, const char *url, const struct text_list *inputs)
{
    struct nats_options options = NATS_DEFAULTS;
    struct nats_plan plan;
    struct feeder feeder = {pipeline, {&plan}, .run_id = publication_random_id()};
    struct error error;
    options.url = url;
    STAILQ_INIT(&feeder.publications);
    bool ready = nats_plan_make(&plan, &options, &error) &&
                 (broker_open(&feeder.broker, DOCUMENT_STREAM, &error) ||
                  fail_within(&error, "%s", plan.name));
    int status = ready ? feed(&feeder, inputs) : log_failure(&error);
    forget_publications(&feeder);
    broker_close(&feeder.broker);
    broker_end_library();
    nats_plan_free(&plan);
    return status;
}
