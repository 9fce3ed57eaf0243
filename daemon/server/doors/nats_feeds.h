/* --nats: the daemon as a member of a pool. Each message becomes a feed, and is acknowledged once
 * its events are stored. The events of all other feeds are stored too. All that follow member_join
 * take NULL, for a daemon without a pool. */
#pragma once

#include "server/admin/stats.h"
#include "server/server.h"

bool member_check(const struct nats_options *options, struct error *error);

/* NULL on failure. A server that cannot be reached is none: it is tried again and again. */
struct member *member_join(struct server *server, struct error *error);

/* No feed may have work. False if events were lost. */
bool member_leave(struct member *member);

/* Admits the messages that have come. Call when the intake is woken. */
void member_collect(struct member *member);
void member_stop_taking(struct member *member);
bool member_takes_documents(const struct member *member);

/* For events that came from anywhere else. */
void member_add_events(struct member *member, struct event_range events);

/* While it is full, inputs must wait. The intake is woken when it has room again. */
bool member_is_full(const struct member *member);
bool member_is_failing(const struct member *member);

#define MEMBER_FIGURES 10

/* Returns how many it has filled. */
size_t member_figures(const struct member *member, struct figure *figures);
