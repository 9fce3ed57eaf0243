/* How to reach a pool's NATS servers, and what things are called there. */
#pragma once

#include "core/format/format.h"

#define NATS_MAX_SERVERS 16

struct nats_options {
    const char *url; /* one or more, with commas, and then any ,key=value; NULL without a pool */
    const char *user, *password, *token, *credentials, *ca, *certificate, *key;
    const char *documents_subject, *documents_stream, *events_subject, *events_stream, *consumer;
    bool take_documents;
    size_t replicas, max_held_bytes, max_deliveries;
    size_t documents_max_bytes, events_max_bytes; /* 0 for what the server has room for */
    double ack_wait, duplicate_window, events_max_age;
};

#define NATS_DEFAULTS                                                                              \
    {                                                                                              \
        .documents_subject = "gramsift.documents", .documents_stream = "GRAMSIFT_DOCUMENTS",       \
        .events_subject = "gramsift.events", .events_stream = "GRAMSIFT_EVENTS",                   \
        .consumer = "gramsift", .take_documents = true, .replicas = 1, .max_held_bytes = 32 * MIB, \
        .max_deliveries = 20, .ack_wait = 10, .duplicate_window = 600, .events_max_age = 7 * 86400 \
    }

/* Fills `rows`, and the row that ends a table. */
#define NATS_ROWS 23
void nats_options_rows(struct nats_options *options, struct option_row *rows);

/* The options with the URL's own keys applied, and checked. */
struct nats_plan {
    struct nats_options options;
    struct read_options read_options; /* of the documents in a message */
    char *spec;
    const char *servers[NATS_MAX_SERVERS];
    size_t server_count;
    char name[128]; /* the first server, without any password */
};

/* Free the plan even if this fails. */
bool nats_plan_make(struct nats_plan *plan, const struct nats_options *options,
                    struct error *error);
void nats_plan_free(struct nats_plan *plan);

static inline bool nats_is_url(const char *address)
{
    return bytes_start_with(bytes_of(address), "nats://") ||
           bytes_start_with(bytes_of(address), "tls://");
}
