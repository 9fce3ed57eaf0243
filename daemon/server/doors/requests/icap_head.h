/* The head of an ICAP request (RFC 3507). No I/O. */
#pragma once

#include "server/doors/requests/http_request.h"

enum icap_service {
    ICAP_REQMOD,  /* for what a proxy's users send */
    ICAP_RESPMOD, /* for what they get */
};

struct icap_head {
    enum icap_service service;
    bool asks_for_options;

    /* The heads of the HTTP request and response, which come next. Either may be missing. */
    size_t request_size, response_size;
    bool has_body, has_preview, allows_204, closes;
    struct bytes client, user;
};

const char *icap_service_name(enum icap_service service);

bool icap_head_parse(struct icap_head *head, struct bytes text, struct refusal *refusal);
