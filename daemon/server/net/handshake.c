#include "server/net/handshake.h"

#include <openssl/err.h>

#include "core/base/log.h"

#define MOST_HANDSHAKES 1024
#define PATIENCE 10.0 /* seconds */

struct handshake {
    TAILQ_ENTRY(handshake) by_age;
    struct handshakes *all;
    struct door *door;
    struct connection connection;
    struct endpoint peer;
    struct event *ready;
    uint64_t deadline;
};

struct handshakes {
    TAILQ_HEAD(, handshake) by_age;
    size_t count;
    uint64_t last_start;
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
    struct connection connection = handshake->connection;
    bool heard;
    handshake->door->server->intake.counters.connections_tls_failed++;
    log_warning("%s refused %s: TLS failed: %s", handshake->door->name.text,
                endpoint_text(&handshake->peer).text, why);
    forget(handshake);
    connection_discard(&connection, &heard);
    connection_close(&connection);
}

static void step(evutil_socket_t fd, short what, void *self)
{
    struct handshake *handshake = self, done = *handshake;
    SSL *tls = handshake->connection.tls;
    struct error error;
    uint64_t now = clock_now();
    ERR_clear_error();
    int result = SSL_accept(tls), need = SSL_get_error(tls, result);
    if (result == 1) {
        forget(handshake);
        door_let_in(done.door, done.connection, &done.peer);
    } else if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) {
        tls_explain(tls, result, &error);
        give_up(handshake, error.text);
    } else if (what == EV_TIMEOUT || now >= handshake->deadline) {
        give_up(handshake, "it took too long");
    } else {
        event_assign(handshake->ready, handshake->door->server->loop, fd,
                     need == SSL_ERROR_WANT_READ ? EV_READ : EV_WRITE, step, handshake);
        timer_start(handshake->ready, handshake->deadline - now);
    }
}

void handshakes_start(struct handshakes *all, struct door *door, int fd,
                      const struct endpoint *peer)
{
    double patience = LESSER(PATIENCE, door->server->settings->stall_timeout);
    if (all->count == MOST_HANDSHAKES)
        give_up(TAILQ_FIRST(&all->by_age), "too many handshakes are under way");
    struct handshake *handshake = memory_new(1, sizeof *handshake);
    *handshake =
        (struct handshake){.all = all,
                           .door = door,
                           .connection = {fd, memory_check(SSL_new(door->tls))},
                           .peer = *peer,
                           .ready = server_event(door->server, fd, EV_READ, step, handshake),
                           .deadline = clock_now() + (uint64_t)(patience * SECOND)};
    memory_check(SSL_set_fd(handshake->connection.tls, fd) ? handshake : NULL);
    TAILQ_INSERT_TAIL(&all->by_age, handshake, by_age);
    all->count++;
    all->last_start = clock_now();
    timer_start(handshake->ready, (uint64_t)(patience * SECOND));
}

bool handshakes_have_begun(const struct handshakes *all, uint64_t since)
{
    return all->count > 0 && all->last_start >= since;
}

struct handshakes *handshakes_new(void)
{
    struct handshakes *all = memory_new(1, sizeof *all);
    TAILQ_INIT(&all->by_age);
    return all;
}

void handshakes_free(struct handshakes *all)
{
    for (struct handshake *one = all ? TAILQ_FIRST(&all->by_age) : NULL, *next; one; one = next) {
        struct connection connection = one->connection;
        next = TAILQ_NEXT(one, by_age);
        forget(one);
        connection_close(&connection);
    }
    free(all);
}
