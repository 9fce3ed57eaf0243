/* The protocol of SpamAssassin's spamd, which spamc and Exim speak. A connection brings one
 * request: a head like HTTP's, and a message. */
#include <math.h>
#include <sysexits.h>

#include "core/policy/tags.h"
#include "core/text/header.h"
#include "core/text/unpack.h"
#include "server/doors/requests/client.h"
#include "server/doors/requests/wire.h"

/* Scores run from 0 to twice the threshold, with one decimal, since clients read no more. */
#define THRESHOLD 5.0
#define HIGHEST_CLEAN_SCORE 4.9
#define UNTIL_THE_END UINT64_MAX

enum command {
    CHECK,
    SYMBOLS,
    REPORT,
    REPORT_IFSPAM,
    HEADERS,
    PROCESS,
    TELL,
    PING,
    SKIP,
    COMMAND_COUNT
};

struct spamd {
    struct client client;
    struct buffer head;
    enum command command;
    bool has_head, is_packed;
    bool wants_length;  /* before version 1.3 it does not, and Exim fails on one */
    uint64_t remaining; /* of the message */

    /* Of TELL. */
    struct bytes class;
    bool sets, removes;
};

static void forget(struct client *client)
{
    buffer_free(&((struct spamd *)client)->head);
}

static void write_error(struct client *client, int code, const char *text)
{
    buffer_print(&client->out, "SPAMD/1.1 %d %s\r\n", code, text);
}

/* False, for `return refuse(...)`. */
static bool refuse(struct client *client, const char *why)
{
    write_error(client, EX_PROTOCOL, why);
    client_refuse(client, "%s", why);
    return false;
}

static void cut(struct client *client)
{
    write_error(client, EX_TEMPFAIL, "EX_TEMPFAIL: the daemon is stopping");
}

static bool parse_first_line(struct spamd *spamd, struct bytes line)
{
    static const char *const names[COMMAND_COUNT] = {"CHECK",         "SYMBOLS", "REPORT",
                                                     "REPORT_IFSPAM", "HEADERS", "PROCESS",
                                                     "TELL",          "PING",    "SKIP"};
    const struct bytes name = bytes_cut(&line, ' ');
    uint64_t minor;
    while (spamd->command < COMMAND_COUNT && !bytes_are(name, names[spamd->command]))
        spamd->command++;
    if (spamd->command == COMMAND_COUNT || !bytes_are(bytes_cut(&line, '.'), "SPAMC/1") ||
        !bytes_as_count(line, 10, &minor))
        return refuse(&spamd->client, "expected a request such as CHECK SPAMC/1.5");
    spamd->wants_length = minor >= 3;
    return true;
}

static bool parse_fields(struct spamd *spamd, struct bytes rest)
{
    struct client *client = &spamd->client;
    spamd->remaining = UNTIL_THE_END;
    for (struct field field; header_next(&rest, &field);) {
        const bool is_local = bytes_search(field.value, 0, "local") < field.value.size;
        spamd->sets |= is_local && bytes_are_caseless(field.name, "set");
        spamd->removes |= is_local && bytes_are_caseless(field.name, "remove");
        if (bytes_are_caseless(field.name, "message-class"))
            spamd->class = field.value;
        else if (bytes_are_caseless(field.name, "user"))
            envelope_set(&client->envelope, ENVELOPE_USER, field.value);
        else if (bytes_are_caseless(field.name, "compress") &&
                 !(spamd->is_packed = bytes_are_caseless(field.value, "zlib")))
            return refuse(client, "expected Compress: zlib");
        else if (bytes_are_caseless(field.name, "content-length") &&
                 !bytes_as_count(field.value, 10, &spamd->remaining))
            return refuse(client, "expected a number as the Content-length");
    }
    return rest.size == 0 || refuse(client, "the header is malformed");
}

/* Returns whether a message follows. Older clients send no blank line after PING. */
static bool take_head(struct spamd *spamd, struct bytes *in)
{
    struct client *client = &spamd->client;
    const enum head_state state = head_read(&spamd->head, in);
    struct bytes rest = buffer_bytes(&spamd->head);
    if (state == HEAD_TOO_LONG)
        return refuse(client, "the header is too long");
    if (rest.size == 0 || !parse_first_line(spamd, bytes_trim(bytes_cut(&rest, '\n'))))
        return false;
    if (spamd->command >= PING) {
        buffer_add_text(&client->out, spamd->command == PING ? "SPAMD/1.5 0 PONG\r\n" : "");
        client_set_state(client, CLIENT_ANSWERED);
        return false;
    }
    return state == HEAD_WHOLE && parse_fields(spamd, rest);
}

