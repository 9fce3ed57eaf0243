/* The clients of --publish doors. */
#pragma once

#include "server/doors/door.h"

struct subscribers *subscribers_new(struct server *server);

/* Takes NULL. */
void subscribers_free(struct subscribers *all);

void subscribers_admit(struct subscribers *all, const struct door *door,
                       struct connection connection);

/* Adding only stores. Send once after adding all that is ready. */
void subscribers_add_events(struct subscribers *all, struct event_range events);
void subscribers_send(struct subscribers *all);

/* After a reload: warns those whose filter names a model or a label that has gone. */
void subscribers_check_filters(struct subscribers *all, struct model_set *old);

void subscribers_tick(struct subscribers *all);

bool subscribers_want_texts(const struct subscribers *all);
bool subscribers_are_up_to_date(const struct subscribers *all);

/* Roughly; it changes whenever any of them takes something. */
size_t subscribers_undelivered_bytes(const struct subscribers *all);
size_t subscribers_count(const struct subscribers *all);
size_t subscribers_backlog_bytes(const struct subscribers *all);
