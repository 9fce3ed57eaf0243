/* A listening address, and the rules for who comes in. */
#pragma once

#include "server/net/address.h"
#include "server/net/connection.h"
#include "server/server.h"

enum door_kind {
    DOOR_LISTEN,
    DOOR_SERVE,
    DOOR_PUBLISH,
    DOOR_HTTP,
    DOOR_CONTROL,
    DOOR_KINDS
};

struct door {
    enum door_kind kind;
    char *spec; /* the settings below point into it */
    struct read_options read_options;
    bool offers_text;
    struct text_list hosts; /* that HTTP may be asked for on loopback, beside localhost */
    struct network *allowed;
    size_t allowed_count;
    struct tls_files tls_files;
    SSL_CTX *tls; /* or NULL */

    struct address address;
    struct endpoint_text name; /* with the port that the system chose, if it was 0 */

    struct server *server;
    struct event *sockets[MAX_ENDPOINTS], *retry;
    bool is_inherited; /* its sockets outlive us */
};

/* In door_spec.c: what a door is asked to be. */
const char *door_kind_name(enum door_kind kind);
struct text_list door_specs(const struct settings *settings, enum door_kind kind);
size_t door_count(const struct settings *settings);

/* `spec` is ADDR[,key=value]..., or a path for the control socket. Close the door even on failure.
 */
bool door_parse(struct door *door, const struct settings *settings, enum door_kind kind,
                const char *spec, struct error *error);
bool door_check_reach(const struct door *door, struct error *error);

/* In door_open.c: the server's doors, on new sockets or on those from systemd. */
bool doors_open(struct server *server, struct error *error);

/* Takes in those who have connected already, unless the next daemon will, and then no more. */
void door_shut(struct door *door);
void door_close(struct door *door);

/* In door.c: who comes in. The door accepts on `fd` from now on. */
void door_watch(struct door *door, size_t index, int fd);
void door_accept_waiting(struct door *door);
void door_let_in(struct door *door, struct connection connection, const struct endpoint *peer);