static bool unpack(struct client *client)
{
    const size_t limit = client_body_limit(client);
    struct unpacker *unpacker = unpacker_new(PACKING_ZLIB, 0);
    struct buffer message = {0};
    struct rejection rejection;
    const unsigned gaps = client->gaps;
    const bool is_good =
        unpacker_run(unpacker, buffer_bytes(&client->body), limit, &message, &rejection) &&
        (gaps || message.size > limit || unpacker_may_end(unpacker, &rejection));
    client->body.size = client->gaps = 0;
    client_add_body(client, buffer_bytes(&message));
    client->gaps |= gaps;
    unpacker_free(unpacker);
    buffer_free(&message);
    return is_good || refuse(client, "the message is not whole zlib data");
}

/* spamc takes the lack of DidSet or DidRemove to mean that there was nothing to do. */
static void on_taught(struct client *client, json_t *answer)
{
    const char *why = json_string_value(json_object_get(answer, "error"));
    const bool has_changed = json_integer_value(json_object_get(answer, "unchanged")) == 0;
    if (why)
        write_error(client, json_object_get(answer, "failed") ? EX_DATAERR : EX_UNAVAILABLE, why);
    else
        buffer_print(&client->out, "SPAMD/1.1 0 EX_OK\r\n%s\r\n\r\n",
                     !has_changed                     ? ""
                     : ((struct spamd *)client)->sets ? "DidSet: local"
                                                      : "DidRemove: local");
    json_decref(answer);
}

/* What is told to remote services is not for us. */
static void tell(struct spamd *spamd)
{
    struct client *client = &spamd->client;
    const bool is_spam = bytes_are_caseless(spamd->class, "spam");
    struct teaching teaching = {client->door->read_options, .takes_back = spamd->removes,
                                .model = client->door->pupil, .label = is_spam ? "spam" : "ham",
                                .is_spam_or_ham = true};
    teaching.options.format = mail_format.name;
    client_set_state(client, CLIENT_ANSWERED);
    if (!client->door->learns)
        write_error(client, EX_NOPERM,
                    "EX_NOPERM: this door does not learn; its ,learn=yes allows that");
    else if (client->gaps)
        write_error(client, EX_DATAERR, "EX_DATAERR: the message is too large");
    else if (spamd->sets &&
             (spamd->removes || (!is_spam && !bytes_are_caseless(spamd->class, "ham"))))
        refuse(client, "expected Set with a Message-class of spam or ham, or else Remove");
    else if (spamd->sets || spamd->removes)
        client_teach(client, teaching);
    else
        buffer_add_text(&client->out, "SPAMD/1.1 0 EX_OK\r\n\r\n");
}

static void submit(struct spamd *spamd)
{
    spamd->client.has_said_all = true;
    if (spamd->is_packed && !unpack(&spamd->client))
        return;
    if (spamd->command == TELL)
        tell(spamd);
    else
        client_submit(&spamd->client, spamd->command >= HEADERS);
}

static void take(struct client *client, struct bytes *in)
{
    struct spamd *spamd = (struct spamd *)client;
    client->is_asking = client->closes = true;
    if (!spamd->has_head && !(spamd->has_head = take_head(spamd, in)))
        return;
    const struct bytes data = bytes_first(*in, spamd->remaining);
    *in = bytes_after(*in, data.size);
    client->began = client->began ? client->began : clock_now();
    client_add_body(client, data);
    if (spamd->remaining != UNTIL_THE_END && (spamd->remaining -= data.size) == 0)
        submit(spamd);
}

static bool take_end(struct client *client)
{
    struct spamd *spamd = (struct spamd *)client;
    if (!spamd->has_head)
        return false;
    if (spamd->remaining == UNTIL_THE_END)
        submit(spamd);
    else
        refuse(client, "the message is shorter than its Content-length");
    return true;
}

/* Where a verdict lies from nothing (0), by way of its threshold (1), to certainty (2). */
static double strength_of(const struct classifier *classifier, const struct verdict *verdict)
{
    const double threshold = classifier->threshold;
    const bool has_probability = !isnan(verdict->probability);
    const double value = has_probability ? verdict->probability : verdict->score;
    if (verdict->is_withheld || isnan(threshold))
        return 0;
    if (!verdict_fires(classifier, verdict))
        return threshold > 0 && value <= threshold ? value / threshold : 0;
    return 1 + (has_probability ? (value - threshold) / (1 - threshold)
                                : (value - threshold) / (fabs(value) + fabs(threshold)));
}

