/* The control socket: a command line in, one line of JSON out. */
#pragma once

#include "server/server.h"

struct control *control_new(struct server *server);

/* Takes NULL. */
void control_free(struct control *control);

void control_admit(struct control *control, int fd);

/* Answers those who asked for this reload. The answer stays the caller's. */
void control_tell_reloaded(struct control *control, uint64_t number, json_t *answer);
