/* The memory that the feeds of all loops hold for unfinished documents and their decompressors.
 *
 * Once it is spent, feeds that need more form a queue. The first in the queue may overdraw, so that
 * some document can always be finished. Any thread may call any of this, for its own accounts. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>

/* One feed's part. All zeros holds nothing. */
struct account {
    size_t bytes;
    bool is_queued;
    TAILQ_ENTRY(account) in_queue;
};

struct quota {
    size_t limit;
    atomic_size_t used, queued;
    pthread_mutex_t lock;
    TAILQ_HEAD(, account) queue;
};

void quota_init(struct quota *quota, size_t limit);

static inline bool quota_is_spent(const struct quota *quota)
{
    return quota->used > quota->limit;
}

/* Whether some feed is waiting for others to give memory back. */
static inline bool quota_has_waiters(const struct quota *quota)
{
    return quota->queued > 1 && quota_is_spent(quota);
}

/* The account holds that much now. Unless it `is_large`, it gives up its place in the queue. */
void quota_charge(struct quota *quota, struct account *account, size_t bytes, bool is_large);

/* If not, the account has a place in the queue, and should ask again later. */
bool quota_lets_grow(struct quota *quota, struct account *account);
