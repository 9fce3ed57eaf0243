/* The queue and the thread of an output on the network. Mail must not wait for a log server, so a
 * full queue drops the newest events, and counts them. */
#pragma once

#include "server/sinks/carrier.h"

/* Adds its keys to the table. Once they have their values, prepare it. */
struct remote *remote_new(const struct carrier *carrier, struct option_row *keys);

/* Contacts nobody. The URL and the keys' values must outlive the remote. */
bool remote_prepare(struct remote *remote, const char *url, struct error *error);

/* Safe to show. NULL until it has a well-formed URL. */
const char *remote_name(const struct remote *remote);

/* With namesakes, its name gets a number. */
void remote_start(struct remote *remote, size_t namesakes);

/* What is queued gets a last chance, of at most that long and at most a few seconds. */
void remote_begin_closing(struct remote *remote, uint64_t patience);

/* Waits for that, and logs what is lost. If false, the thread is stuck: do not free the remote. */
bool remote_stop(struct remote *remote);

/* Takes NULL. */
void remote_free(struct remote *remote);

/* These three are for any thread, and never wait for the receiver. */
void remote_add(struct remote *remote, struct bytes lines);
void remote_reload(struct remote *remote);
struct remote_report remote_report(struct remote *remote);
