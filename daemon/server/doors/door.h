/* A door is an address to listen on, with what its clients may do and who may come in. */
#pragma once

#include "server/config/settings.h"
#include "server/net/address.h"
#include "server/net/tls.h"

enum door_kind {
    DOOR_LISTEN,
    DOOR_SERVE,
    DOOR_PUBLISH,
    DOOR_HTTP,
    DOOR_CONTROL,
    DOOR_MILTER,
    DOOR_SPAMD,
    DOOR_ICAP,
    DOOR_KINDS
};

/* Whether its clients hold each document back until they have our answer. */
static inline bool door_is_in_line(enum door_kind kind)
{
    return kind >= DOOR_MILTER;
}

/* At max_connections, since they cannot be told that they were refused. */
static inline bool door_makes_clients_wait(enum door_kind kind)
{
    return kind == DOOR_LISTEN || door_is_in_line(kind);
}

struct door {
    enum door_kind kind;
    char *spec; /* the settings below point into it */
    struct read_options read_options;
    bool offers_text, learns;
    const char *pupil;      /* the only model that its clients may teach, or NULL */
    struct text_list hosts; /* that HTTP may be asked for on loopback, beside localhost */
    struct network *allowed;
    size_t allowed_count;
    struct tls_files tls_files;
    SSL_CTX *tls; /* or NULL */

    struct address address;
    struct endpoint_text name; /* with the port that the system chose, if it was 0 */
};

const char *door_kind_name(enum door_kind kind);
struct text_list door_specs(const struct settings *settings, enum door_kind kind);
size_t door_count(const struct settings *settings);

/* `spec` is ADDR[,key=value]..., or a path for the control socket. Free the door even on failure.
 */
bool door_parse(struct door *door, const struct settings *settings, enum door_kind kind,
                const char *spec, struct error *error);
bool door_check_reach(const struct door *door, struct error *error);
bool door_allows(const struct door *door, const struct endpoint *peer);
void door_free(struct door *door);
