#include "server/sinks/webhook.h"

#include "core/base/log.h"
#include "server/sinks/output_spec.h"
#include "server/sinks/webhook_headers.h"

#define LONGEST_RETRY_AFTER 300 /* seconds */

struct webhook {
    const struct receiver *receiver;
    const char *headers_path;
    size_t max_batch_bytes;

    bool has_library;
    size_t batch_bytes; /* less than the most, once the receiver has said 413 */
    struct curl_slist *headers;
    CURL *curl; /* keeps the connection between requests; NULL before the first */
    char failure[CURL_ERROR_SIZE];
};

static void *create(const struct receiver *receiver, struct option_row *keys)
{
    struct webhook *hook = memory_new(1, sizeof *hook);
    *hook = (struct webhook){receiver, .max_batch_bytes = 512 * KIB};
    const struct option_row own[] = {
        {"headers", OPTION_TEXT, &hook->headers_path, "a file"},
        {"max_batch_bytes", OPTION_SIZE, &hook->max_batch_bytes, .least = 1, .most = 64 * MIB},
        {0},
    };
    output_spec_add_keys(keys, own);
    return hook;
}

static void release(struct webhook *hook)
{
    curl_easy_cleanup(hook->curl);
    curl_slist_free_all(hook->headers);
    hook->curl = NULL;
}

static void destroy(void *self)
{
    struct webhook *hook = self;
    release(hook);
    if (hook->has_library)
        curl_global_cleanup();
    free(hook);
}

/* libcurl reads the certificates for itself, but only when it connects: too late for a mistake. */
static bool load(void *self, struct error *error)
{
    struct webhook *hook = self;
    SSL_CTX *trial;
    if (!hook->has_library && curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return fail(error, "cannot start libcurl");
    hook->has_library = true;
    if (!receiver_load_tls(hook->receiver, strcmp(hook->receiver->scheme, "https") == 0, &trial,
                           error))
        return false;
    SSL_CTX_free(trial);
    struct curl_slist *headers = webhook_headers_read(hook->headers_path, error);
    if (!headers)
        return false;
    release(hook);
    hook->headers = headers;
    hook->batch_bytes = hook->max_batch_bytes;
    return true;
}

/* An answer may repeat the request's secrets, so only its status is used. */
static size_t discard(char *data, size_t size, size_t count, void *self)
{
    (void)data, (void)self;
    return size * count;
}

static int should_abort(void *self, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return receiver_is_given_up(((const struct webhook *)self)->receiver);
}

/* Each of these two returns whether libcurl refused an option. */
static bool set_tls(CURL *curl, const struct tls_files *files)
{
    return curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) ||
           curl_easy_setopt(curl, CURLOPT_SSLCERT, files->certificate) ||
           curl_easy_setopt(curl, CURLOPT_SSLKEY, files->key) ||
           (files->authority && (curl_easy_setopt(curl, CURLOPT_CAINFO, files->authority) ||
                                 curl_easy_setopt(curl, CURLOPT_CAPATH, NULL)));
}

static bool set_options(CURL *curl, struct webhook *hook)
{
    const struct receiver *receiver = hook->receiver;
    return curl_easy_setopt(curl, CURLOPT_URL, receiver->url) ||
#if CURL_AT_LEAST_VERSION(7, 87, 0)
           curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") ||
           curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L) || /* or a lookup outlasts the timeout */
#else
           curl_easy_setopt(curl, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS)) ||
#endif
           curl_easy_setopt(curl, CURLOPT_HTTPHEADER, hook->headers) ||
           curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) ||
           curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(receiver->timeout * 1000)) ||
           curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, hook->failure) ||
           curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard) ||
           curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_abort) ||
           curl_easy_setopt(curl, CURLOPT_XFERINFODATA, hook) ||
           curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L) || set_tls(curl, &receiver->tls_files);
}

static bool open_handle(struct webhook *hook, struct error *error)
{
    CURL *curl = memory_check(curl_easy_init());
    if (set_options(curl, hook)) {
        curl_easy_cleanup(curl);
        return fail(error, "libcurl refuses its options; it may have been built without TLS");
    }
    hook->curl = curl;
    return true;
}

/* Returns the answer's status, even if its body then broke off; or 0, with the reason. */
static long post(struct webhook *hook, struct bytes body, struct error *error)
{
    long status = 0;
    if (!hook->curl && !open_handle(hook, error))
        return 0;
    curl_easy_setopt(hook->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl_easy_setopt(hook->curl, CURLOPT_POSTFIELDS, body.at);
    const CURLcode code = curl_easy_perform(hook->curl);
    curl_easy_getinfo(hook->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 200)
        return status;
    /* The details of the others hold a duration, so each retry would be logged as news. */
    const bool is_detailed = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_RECV_ERROR ||
                             code == CURLE_SSL_CONNECT_ERROR;
    error_set(error, "%s",
              code == CURLE_ABORTED_BY_CALLBACK ? "it did not answer before the stop"
              : is_detailed && hook->failure[0] ? hook->failure
                                                : curl_easy_strerror(code));
    return 0;
}

static uint64_t retry_after(const struct webhook *hook)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(hook->curl, CURLINFO_RETRY_AFTER, &seconds);
    return seconds > 0 ? (uint64_t)LESSER(seconds, LONGEST_RETRY_AFTER) * SECOND : 0;
}

/* 401 and 403 are among them because somebody may mend the token. */
static bool is_worth_retrying(long status)
{
    return status == 401 || status == 403 || status == 408 || status == 429 || status >= 500;
}

static bool send_batch(void *self, struct attempt *attempt)
{
    struct webhook *hook = self;
    struct bytes batch = lines_within(attempt->lines, hook->batch_bytes);
    if (batch.size == 0)
        batch = bytes_first(attempt->lines, bytes_find(attempt->lines, 0, '\n') + 1);
    const uint64_t count = count_lines(batch);
    const long status = post(hook, batch, &attempt->trouble);
    if (status == 0)
        return false;
    if (is_worth_retrying(status)) {
        attempt->retry_after = retry_after(hook);
        return fail(&attempt->trouble, "it answers %ld", status);
    }
    if (status == 413 && count > 1) {
        hook->batch_bytes = batch.size / 2;
        return true;
    }
    attempt->lines = bytes_after(attempt->lines, batch.size);
    if (status < 300) {
        attempt->tally.sent = count;
    } else if (status == 413) {
        attempt->tally.lost[LOSS_TOO_LARGE] = count;
        log_error("an event for %s is lost: it answers 413 to its %zu bytes", hook->receiver->name,
                  batch.size);
    } else {
        attempt->tally.lost[LOSS_REFUSED] = count;
        error_set(&attempt->trouble, "it answers %ld%s", status,
                  status < 400 ? ", and redirects are not followed" : "");
        log_error("%s refused a batch of %ju, which is lost: %s", hook->receiver->name,
                  (uintmax_t)count, attempt->trouble.text);
    }
    return true;
}

const struct carrier webhook_carrier = {create, destroy, load, send_batch, 100 * MILLISECOND};
