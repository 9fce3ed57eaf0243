#include "server/nats/options.h"

#include <unistd.h>

#define DAY 86400
#define LONGEST_NAME 200

/* clang-format off */
void nats_options_rows(struct nats_options *o, struct option_row *rows)
{
    const struct option_row table[NATS_ROWS] = {
        {"url", OPTION_TEXT, &o->url, "URL", "join a pool: take documents and store events there"},
        {"user", OPTION_TEXT, &o->user, "NAME", "to log in as"},
        {"password", OPTION_TEXT, &o->password, "TEXT", "of that user"},
        {"token", OPTION_TEXT, &o->token, "TEXT", "to log in with instead"},
        {"credentials", OPTION_TEXT, &o->credentials, "FILE", "a .creds file to log in with"},
        {"ca", OPTION_TEXT, &o->ca, "FILE", "that signed the server's certificate"},
        {"certificate", OPTION_TEXT, &o->certificate, "FILE", "to show to the server"},
        {"key", OPTION_TEXT, &o->key, "FILE", "of that certificate"},
        {"documents_subject", OPTION_TEXT, &o->documents_subject, "SUBJECT", "of the documents"},
        {"documents_stream", OPTION_TEXT, &o->documents_stream, "NAME",
         "made if no stream has that subject"},
        {"events_subject", OPTION_TEXT, &o->events_subject, "SUBJECT", "before .MODEL.LABEL"},
        {"events_stream", OPTION_TEXT, &o->events_stream, "NAME",
         "made if no stream has those subjects"},
        {"consumer", OPTION_TEXT, &o->consumer, "NAME", "that the pool's daemons share"},
        {"take_documents", OPTION_SWITCH, &o->take_documents, NULL, "no only stores events"},
        {"replicas", OPTION_COUNT, &o->replicas, "N", "of a stream that is made", 1, 5},
        {"max_held_bytes", OPTION_SIZE, &o->max_held_bytes, "SIZE",
         "for messages whose events are not yet stored", 64 * KIB, GIB},
        {"documents_max_bytes", OPTION_SIZE, &o->documents_max_bytes, "SIZE",
         "of a stream that is made; when it is full, senders wait", MIB, 1e15},
        {"events_max_bytes", OPTION_SIZE, &o->events_max_bytes, "SIZE",
         "of a stream that is made; when it is full, the oldest go", MIB, 1e15},
        {"max_deliveries", OPTION_COUNT, &o->max_deliveries, "N",
         "a message that comes more often gets an error", 1, 1e9},
        {"ack_wait", OPTION_NUMBER, &o->ack_wait, "SECONDS",
         "until a dead daemon's messages go to another", 1, DAY},
        {"duplicate_window", OPTION_NUMBER, &o->duplicate_window, "SECONDS",
         "in which a stream that is made drops repeats", 1, DAY},
        {"events_max_age", OPTION_NUMBER, &o->events_max_age, "SECONDS",
         "that such a stream keeps events; 0 for ever", 0, 3650.0 * DAY},
    };
    memcpy(rows, table, sizeof table);
}
/* clang-format on */

/* No message quotes a URL, which may hold a password. */
static bool read_servers(struct nats_plan *plan, struct error *error)
{
    char *rest = plan->spec;
    for (const char *server; (server = strtok_r(rest, ", ", &rest));) {
        if (!nats_is_url(server) || !strstr(server, "://")[3])
            return fail(error, "expected nats://HOST[:PORT] or tls://HOST[:PORT]");
        if (plan->server_count == NATS_MAX_SERVERS)
            return fail(error, "it names more than %d servers", NATS_MAX_SERVERS);
        plan->servers[plan->server_count++] = server;
    }
    if (plan->server_count == 0)
        return fail(error, "it names no server");
    const char *first = plan->servers[0], *login = strrchr(first, '@');
    const char *host = strstr(first, "://") + 3;
    snprintf(plan->name, sizeof plan->name, "%.*s%s", (int)(host - first), first,
             login ? login + 1 : host);
    return true;
}

static bool check_name(const char *key, const char *name, bool has_dots, struct error *error)
{
    size_t size = strlen(name);
    bool good = size && size <= LONGEST_NAME && !strpbrk(name, has_dots ? "*>" : "*>./\\") &&
                name[0] != '.' && name[size - 1] != '.' && !strstr(name, "..");
    for (size_t i = 0; i < size; i++)
        good &= name[i] > ' ' && name[i] <= '~';
    return good || fail(error, "%s is \"%s\"; expected %s, without spaces or wildcards", key, name,
                        has_dots ? "words with dots between" : "one word");
}

static bool check_options(const struct nats_options *options, struct error *error)
{
    const char *files[] = {options->credentials, options->ca, options->certificate, options->key};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] && access(files[i], R_OK) != 0)
            return fail(error, "cannot read %s: %m", files[i]);
    if (options->key && !options->certificate)
        return fail(error, "a key needs its certificate");
    struct bytes documents = bytes_of(options->documents_subject);
    if (bytes_start_with(documents, options->events_subject) &&
        documents.at[strlen(options->events_subject)] == '.')
        return fail(error, "documents_subject lies beneath events_subject");
    return check_name("documents_subject", options->documents_subject, true, error) &&
           check_name("events_subject", options->events_subject, true, error) &&
           check_name("documents_stream", options->documents_stream, false, error) &&
           check_name("events_stream", options->events_stream, false, error) &&
           check_name("consumer", options->consumer, false, error);
}

bool nats_plan_make(struct nats_plan *plan, const struct nats_options *options, struct error *error)
{
    struct option_row keys[NATS_ROWS + READ_OPTION_ROWS];
    *plan = (struct nats_plan){*options, .spec = memory_print("%s", options->url)};
    nats_options_rows(&plan->options, keys);
    read_options_rows(&plan->read_options, keys + NATS_ROWS - 1);
    return (option_assign_suffixes(keys + 1, plan->spec, error) && read_servers(plan, error) &&
            check_options(&plan->options, error) &&
            read_options_check(&plan->read_options, error) &&
            (!read_options_ask_for_packets(&plan->read_options) ||
             fail(error, "it does not take packets"))) ||
           fail_within(error, "nats");
}

void nats_plan_free(struct nats_plan *plan)
{
    text_list_free(&plan->read_options.text_fields);
    free(plan->spec);
}
