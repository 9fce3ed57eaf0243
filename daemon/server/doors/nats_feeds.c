#include "server/doors/nats_feeds.h"

#include "core/base/json_write.h"
#include "server/doors/feed.h"
#include "server/nats/inbox.h"
#include "server/nats/outbox.h"
#include "server/nats/router.h"

#define LONGEST_PUBLICATION_WAIT (20 * MILLISECOND) /* the server stores few messages a second */

struct member {
    struct server *server;
    struct nats_plan plan;
    struct inbox *inbox; /* NULL if it takes no documents */
    struct outbox *outbox;
    struct router others;
    struct event *others_due;
};

/* A message while it is a feed. */
struct visit {
    struct member *member;
    struct delivery *delivery;
    struct buffer body; /* a view of the message */
    struct event_style style;
    struct router router;
};

bool member_check(const struct nats_options *options, struct error *error)
{
    struct nats_plan plan;
    bool good = nats_plan_make(&plan, options, error) && broker_check_plan(&plan, error);
    nats_plan_free(&plan);
    return good;
}

static void sort(struct member *member, struct router *router, struct event_range events)
{
    struct publication_queue done = STAILQ_HEAD_INITIALIZER(done);
    router_add(router, events, &done);
    outbox_add(member->outbox, &done);
}

static void send_others(struct member *member)
{
    struct publication_queue done = STAILQ_HEAD_INITIALIZER(done);
    router_flush(&member->others, &done);
    outbox_add(member->outbox, &done);
}

EVENT_CALLBACK(on_others_due, send_others)

void member_add_events(struct member *member, struct event_range events)
{
    if (!member)
        return;
    sort(member, &member->others, events);
    if (!evtimer_pending(member->others_due, NULL))
        timer_start(member->others_due, LONGEST_PUBLICATION_WAIT);
}

/* A line's stream number and host depend on which daemon wrote it. */
static size_t count_local_bytes(uint64_t stream, const char *host)
{
    struct buffer fields = {0};
    json_write_count(&fields, stream);
    if (host) {
        buffer_add_text(&fields, ",\"host\":");
        json_write_string(&fields, bytes_of(host));
    }
    size_t size = fields.size;
    buffer_free(&fields);
    return size;
}

static void take_events(void *self, uint64_t stream, struct event_range events)
{
    struct visit *visit = self;
    if (visit->router.events == 0)
        visit->router.local_bytes = count_local_bytes(stream, visit->style.host);
    sort(visit->member, &visit->router, events);
}

static void end_visit(void *self, const struct rejection *failure, bool was_cut)
{
    struct visit *visit = self;
    struct publication_queue done = STAILQ_HEAD_INITIALIZER(done);
    struct publication *receipt = memory_new(1, sizeof *receipt);
    (void)failure; /* it has had its error event */
    (void)was_cut;
    receipt->settles = visit->delivery;
    router_flush(&visit->router, &done);
    STAILQ_INSERT_TAIL(&done, receipt, in_queue);
    outbox_add(visit->member->outbox, &done);
    free(visit);
}

static void admit(struct member *member, struct delivery *delivery)
{
    const struct nats_options *options = &member->plan.options;
    struct visit *visit = memory_new(1, sizeof *visit);
    struct rejection refusal = {0};
    *visit = (struct visit){member,
                            delivery,
                            {(uint8_t *)delivery->body.at, delivery->body.size},
                            member->server->settings->events,
                            {options->events_subject, delivery->origin}};
    visit->style.nats_seq = delivery->seq;
    if (bytes_trim(delivery->body).size == 0)
        (void)reject(&refusal, REJECT_NO_TEXT, "the message is empty");
    else if (delivery->times_delivered > options->max_deliveries)
        (void)reject(&refusal, REJECT_TOO_LARGE,
                     "the message is given up: it has come %ju times, which exceeds max_deliveries",
                     (uintmax_t)delivery->times_delivered);
    feeds_admit(member->server->feeds, (struct feed_plan){&member->plan.read_options,
                                                          {.fd = -1},
                                                          .body = &visit->body,
                                                          .style = &visit->style,
                                                          .refusal = refusal.code ? &refusal : NULL,
                                                          .on_events = take_events,
                                                          .on_end = end_visit,
                                                          .owner = visit});
}

void member_collect(struct member *member)
{
    if (!member_takes_documents(member) || member->server->phase == SERVER_FLUSHING)
        return;
    for (struct delivery *delivery; (delivery = inbox_take(member->inbox));)
        admit(member, delivery);
}

bool member_takes_documents(const struct member *member)
{
    return member && member->inbox;
}

void member_stop_taking(struct member *member)
{
    if (member_takes_documents(member))
        member->inbox->is_paused = true;
}

struct member *member_join(struct server *server, struct error *error)
{
    struct member *member = memory_new(1, sizeof *member);
    struct nats_plan *plan = &member->plan;
    if (!nats_plan_make(plan, &server->settings->nats, error) || !broker_check_plan(plan, error)) {
        nats_plan_free(plan);
        free(member);
        return NULL;
    }
    plan->read_options.max_document_bytes = server->settings->max_document_bytes;
    member->server = server;
    member->others = (struct router){plan->options.events_subject, publication_random_id()};
    member->others_due = server_event(server, -1, 0, on_others_due, member);
    member->outbox = outbox_start(plan, server->intake.wake_fd);
    if (plan->options.take_documents)
        member->inbox = inbox_start(plan, server->intake.wake_fd);
    return member;
}

bool member_leave(struct member *member)
{
    if (!member)
        return true;
    double patience = GREATER(member->server->settings->drain_timeout, 1);
    member_stop_taking(member);
    send_others(member);
    bool complete = outbox_free(member->outbox, (uint64_t)(patience * SECOND));
    if (member->inbox)
        inbox_free(member->inbox);
    broker_end_library();
    event_free(member->others_due);
    nats_plan_free(&member->plan);
    free(member);
    return complete;
}

bool member_is_full(const struct member *member)
{
    return member && outbox_is_full(member->outbox);
}

bool member_is_failing(const struct member *member)
{
    return member && (member->outbox->client.is_failing ||
                      (member->inbox && member->inbox->client.is_failing));
}

size_t member_figures(const struct member *member, struct figure *figures)
{
    static const struct inbox none;
    if (!member)
        return 0;
    const struct outbox *outbox = member->outbox;
    const struct inbox *inbox = member->inbox ? member->inbox : &none;
    bool is_connected = outbox->client.is_working && (!member->inbox || inbox->client.is_working);
    const struct figure all[MEMBER_FIGURES] = {
        {"nats", "connected", "Whether messages can be taken and stored", is_connected},
        {"nats", "lag", "Messages that no daemon of the pool has taken yet", inbox->lag},
        {"nats", "unacknowledged", "Messages that the pool's daemons hold", inbox->unacknowledged},
        {"nats", "held_bytes", "For messages that this daemon holds", inbox->held_bytes},
        {"nats", "unstored_bytes", "For events that await the server", outbox->unstored_bytes},
        {"nats", "received", "Messages taken", inbox->received, true},
        {"nats", "redelivered", "Messages that had been delivered before", inbox->redelivered,
         true},
        {"nats", "acknowledged", "Messages whose events are stored", outbox->acknowledged, true},
        {"nats", "stored_bytes", "Events stored", outbox->stored_bytes, true},
        {"nats", "outages", "Times that storing events broke off", outbox->client.failures, true},
    };
    memcpy(figures, all, sizeof all);
    return MEMBER_FIGURES;
}
