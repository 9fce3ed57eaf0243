/* The clients that send documents, on --listen and --serve doors. */
#pragma once

#include "server/door.h"

struct feeds *feeds_new(struct server *server);

/* None may have work. Takes NULL. */
void feeds_free(struct feeds *feeds);

void feeds_admit(struct feeds *feeds, const struct door *door, int fd);

/* Call when batches have come free, or the output has room again. */
void feeds_resume(struct feeds *feeds);
void feeds_tick(struct feeds *feeds, uint64_t now);

/* Stops reading them all, for the daemon's end, and logs what is lost. */
void feeds_cut(struct feeds *feeds);

size_t feeds_count(const struct feeds *feeds);
size_t feeds_undelivered_bytes(const struct feeds *feeds);

/* Whether any is still being read or has documents in flight. */
bool feeds_have_work(const struct feeds *feeds);
