/* One loop's clients of --publish doors. */
#pragma once

#include "run/engine/counters.h"
#include "server/net/connection.h"
#include "server/sinks/backlog.h"

/* The models stay the caller's. */
struct subscribers *subscribers_new(struct loop *loop, struct backlog *backlog,
                                    struct model_set *models, struct counters *counters);

/* Takes NULL. */
void subscribers_free(struct subscribers *all);

void subscribers_admit(struct subscribers *all, struct connection connection, bool may_have_text);

/* Call when the backlog may have grown. */
void subscribers_send(struct subscribers *all);

/* Warns those whose filter names a model or a label that has gone. The old models must be alive. */
void subscribers_use_models(struct subscribers *all, struct model_set *models);

/* Closes those that have gone, and looks harder for them while their places are needed. */
void subscribers_tick(struct subscribers *all, uint64_t now, bool places_are_needed);

bool subscribers_are_up_to_date(const struct subscribers *all);

/* Roughly; it changes whenever any of them takes something. */
size_t subscribers_undelivered_bytes(const struct subscribers *all);
size_t subscribers_count(const struct subscribers *all);

/* Of the one that is furthest behind. */
size_t subscribers_backlog_bytes(const struct subscribers *all);
