/* A client's connection to a door. */
#pragma once

#include <pthread.h>

#include "server/net/tls.h"

struct line {
    int fd; /* blocking, and for one reader and one writer at once */

    /* With TLS, which only one thread may use, `fd` leads to a thread that relays. */
    SSL *tls;
    int relay_fd;
    pthread_t relay;
    struct error failure;
};

/* `spec` is ADDR with the keys tls, ca, certificate, key and name. The line must not move. */
bool line_open(struct line *line, const char *spec, struct error *error);

/* False, with the reason, if TLS failed meanwhile. */
bool line_close(struct line *line, struct error *error);
