/* A listening address, and the rules for who comes in. */
#pragma once

#include "server/address.h"
#include "server/server.h"

enum door_kind {
    DOOR_LISTEN,
    DOOR_SERVE,
    DOOR_PUBLISH,
    DOOR_CONTROL,
    DOOR_KINDS
};

struct door {
    struct server *server;
    enum door_kind kind;
    char *spec; /* the settings below point into it */
    struct reading reading;
    bool offers_text;
    struct network *allowed;
    size_t allowed_count;

    struct address address;
    struct endpoint_text name; /* with the port that the system chose, if it was 0 */
    struct event *sockets[MAX_ENDPOINTS], *retry;
    uint64_t quiet_until; /* a flood of refusals must not flood the log */
};

/* `spec` is ADDR[,key=value]..., or a path for the control socket. Close the door even on failure.
 */
bool door_open(struct door *door, struct server *server, enum door_kind kind, const char *spec,
               struct error *error);

/* Takes in those who have connected already, and then no more. */
void door_shut(struct door *door);
void door_close(struct door *door);

const char *door_kind_name(enum door_kind kind);

/* Sends without blocking, and returns how much went; -1 when the peer has gone. */
ssize_t connection_send(int fd, struct bytes bytes);

/* What has been sent, but has not yet reached the peer. */
size_t connection_queued_bytes(int fd);

/* Reads and throws away what has come, since closing on unread data resets the connection and can
 * cost the peer our last lines. False at the peer's end. */
bool connection_discard(int fd, bool *any);

/* For connections that count against the limit. */
void connection_close(struct server *server, int fd);
