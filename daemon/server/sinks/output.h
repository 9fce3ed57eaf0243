/* --output: events to a file, losslessly. A thread of its own writes them, so a slow disk slows the
 * inputs but never an event loop. Any thread may add events, and ask how it is doing. */
#pragma once

#include "server/sinks/filter.h"

/* NULL on failure. */
struct output *output_open(const char *spec, struct model_set *models, struct error *error);

/* A thread's own copy of the output's filter, and room for the lines that pass it. */
struct output_filter {
    struct filter filter;
    struct buffer passed;
};

void output_filter_init(struct output_filter *own, const struct output *output);
void output_filter_free(struct output_filter *own);
void output_add_events(struct output *output, struct output_filter *own, struct event_range events);

/* Whether it could be opened. Without models, its filter's labels are not checked. */
bool output_check(const char *spec, struct model_set *models, struct error *error);

/* Whether these models have the labels that its filter names. */
bool output_suits(const struct output *output, struct model_set *models, struct error *error);

/* Writes the rest, unless the file takes nothing for that long. False if events were lost. */
bool output_close(struct output *output, uint64_t patience);

/* While it is full, inputs must wait. */
bool output_is_full(const struct output *output);

/* It can never be written again, as when the reader of a pipe has gone. */
bool output_is_broken(const struct output *output);

/* Its last write failed, or it could not be reopened. */
bool output_is_failing(const struct output *output);
uint64_t output_unwritten_bytes(const struct output *output);

/* Since when it has had events and written none; UINT64_MAX if it has none. */
uint64_t output_waiting_since(const struct output *output);

bool output_is_same_file(const struct output *output, const struct output *other);

/* For log rotation. */
void output_reopen(struct output *output);
