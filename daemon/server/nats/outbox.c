#include "server/nats/outbox.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "server/nats/inbox.h"

#define FULL_BYTES (16 * MIB)
#define ROUND_BYTES (4 * MIB) /* that are sent before their answers are awaited */
#define LETTER_OVERHEAD 512
#define IDLE_CHECK (250 * MILLISECOND)

static size_t cost_of(const struct letter *letter)
{
    return letter->lines.size + LETTER_OVERHEAD;
}

static void take_round(struct outbox *outbox)
{
    struct letter *letter;
    pthread_mutex_lock(&outbox->courier.lock);
    if (STAILQ_EMPTY(&outbox->waiting) && outbox->courier.is_working)
        courier_wait(&outbox->courier, IDLE_CHECK);
    for (size_t bytes = 0; bytes < ROUND_BYTES && (letter = STAILQ_FIRST(&outbox->waiting));) {
        STAILQ_REMOVE_HEAD(&outbox->waiting, in_queue);
        STAILQ_INSERT_TAIL(&outbox->sending, letter, in_queue);
        bytes += cost_of(letter);
    }
    pthread_mutex_unlock(&outbox->courier.lock);
}

/* An acknowledgement that is lost costs only a redelivery, whose events are dropped as repeats. */
static void settle_round(struct outbox *outbox)
{
    size_t bytes = 0;
    for (struct letter *letter; (letter = STAILQ_FIRST(&outbox->sending)); letter_free(letter)) {
        STAILQ_REMOVE_HEAD(&outbox->sending, in_queue);
        bytes += cost_of(letter);
        outbox->stored_bytes += letter->lines.size;
        if (!letter->settles)
            continue;
        natsConnection_PublishString(outbox->courier.broker.connection,
                                     natsMsg_GetReply(letter->settles->message), "+ACK");
        outbox->acknowledged++;
        delivery_free(letter->settles);
    }
    uint64_t before = atomic_fetch_sub(&outbox->unstored_bytes, bytes);
    if (before >= FULL_BYTES && before - bytes < FULL_BYTES)
        eventfd_write(outbox->wake_fd, 1);
}

static bool store(struct courier *courier, struct error *error)
{
    struct outbox *outbox = (struct outbox *)courier;
    if (STAILQ_EMPTY(&outbox->sending))
        take_round(outbox);
    if (!broker_is_connected(&courier->broker, error) ||
        !letters_store(&courier->broker, &outbox->sending, error))
        return false;
    settle_round(outbox);
    return true;
}

struct outbox *outbox_start(const struct pool_plan *plan, int wake_fd)
{
    struct outbox *outbox = memory_new(1, sizeof *outbox);
    outbox->courier = (struct courier){{plan}, EVENT_STREAM, "storing events", store};
    outbox->wake_fd = wake_fd;
    STAILQ_INIT(&outbox->waiting);
    STAILQ_INIT(&outbox->sending);
    courier_start(&outbox->courier);
    return outbox;
}

void outbox_add(struct outbox *outbox, struct letter_queue *letters)
{
    const struct letter *letter;
    if (STAILQ_EMPTY(letters))
        return;
    STAILQ_FOREACH (letter, letters, in_queue)
        outbox->unstored_bytes += cost_of(letter);
    pthread_mutex_lock(&outbox->courier.lock);
    STAILQ_CONCAT(&outbox->waiting, letters);
    pthread_mutex_unlock(&outbox->courier.lock);
    pthread_cond_signal(&outbox->courier.changed);
}

bool outbox_is_full(const struct outbox *outbox)
{
    return outbox->unstored_bytes >= FULL_BYTES;
}

bool outbox_free(struct outbox *outbox, uint64_t patience)
{
    uint64_t left = UINT64_MAX, moved = 0, lost = 0;
    while (left && (outbox->unstored_bytes < left || clock_now() - moved < patience)) {
        moved = outbox->unstored_bytes < left ? clock_now() : moved;
        left = outbox->unstored_bytes;
        poll(NULL, 0, 2);
    }
    courier_stop(&outbox->courier);
    STAILQ_CONCAT(&outbox->sending, &outbox->waiting);
    for (struct letter *letter; (letter = STAILQ_FIRST(&outbox->sending)); letter_free(letter)) {
        STAILQ_REMOVE_HEAD(&outbox->sending, in_queue);
        lost += letter->is_stored ? 0 : letter->lines.size;
    }
    if (lost)
        log_error(
            "the last %ju bytes of events could not be stored at %s; only documents that came "
            "from there will be scored again",
            (uintmax_t)lost, outbox->courier.broker.plan->name);
    free(outbox);
    return lost == 0;
}