/* Exim compares the score with the threshold, and spamc reads the word before them. */
static double score_of(const struct decision *decision, bool is_spam)
{
    double score = 0;
    for (size_t i = 0; decision->verdicts && i < decision->models->count; i++)
        score = fmax(score, THRESHOLD * strength_of(&decision->models->classifiers[i],
                                                    &decision->verdicts[i]));
    return is_spam ? fmin(fmax(score, THRESHOLD), 2 * THRESHOLD) : fmin(score, HIGHEST_CLEAN_SCORE);
}

static void add_symbol(const char *name, struct buffer *out)
{
    buffer_add_text(out, out->size ? ",GRAMSIFT_" : "GRAMSIFT_");
    for (const uint8_t *at = (const uint8_t *)name; *at; at++) {
        const bool is_letter = byte_lower(*at) >= 'a' && byte_lower(*at) <= 'z';
        buffer_add_byte(out, is_letter ? *at & 0xdf : *at >= '0' && *at <= '9' ? *at : '_');
    }
}

static void write_symbols(const struct decision *decision, struct buffer *out)
{
    for (size_t i = 0; decision->verdicts && i < decision->models->count; i++)
        if (decision_fired(decision, i))
            add_symbol(decision->models->classifiers[i].name, out);
    for (enum gap gap = 0; gap < GAP_COUNT; gap++)
        if (decision->gaps >> gap & 1)
            add_symbol(gap_name(gap), out);
}

/* If the text that it appends is the message's header, it returns the body. */
static struct bytes write_text(const struct spamd *spamd, const struct decision *decision,
                               bool is_spam, struct buffer *out)
{
    struct policy policy = *client_policy(&spamd->client);
    const struct bytes message = buffer_bytes(&spamd->client.body);
    struct bytes rest = bytes_first(message, 0);
    if (spamd->command == SYMBOLS) {
        write_symbols(decision, out);
    } else if (spamd->command == REPORT || (spamd->command == REPORT_IFSPAM && is_spam)) {
        policy.tags_clean = true; /* Exim cannot take an empty report */
        policy.is_dry_run = false;
        tags_write(&policy, decision, "\n", out);
    } else if (spamd->command >= HEADERS) {
        rest = tags_rewrite_header(&policy, decision, message, out);
    }
    return rest;
}

static void reply(struct client *client, struct decision *decision)
{
    const struct spamd *spamd = (struct spamd *)client;
    const bool is_spam = decision->has_fired || decision->action > ACTION_DEFER;
    struct buffer text = {0};
    if (decision->action == ACTION_DEFER && !is_spam) {
        buffer_print(&client->out, "SPAMD/1.1 %d EX_TEMPFAIL: %s\r\n", EX_TEMPFAIL,
                     decision->cause);
        return;
    }
    struct bytes rest = write_text(spamd, decision, is_spam, &text);
    const bool lacks_some = spamd->command == PROCESS || (spamd->command == HEADERS && !rest.size);
    if (client->gaps && lacks_some) {
        /* It cannot be sent back, so spamc passes its own copy on. */
        write_error(client, EX_DATAERR, "EX_DATAERR: the message exceeds max_request_bytes");
        decision->action = ACTION_PASS;
    } else {
        rest.size = spamd->command == PROCESS ? rest.size : 0;
        buffer_add_text(&client->out, "SPAMD/1.1 0 EX_OK\r\n");
        if (spamd->command != CHECK && (spamd->wants_length || spamd->command >= HEADERS))
            buffer_print(&client->out, "Content-length: %zu\r\n", text.size + rest.size);
        buffer_print(&client->out, "Spam: %s ; %.1f / %.1f\r\n\r\n", is_spam ? "True" : "False",
                     score_of(decision, is_spam), THRESHOLD);
        buffer_add_bytes(&client->out, buffer_bytes(&text));
        buffer_add_bytes(&client->out, rest);
    }
    buffer_free(&text);
    buffer_free(&client->body);
}

const struct protocol spamd_protocol = {
    sizeof(struct spamd),  APP_SMTP, take, reply, forget, take_end, .cut = cut,
    .on_taught = on_taught};
