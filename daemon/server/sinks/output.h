/* --output: events to a file, losslessly. A thread of its own writes them, so a slow disk slows the
 * inputs but never the event loop. All but output_add_events take NULL, for no output. */
#pragma once

#include "server/server.h"

/* NULL on failure. */
struct output *output_open(struct server *server, struct error *error);

/* Whether it could be opened. Without models, its filter's labels are not checked. */
bool output_check(const char *spec, struct model_set *models, struct error *error);

/* Whether these models have the labels that its filter names. */
bool output_suits(const struct output *output, struct model_set *models, struct error *error);

/* Writes the rest, unless the file takes nothing for drain_timeout. False if events were lost. */
bool output_close(struct output *output);

void output_add_events(struct output *output, struct event_range events);

/* While it is full, inputs must wait. The intake is woken when it has room again. */
bool output_is_full(const struct output *output);

/* It can never be written again, as when the reader of a pipe has gone. */
bool output_is_broken(const struct output *output);

/* Its last write failed, or it could not be reopened. */
bool output_is_failing(const struct output *output);
uint64_t output_unwritten_bytes(const struct output *output);
uint64_t output_written_bytes(const struct output *output);
bool output_wants_texts(const struct output *output);

/* For log rotation. */
void output_reopen(struct output *output);
