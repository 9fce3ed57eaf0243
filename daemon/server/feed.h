/* What sends documents: the clients of --listen and --serve doors, and taps. */
#pragma once

#include "server/door.h"
#include "tap/spool.h"

struct feeds *feeds_new(struct server *server);

/* None may have work. Takes NULL. */
void feeds_free(struct feeds *feeds);

void feeds_admit(struct feeds *feeds, const struct door *door, int fd);

/* A tap's feed is never cut: its owner stops the tap instead. `on_end` is told why the input broke
 * off, if it did. It may free the spool and admit another. */
typedef void spool_ended(void *owner, const struct rejection *failure);
void feeds_admit_spool(struct feeds *feeds, struct spool *spool, const struct reading *reading,
                       spool_ended *on_end, void *owner);

/* Call when batches have come free, or the output has room again. */
void feeds_resume(struct feeds *feeds);
void feeds_tick(struct feeds *feeds, uint64_t now);

/* Stops reading them all, for the daemon's end, and logs what is lost. */
void feeds_cut(struct feeds *feeds);

size_t feeds_count(const struct feeds *feeds);
size_t feeds_undelivered_bytes(const struct feeds *feeds);

/* Whether any is still being read or has documents in flight. */
bool feeds_have_work(const struct feeds *feeds);
