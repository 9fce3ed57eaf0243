#include "server/doors/quota.h"

void quota_init(struct quota *quota, size_t limit)
{
    *quota = (struct quota){limit, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&quota->queue);
}

static void leave_queue(struct quota *quota, struct account *account)
{
    if (!account->is_queued)
        return;
    pthread_mutex_lock(&quota->lock);
    TAILQ_REMOVE(&quota->queue, account, in_queue);
    quota->queued--;
    pthread_mutex_unlock(&quota->lock);
    account->is_queued = false;
}

void quota_charge(struct quota *quota, struct account *account, size_t bytes, bool is_large)
{
    if (bytes != account->bytes)
        quota->used += bytes - account->bytes;
    account->bytes = bytes;
    if (!is_large || !quota_is_spent(quota))
        leave_queue(quota, account);
}

bool quota_lets_grow(struct quota *quota, struct account *account)
{
    if (!quota_is_spent(quota)) {
        leave_queue(quota, account);
        return true;
    }
    pthread_mutex_lock(&quota->lock);
    if (!account->is_queued) {
        TAILQ_INSERT_TAIL(&quota->queue, account, in_queue);
        quota->queued++;
    }
    bool is_first = TAILQ_FIRST(&quota->queue) == account;
    pthread_mutex_unlock(&quota->lock);
    account->is_queued = true;
    return is_first;
}
