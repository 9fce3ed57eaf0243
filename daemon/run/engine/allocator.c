#include "run/engine/allocator.h"

void allocator_init(struct allocator *allocator)
{
    pthread_mutex_init(&allocator->lock, NULL);
    TAILQ_INIT(&allocator->unused);
    /* Pinning waits for the device, which must never happen once documents flow. */
    for (size_t i = 0; allocator->pinned_for && i < allocator->shared; i++) {
        struct batch *batch = batch_new(allocator->batch_bytes, true, allocator->pinned_for);
        TAILQ_INSERT_TAIL(&allocator->unused, batch, in_engine);
    }
}

void allocator_destroy(struct allocator *allocator, bool may_read)
{
    for (struct batch *batch = TAILQ_FIRST(&allocator->unused), *next; batch; batch = next) {
        next = TAILQ_NEXT(batch, in_engine);
        if (may_read)
            batch->memory = NULL;
        batch_free(batch, may_read ? NULL : allocator->pinned_for);
    }
    pthread_mutex_destroy(&allocator->lock);
}

bool allocator_allows(const struct allocator *allocator, size_t held)
{
    size_t taken = allocator->taken;
    return held == 0 ? taken < allocator->shared + allocator->reserved
                     : taken < allocator->shared && held < 2 * (allocator->shared - taken);
}

struct batch *allocator_take(struct allocator *allocator)
{
    allocator->taken++;
    pthread_mutex_lock(&allocator->lock);
    struct batch *batch = TAILQ_FIRST(&allocator->unused);
    if (batch)
        TAILQ_REMOVE(&allocator->unused, batch, in_engine);
    pthread_mutex_unlock(&allocator->lock);
    return batch ? batch : batch_new(allocator->batch_bytes, allocator->stages, NULL);
}

/* The last to come back is the likeliest to be in a cache, but a pinned one is better still. */
void allocator_give_back(struct allocator *allocator, struct batch *batch)
{
    batch_clear(batch);
    pthread_mutex_lock(&allocator->lock);
    if (allocator->pinned_for && !batch->pinned.host)
        TAILQ_INSERT_TAIL(&allocator->unused, batch, in_engine);
    else
        TAILQ_INSERT_HEAD(&allocator->unused, batch, in_engine);
    pthread_mutex_unlock(&allocator->lock);
    allocator->taken--;
}
