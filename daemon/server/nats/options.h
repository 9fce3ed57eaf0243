/* How to reach a pool's NATS servers, and what things are called there. */
#pragma once

#include "core/format/format.h"

#define POOL_MAX_SERVERS 16

struct pool_options {
    const char *url; /* one or more, with commas, and then any ,key=value; NULL without a pool */
    const char *user, *password, *token, *credentials, *ca, *certificate, *key;
    const char *documents_subject, *documents_stream, *events_subject, *events_stream, *consumer;
    bool take_documents;
    size_t replicas, max_held_bytes, max_deliveries;
    double ack_wait, duplicate_window, events_max_age;
};

#define POOL_DEFAULTS                                                                              \
    {                                                                                              \
        .documents_subject = "gramsift.documents", .documents_stream = "GRAMSIFT_DOCUMENTS",       \
        .events_subject = "gramsift.events", .events_stream = "GRAMSIFT_EVENTS",                   \
        .consumer = "gramsift", .take_documents = true, .replicas = 1, .max_held_bytes = 32 * MIB, \
        .max_deliveries = 20, .ack_wait = 10, .duplicate_window = 600, .events_max_age = 7 * 86400 \
    }

/* Fills `rows`, and the row that ends a table. */
#define POOL_ROWS 21
void pool_options_rows(struct pool_options *options, struct option_row *rows);

/* The options with the URL's own keys applied, and checked. */
struct pool_plan {
    struct pool_options options;
    struct reading reading; /* of the documents in a message */
    char *spec;
    const char *servers[POOL_MAX_SERVERS];
    size_t server_count;
    char name[128]; /* the first server, without any password */
};

/* Free the plan even if this fails. */
bool pool_plan_make(struct pool_plan *plan, const struct pool_options *options,
                    struct error *error);
void pool_plan_free(struct pool_plan *plan);

static inline bool pool_is_url(const char *address)
{
    return bytes_start_with(bytes_of(address), "nats://") ||
           bytes_start_with(bytes_of(address), "tls://");
}
