/* Parcels change hands in groups, so that the threads seldom meet. The tap frees those that have
 * been read, because they came from its allocator's arena. */
#include "tap/spool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <unistd.h>

#define GROUP_BYTES (256 * KIB)
#define GROUP_PARCELS 512

struct group {
    STAILQ_ENTRY(group) in_queue;
    size_t count, memory;
    struct buffer parcels[GROUP_PARCELS];
};

STAILQ_HEAD(group_queue, group);

struct spool {
    enum when_full when_full;
    size_t limit;
    int fd;
    struct group *gathering; /* the tap's */

    struct group *reading; /* the reader's, with its place */
    size_t parcel, offset;

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct group_queue unread, spent;
    atomic_size_t memory; /* of the groups that are unread or being read */
    atomic_bool abandoned;
    bool ended;
    struct rejection failure;
};

struct spool *spool_new(enum when_full when_full, size_t limit, struct error *error)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        error_set(error, "cannot make an eventfd: %m");
        return NULL;
    }
    struct spool *spool = memory_new(1, sizeof *spool);
    *spool = (struct spool){when_full, limit, fd};
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->has_room, NULL);
    STAILQ_INIT(&spool->unread);
    STAILQ_INIT(&spool->spent);
    return spool;
}

static void free_group(struct group *group)
{
    for (size_t i = 0; group && i < group->count; i++)
        buffer_free(&group->parcels[i]);
    free(group);
}

static void free_groups(struct group *first)
{
    for (struct group *next; first; first = next) {
        next = STAILQ_NEXT(first, in_queue);
        free_group(first);
    }
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    free_group(spool->gathering);
    free_group(spool->reading);
    free_groups(STAILQ_FIRST(&spool->unread));
    free_groups(STAILQ_FIRST(&spool->spent));
    pthread_mutex_destroy(&spool->lock);
    pthread_cond_destroy(&spool->has_room);
    close(spool->fd);
    free(spool);
}

void spool_flush(struct spool *spool)
{
    struct group *group = spool->gathering;
    spool->gathering = NULL;
    pthread_mutex_lock(&spool->lock);
    if (group) {
        if (spool->memory == 0)
            eventfd_write(spool->fd, 1);
        STAILQ_INSERT_TAIL(&spool->unread, group, in_queue);
        spool->memory += group->memory;
    }
    while (spool->when_full == SPOOL_WAITS && spool->memory > spool->limit && !spool->abandoned)
        pthread_cond_wait(&spool->has_room, &spool->lock);
    struct group *spent = STAILQ_FIRST(&spool->spent);
    STAILQ_INIT(&spool->spent);
    pthread_mutex_unlock(&spool->lock);
    free_groups(spent);
}

bool spool_add(struct spool *spool, struct buffer *parcel)
{
    if (spool->abandoned || (spool->when_full == SPOOL_DROPS && spool->memory > spool->limit)) {
        buffer_free(parcel);
        return spool->abandoned;
    }
    struct group *group = spool->gathering;
    if (!group) {
        group = spool->gathering = memory_resize(NULL, 1, sizeof *group);
        group->count = 0;
        group->memory = sizeof *group;
    }
    group->parcels[group->count++] = *parcel;
    group->memory += parcel->capacity;
    *parcel = (struct buffer){0};
    if (group->count == GROUP_PARCELS || group->memory >= GROUP_BYTES)
        spool_flush(spool);
    return true;
}

void spool_end(struct spool *spool, const struct rejection *failure)
{
    spool_flush(spool);
    pthread_mutex_lock(&spool->lock);
    spool->ended = true;
    spool->failure = *failure;
    eventfd_write(spool->fd, 1);
    pthread_mutex_unlock(&spool->lock);
}

int spool_fd(const struct spool *spool)
{
    return spool->fd;
}

/* Hands back the group that has been read, and takes the next if there is one. */
static void turn_group(struct spool *spool)
{
    eventfd_t signals;
    pthread_mutex_lock(&spool->lock);
    if (spool->reading) {
        spool->memory -= spool->reading->memory;
        STAILQ_INSERT_TAIL(&spool->spent, spool->reading, in_queue);
    }
    if ((spool->reading = STAILQ_FIRST(&spool->unread)))
        STAILQ_REMOVE_HEAD(&spool->unread, in_queue);
    else if (!spool->ended)
        eventfd_read(spool->fd, &signals);
    if (spool->memory <= spool->limit / 2)
        pthread_cond_signal(&spool->has_room);
    pthread_mutex_unlock(&spool->lock);
    spool->parcel = 0;
}

size_t spool_read(struct spool *spool, uint8_t *to, size_t size)
{
    size_t got = 0;
    if (!spool->reading)
        turn_group(spool);
    while (spool->reading && got < size) {
        const struct buffer *parcel = &spool->reading->parcels[spool->parcel];
        size_t step = LESSER(parcel->size - spool->offset, size - got);
        memcpy(to + got, parcel->data + spool->offset, step);
        got += step;
        if ((spool->offset += step) < parcel->size)
            break;
        spool->offset = 0;
        if (++spool->parcel == spool->reading->count)
            turn_group(spool);
    }
    return got;
}

bool spool_has_ended(struct spool *spool, struct rejection *failure)
{
    pthread_mutex_lock(&spool->lock);
    bool ended = spool->ended && spool->memory == 0;
    if (ended)
        *failure = spool->failure;
    pthread_mutex_unlock(&spool->lock);
    return ended;
}

void spool_abandon(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->abandoned = true;
    pthread_cond_signal(&spool->has_room);
    pthread_mutex_unlock(&spool->lock);
}
