#include "tools/cli/line.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/option.h"
#include "core/text/header.h"
#include "run/process/thread.h"
#include "server/net/address.h"

#define HANDSHAKE_SECONDS 30

/* Passes on what has been read from us. False once nothing more can be sent. */
static bool relay_out(struct line *line, struct buffer *unsent, bool *has_ended)
{
    if (unsent->size == 0 && !*has_ended) {
        ssize_t got = recv(line->relay_fd, buffer_room(unsent, TLS_RECORD_BYTES), TLS_RECORD_BYTES,
                           MSG_DONTWAIT);
        unsent->size = got > 0 ? (size_t)got : 0;
        *has_ended = got == 0;
    }
    if (*has_ended) {
        int result = SSL_shutdown(line->tls);
        return result < 0 && SSL_get_error(line->tls, result) == SSL_ERROR_WANT_WRITE;
    }
    ssize_t sent = unsent->size ? tls_write(line->tls, unsent->data, unsent->size) : 0;
    buffer_drop_front(unsent, sent > 0 ? (size_t)sent : 0);
    return sent >= 0 || errno == EAGAIN;
}

/* False at the daemon's end. */
static bool relay_in(struct line *line)
{
    uint8_t record[TLS_RECORD_BYTES];
    ssize_t got = tls_read(line->tls, record, sizeof record);
    if (got > 0)
        return file_write(line->relay_fd, (struct bytes){record, (size_t)got});
    if (got < 0 && errno == EAGAIN)
        return true;
    if (got < 0)
        tls_explain(line->tls, -1, &line->failure);
    return false;
}

static void *relay(void *self)
{
    struct line *line = self;
    struct buffer unsent = {0};
    bool is_sending = true, has_ended = false;
    do {
        bool is_blocked = is_sending && (unsent.size || has_ended);
        struct pollfd waits[] = {{SSL_get_fd(line->tls), is_blocked ? POLLIN | POLLOUT : POLLIN},
                                 {is_sending && !is_blocked ? line->relay_fd : -1, POLLIN}};
        poll(waits, COUNT_OF(waits), -1);
        is_sending = is_sending && relay_out(line, &unsent, &has_ended);
    } while (relay_in(line));
    shutdown(line->relay_fd, SHUT_RDWR);
    buffer_free(&unsent);
    return NULL;
}

/* The name that the daemon's certificate must have. */
static void expect_name(SSL *tls, const char *address, const char *given)
{
    struct bytes host = header_host_name(bytes_of(address));
    struct in6_addr unused;
    if (bytes_start_with(host, "["))
        host = bytes_between(host.at + 1, bytes_end(host) - 1);
    if (!strchr(address, ':') || bytes_are(host, "unix"))
        host = bytes_of("localhost");
    char *name = given ? memory_print("%s", given) : memory_print("%.*s", (int)host.size, host.at);
    SSL_set1_host(tls, name);
    if (inet_pton(AF_INET, name, &unused) != 1 && !strchr(name, ':'))
        SSL_set_tlsext_host_name(tls, name);
    free(name);
}

static bool start_tls(struct line *line, struct error *error)
{
    const struct timeval patience = {HANDSHAKE_SECONDS, 0};
    int pair[2], socket = line->fd;
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    SSL_set_fd(line->tls, socket);
    int result = SSL_connect(line->tls);
    if (result != 1) {
        tls_explain(line->tls, result, error);
        return fail_within(error, "TLS failed");
    }
    if (fcntl(socket, F_SETFL, O_NONBLOCK) != 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return fail(error, "cannot make a socket pair: %m");
    line->fd = pair[0];
    line->relay_fd = pair[1];
    line->relay = thread_start("tls", relay, line);
    return true;
}

bool line_open(struct line *line, const char *spec, struct error *error)
{
    struct tls_files files = {0};
    const char *name = NULL;
    bool wants_tls = false;
    const struct option_row keys[] = {
        {"tls", OPTION_SWITCH, &wants_tls},
        {"ca", OPTION_TEXT, &files.authority, "a file"},
        {"certificate", OPTION_TEXT, &files.certificate, "a file"},
        {"key", OPTION_TEXT, &files.key, "a file"},
        {"name", OPTION_TEXT, &name, "a host's name"},
        {0},
    };
    char *address = memory_print("%s", spec);
    SSL_CTX *context = NULL;
    *line = (struct line){.fd = -1, .relay_fd = -1};
    bool good = option_assign_suffixes(keys, address, error);
    if (good && (wants_tls || files.authority || files.certificate || files.key || name) &&
        (good = (context = tls_context_new(&files, false, error))))
        expect_name(line->tls = memory_check(SSL_new(context)), address, name);
    good = good && (line->fd = address_connect(address, error)) >= 0 &&
           (!line->tls || start_tls(line, error) || fail_within(error, "%s", address));
    if (!good)
        line_close(line, &(struct error){0});
    SSL_CTX_free(context);
    free(address);
    return good;
}

bool line_close(struct line *line, struct error *error)
{
    if (line->relay_fd >= 0) {
        pthread_join(line->relay, NULL);
        close(line->relay_fd);
        close(SSL_get_fd(line->tls));
    }
    if (line->fd >= 0)
        close(line->fd);
    SSL_free(line->tls);
    line->fd = -1;
    return !line->failure.text[0] || fail(error, "TLS failed: %s", line->failure.text);
}
