/* What each HTTP request is answered with. docs/monitoring.md lists the routes. */
#pragma once

#include "server/doors/door.h"
#include "server/doors/http_request.h"

/* All zeros is empty. */
struct response {
    int status;
    const char *type;
    struct buffer body;
};

/* What a POST to /classify asks for. */
struct order {
    struct buffer query; /* the texts below point into it */
    struct read_options read_options;
    struct text_list text_fields;
    struct event_style style;
    bool publishes;
};

/* Looks at the head: whether the request may be made at all. */
bool routes_allow(const struct door *door, const struct request *request, struct refusal *refusal);

static inline bool routes_is_order(const struct request *request)
{
    return bytes_are(request->path, "/classify");
}

/* Free the order even on failure. */
bool routes_read_order(const struct door *door, const struct request *request, struct order *order,
                       struct refusal *refusal);
void order_free(struct order *order);

/* For any other request that was allowed. */
void routes_answer(struct server *server, const struct request *request, struct response *response);
