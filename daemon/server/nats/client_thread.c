#include "server/nats/client_thread.h"

#include "core/base/clock.h"
#include "core/base/log.h"
#include "run/process/thread.h"

#define FIRST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE SECOND

void courier_wait(struct courier *courier, uint64_t time)
{
    struct timespec deadline = clock_timespec(clock_now() + time);
    if (!courier->stopping)
        pthread_cond_timedwait(&courier->changed, &courier->lock, &deadline);
}

static void pause_for(struct courier *courier, uint64_t time)
{
    pthread_mutex_lock(&courier->lock);
    for (uint64_t end = clock_now() + time, now; !courier->stopping && (now = clock_now()) < end;)
        courier_wait(courier, end - now);
    pthread_mutex_unlock(&courier->lock);
}

static void *run(void *self)
{
    struct courier *courier = self;
    struct broker *broker = &courier->broker;
    struct error error, logged = {0};
    for (uint64_t pause = FIRST_PAUSE; !courier->stopping;) {
        if ((broker->connection || broker_open(broker, courier->role, &error)) &&
            courier->work(courier, &error)) {
            courier->is_failing = false;
            if (!atomic_exchange(&courier->is_working, true))
                log_info("%s at %s, in the stream %s", courier->task, broker->plan->name,
                         broker->stream);
            pause = FIRST_PAUSE;
            logged.text[0] = 0;
            continue;
        }
        courier->failures += courier->is_working;
        courier->is_working = false;
        courier->is_failing = true;
        if (strcmp(error.text, logged.text) != 0)
            log_error("not %s at %s, but trying again: %s", courier->task, broker->plan->name,
                      error.text);
        logged = error;
        broker_close(broker);
        pause_for(courier, pause);
        pause = LESSER(2 * pause, LONGEST_PAUSE);
    }
    broker_close(broker);
    nats_ReleaseThreadMemory();
    return NULL;
}

void courier_start(struct courier *courier)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&courier->changed, &monotonic);
    pthread_mutex_init(&courier->lock, NULL);
    courier->thread = thread_start("nats", run, courier);
}

void courier_stop(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    courier->stopping = true;
    pthread_cond_broadcast(&courier->changed);
    pthread_mutex_unlock(&courier->lock);
    pthread_join(courier->thread, NULL);
}
