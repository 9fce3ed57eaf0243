#include "server/doors/door.h"

#define COMMON_KEYS 4

const char *door_kind_name(enum door_kind kind)
{
    static const char *const names[DOOR_KINDS] = {"listen",  "serve",  "publish", "http",
                                                  "control", "milter", "spamd",   "icap"};
    return names[kind];
}

struct text_list door_specs(const struct settings *settings, enum door_kind kind)
{
    const struct text_list specs[DOOR_KINDS] = {
        settings->listen,
        settings->serve,
        settings->publish,
        settings->http,
        {(const char **)&settings->control, settings->control != NULL},
        settings->milter,
        settings->spamd,
        settings->icap};
    return specs[kind];
}

size_t door_count(const struct settings *settings)
{
    size_t count = 0;
    for (enum door_kind kind = 0; kind < DOOR_KINDS; kind++)
        count += door_specs(settings, kind).count;
    return count;
}

static bool read_keys(struct door *door, struct error *error)
{
    struct text_list networks = {0};
    struct option_row keys[COMMON_KEYS + 3 + READ_OPTION_ROWS] = {
        {"allow", OPTION_LIST, &networks, "a network"},
        {"certificate", OPTION_TEXT, &door->tls_files.certificate, "a file"},
        {"key", OPTION_TEXT, &door->tls_files.key, "a file"},
        {"client_ca", OPTION_TEXT, &door->tls_files.authority, "a file"},
    };
    struct option_row *more = keys + COMMON_KEYS;
    if (door->kind == DOOR_HTTP)
        *more++ = (struct option_row){"host", OPTION_LIST, &door->hosts, "a name"};
    if (door->kind == DOOR_HTTP || door->kind == DOOR_SPAMD) {
        *more++ = (struct option_row){"learn", OPTION_SWITCH, &door->learns};
        *more++ = (struct option_row){"learn_model", OPTION_TEXT, &door->pupil, "a model's name"};
    }
    if (door->kind == DOOR_PUBLISH)
        *more = (struct option_row){"text", OPTION_SWITCH, &door->offers_text};
    else if (!door_is_in_line(door->kind))
        read_options_rows(&door->read_options, more);
    bool good =
        option_assign_suffixes(keys, door->spec, error) &&
        read_options_check(&door->read_options, error) &&
        (!read_options_ask_for_packets(&door->read_options) ||
         fail(error, "a door does not take packets; --pcap reads them from a file or a pipe"));
    door->allowed = memory_new(networks.count, sizeof *door->allowed);
    for (; good && door->allowed_count < networks.count; door->allowed_count++)
        good = network_parse(&door->allowed[door->allowed_count],
                             networks.items[door->allowed_count], error);
    text_list_free(&networks);
    return good;
}

static bool load_tls(struct door *door, struct error *error)
{
    const struct tls_files *files = &door->tls_files;
    if (!files->certificate)
        return (!files->key && !files->authority) ||
               fail(error, "TLS needs the door's own certificate=FILE");
    return (door->tls = tls_context_new(files, true, error)) != NULL;
}

bool door_check_reach(const struct door *door, struct error *error)
{
    for (size_t i = 0; i < door->address.count; i++) {
        const struct endpoint *endpoint = &door->address.endpoints[i];
        if (!endpoint_is_local(endpoint) && door->allowed_count == 0 && !door->tls_files.authority)
            return fail(error,
                        "other machines can reach %s, so say which may: add ,allow=NETWORK, such "
                        "as ,allow=10.0.0.0/8, or ask for certificates with ,client_ca=FILE",
                        endpoint_text(endpoint).text);
        if (endpoint->any.sa_family == AF_UNIX && door->allowed_count > 0)
            return fail(error,
                        "allow is for TCP; a Unix socket is guarded by its file's permissions");
    }
    return true;
}

bool door_parse(struct door *door, const struct settings *settings, enum door_kind kind,
                const char *spec, struct error *error)
{
    bool bare_path = kind == DOOR_CONTROL && !bytes_start_with(bytes_of(spec), "unix:");
    *door = (struct door){kind, memory_print("%s%s", bare_path ? "unix:" : "", spec),
                          .read_options = {.max_document_bytes = settings->max_document_bytes,
                                           .extract = &settings->extract}};
    if ((kind != DOOR_CONTROL && !read_keys(door, error)) ||
        !address_parse(&door->address, door->spec, error) || !door_check_reach(door, error) ||
        !load_tls(door, error))
        return fail_within(error, "%s %s", door_kind_name(kind), spec);
    door->name = endpoint_text(&door->address.endpoints[0]);
    return true;
}

bool door_allows(const struct door *door, const struct endpoint *peer)
{
    bool allowed = door->allowed_count == 0;
    for (size_t i = 0; i < door->allowed_count; i++)
        allowed |= network_contains(&door->allowed[i], peer);
    return allowed;
}

void door_free(struct door *door)
{
    SSL_CTX_free(door->tls);
    text_list_free(&door->read_options.text_fields);
    text_list_free(&door->hosts);
    free(door->allowed);
    free(door->spec);
}
