#include "server/net/handshake.h"

#include <openssl/err.h>

#include "core/base/log.h"
#include "core/base/memory.h"

#define PATIENCE 10.0 /* seconds */

struct handshake {
    TAILQ_ENTRY(handshake) by_age;
    struct handshakes *all;
    struct handshake_request request;
    struct event *ready;
    uint64_t deadline;
};

struct handshakes {
    TAILQ_HEAD(, handshake) by_age;
    size_t count, most;
    uint64_t last_start, patience;
    struct loop *loop;
    struct counters *counters;
};

static void forget(struct handshake *handshake)
{
    TAILQ_REMOVE(&handshake->all->by_age, handshake, by_age);
    handshake->all->count--;
    event_free(handshake->ready);
    free(handshake);
}

/* The peer's unread bytes are discarded, so that it sees our alert rather than a reset. */
static void give_up(struct handshake *handshake, const char *why)
{
    struct connection connection = handshake->request.connection;
    bool heard;
    handshake->all->counters->connections_tls_failed++;
    log_warning("%s refused %s: TLS failed: %s", handshake->request.door_name,
                endpoint_text(&handshake->request.peer).text, why);
    forget(handshake);
    connection_discard(&connection, &heard);
    connection_close(&connection);
}

static void step(evutil_socket_t fd, short what, void *self)
{
    struct handshake *handshake = self;
    struct handshake_request request = handshake->request;
    SSL *tls = handshake->request.connection.tls;
    struct error error;
    uint64_t now = clock_now();
    ERR_clear_error();
    int result = SSL_accept(tls), need = SSL_get_error(tls, result);
    if (result == 1) {
        forget(handshake);
        request.on_success(&request);
    } else if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) {
        tls_explain(tls, result, &error);
        give_up(handshake, error.text);
    } else if (what == EV_TIMEOUT || now >= handshake->deadline) {
        give_up(handshake, "it took too long");
    } else {
        event_assign(handshake->ready, handshake->all->loop->base, fd,
                     need == SSL_ERROR_WANT_READ ? EV_READ : EV_WRITE, step, handshake);
        timer_start(handshake->ready, handshake->deadline - now);
    }
}

void handshakes_start(struct handshakes *all, const struct handshake_request *request)
{
    if (all->count == all->most)
        give_up(TAILQ_FIRST(&all->by_age), "too many handshakes are under way");
    struct handshake *handshake = memory_new(1, sizeof *handshake);
    all->last_start = clock_now();
    *handshake = (struct handshake){
        .all = all,
        .request = *request,
        .ready = loop_event(all->loop, request->connection.fd, EV_READ, step, handshake),
        .deadline = all->last_start + all->patience};
    TAILQ_INSERT_TAIL(&all->by_age, handshake, by_age);
    all->count++;
    timer_start(handshake->ready, all->patience);
}

bool handshakes_have_begun(const struct handshakes *all, uint64_t since)
{
    return all->count > 0 && all->last_start >= since;
}

struct handshakes *handshakes_new(struct loop *loop, struct counters *counters, size_t most,
                                  double stall_timeout)
{
    struct handshakes *all = memory_new(1, sizeof *all);
    *all = (struct handshakes){.most = most,
                               .patience = (uint64_t)(LESSER(PATIENCE, stall_timeout) * SECOND),
                               .loop = loop,
                               .counters = counters};
    TAILQ_INIT(&all->by_age);
    return all;
}

void handshakes_free(struct handshakes *all)
{
    for (struct handshake *one = all ? TAILQ_FIRST(&all->by_age) : NULL, *next; one; one = next) {
        struct connection connection = one->request.connection;
        next = TAILQ_NEXT(one, by_age);
        forget(one);
        connection_close(&connection);
    }
    free(all);
}
