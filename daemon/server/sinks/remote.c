#include "server/sinks/remote.h"

#include "core/base/log.h"
#include "run/process/thread.h"

#define FIRST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)
#define LONGEST_CLOSING (5 * SECOND) /* mail waits while the daemon restarts */
#define JOIN_MARGIN (2 * SECOND)     /* libcurl may look at the time only once a second */
#define KEPT_BYTES MIB
#define NEVER UINT64_MAX

struct remote {
    struct receiver receiver;
    const struct carrier *carrier;
    void *self; /* the carrier's */
    pthread_t thread;

    /* The thread's own. */
    struct buffer taken; /* from `waiting`, all at once */
    struct bytes unsent; /* the end of that */
    uint64_t pause;      /* after the last failure; 0 after a success */
    uint64_t retry_at;
    bool is_asked_to_wait; /* retry_at is the receiver's wish */

    pthread_mutex_t lock; /* never held across I/O */
    pthread_cond_t changed;
    struct buffer waiting;
    struct remote_report report; /* its queue is `unsent` and `waiting` together */
    uint64_t first_waiting;      /* when `waiting` got its first line */
    bool is_reloading;
    bool is_overflowing; /* it has dropped events, and has not been empty since */
};

const char *loss_name(enum loss loss)
{
    static const char *const names[LOSS_COUNT] = {"queue_full", "too_large", "refused"};
    return names[loss];
}

static void add_tally(struct remote_report *report, const struct tally *tally)
{
    report->tally.sent += tally->sent;
    report->tally.shortened += tally->shortened;
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        report->tally.lost[loss] += tally->lost[loss];
        report->lost_in_all += tally->lost[loss];
        if (tally->lost[loss])
            report->last_loss = clock_read(CLOCK_REALTIME);
    }
}

void remote_add(struct remote *remote, struct bytes lines)
{
    const size_t limit = remote->receiver.max_queue_bytes;
    struct remote_report *report = &remote->report;
    struct tally dropped = {0};
    pthread_mutex_lock(&remote->lock);
    const bool was_empty = remote->waiting.size == 0;
    while (lines.size) {
        const struct bytes line = bytes_first(lines, bytes_find(lines, 0, '\n') + 1);
        lines = bytes_after(lines, line.size);
        if (report->queued_bytes + line.size > limit) {
            dropped.lost[line.size > limit ? LOSS_TOO_LARGE : LOSS_QUEUE_FULL]++;
            continue;
        }
        buffer_add_bytes(&remote->waiting, line);
        report->queued++;
        report->queued_bytes += line.size;
    }
    add_tally(report, &dropped);
    const bool has_begun = was_empty && remote->waiting.size;
    const bool begins_to_drop = dropped.lost[LOSS_QUEUE_FULL] && !remote->is_overflowing;
    remote->is_overflowing |= begins_to_drop;
    if (has_begun)
        remote->first_waiting = clock_now();
    pthread_mutex_unlock(&remote->lock);
    if (has_begun)
        pthread_cond_signal(&remote->changed);
    if (begins_to_drop)
        log_warning("the queue for %s is full, so events are lost", report->name);
    if (dropped.lost[LOSS_TOO_LARGE])
        log_warning("an event for %s is lost: it exceeds max_queue_bytes", report->name);
}

/* A stop cuts every wait short, but one that the receiver asked for. */
static uint64_t next_attempt(const struct remote *remote)
{
    const bool is_closing = remote->receiver.stop_at != 0;
    if (remote->report.queued == 0)
        return NEVER;
    if (remote->is_asked_to_wait || (remote->pause && !is_closing))
        return remote->retry_at;
    return remote->unsent.size || is_closing ? 0 : remote->first_waiting + remote->carrier->linger;
}

/* Lets the lock go for as long as it waits. */
static void sleep_until(struct remote *remote, uint64_t time)
{
    const struct timespec until = clock_timespec(time);
    if (time == NEVER)
        pthread_cond_wait(&remote->changed, &remote->lock);
    else
        pthread_cond_timedwait(&remote->changed, &remote->lock, &until);
}

enum task {
    TASK_SEND,
    TASK_RELOAD,
    TASK_END
};

static enum task await_task(struct remote *remote)
{
    for (uint64_t due;; sleep_until(remote, due)) {
        const uint64_t stop_at = remote->receiver.stop_at, now = clock_now();
        due = next_attempt(remote);
        if (stop_at && GREATER(due, now) >= stop_at)
            return TASK_END;
        if (remote->is_reloading) {
            remote->is_reloading = false;
            return TASK_RELOAD;
        }
        if (due <= now)
            return TASK_SEND;
    }
}

static enum task take_task(struct remote *remote)
{
    if (remote->unsent.size == 0)
        buffer_reset(&remote->taken, KEPT_BYTES);
    pthread_mutex_lock(&remote->lock);
    const enum task task = await_task(remote);
    if (task == TASK_SEND && remote->unsent.size == 0) {
        const struct buffer spare = remote->taken;
        remote->taken = remote->waiting;
        remote->waiting = spare;
        remote->unsent = buffer_bytes(&remote->taken);
    }
    pthread_mutex_unlock(&remote->lock);
    return task;
}

static void reload(struct remote *remote)
{
    struct error error;
    const bool good = remote->carrier->load(remote->self, &error);
    if (!good)
        log_error("the old headers and certificates of %s stay in use: %s", remote->report.name,
                  error.text);
    else if (!remote->is_asked_to_wait)
        remote->retry_at = 0; /* a new token deserves a try at once */
    pthread_mutex_lock(&remote->lock);
    remote->report.is_stale = !good;
    pthread_mutex_unlock(&remote->lock);
}

/* The clock's last digits spread the retries of daemons that lost their receiver together. */
static void plan_retry(struct remote *remote, uint64_t retry_after)
{
    const uint64_t now = clock_now();
    remote->pause = remote->pause ? LESSER(2 * remote->pause, LONGEST_PAUSE) : FIRST_PAUSE;
    const uint64_t pause = remote->pause - remote->pause / 4 * (now / MICROSECOND % 64) / 64;
    remote->retry_at = now + GREATER(pause, retry_after);
    remote->is_asked_to_wait = retry_after > 0;
}

/* Only this thread changes the trouble, so it may read it without the lock. */
static void log_change(const struct remote *remote, const struct attempt *attempt, bool will_retry)
{
    const struct remote_report *report = &remote->report;
    if (will_retry && strcmp(report->trouble.text, attempt->trouble.text) != 0)
        log_warning("cannot send to %s, so its events are queued: %s", report->name,
                    attempt->trouble.text);
    else if (report->trouble.text[0] && !attempt->trouble.text[0] && attempt->tally.sent)
        log_info("%s takes events again", report->name);
}

/* Returns false if it failed, and the receiver named no time to try again. */
static bool send_some(struct remote *remote)
{
    struct remote_report *report = &remote->report;
    struct attempt attempt = {remote->unsent};
    const bool good = remote->carrier->send(remote->self, &attempt);
    const struct bytes done = bytes_first(remote->unsent, remote->unsent.size - attempt.lines.size);
    const uint64_t count = count_lines(done);
    remote->unsent = attempt.lines;
    if (good || attempt.tally.sent) {
        remote->pause = 0;
        remote->is_asked_to_wait = false;
    }
    if (!good)
        plan_retry(remote, attempt.retry_after);
    log_change(remote, &attempt, !good);
    pthread_mutex_lock(&remote->lock);
    add_tally(report, &attempt.tally);
    report->queued -= count;
    report->queued_bytes -= done.size;
    if (attempt.trouble.text[0] || attempt.tally.sent)
        report->trouble = attempt.trouble;
    remote->is_overflowing &= report->queued > 0;
    pthread_mutex_unlock(&remote->lock);
    return good || attempt.retry_after;
}

static void *run(void *argument)
{
    struct remote *remote = argument;
    for (enum task task; (task = take_task(remote)) != TASK_END;) {
        const bool is_last_chance = remote->receiver.stop_at != 0;
        if (task == TASK_RELOAD)
            reload(remote);
        else if (!send_some(remote) && is_last_chance)
            break;
    }
    return NULL;
}

struct remote *remote_new(const struct carrier *carrier, struct option_row *keys)
{
    struct remote *remote = memory_new(1, sizeof *remote);
    pthread_condattr_t monotonic;
    receiver_init(&remote->receiver, keys);
    remote->carrier = carrier;
    remote->self = carrier->create(&remote->receiver, keys);
    pthread_mutex_init(&remote->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&remote->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return remote;
}

bool remote_prepare(struct remote *remote, const char *url, struct error *error)
{
    return receiver_set_url(&remote->receiver, url, error) &&
           remote->carrier->load(remote->self, error);
}

const char *remote_name(const struct remote *remote)
{
    return remote->receiver.name;
}

void remote_start(struct remote *remote, size_t namesakes)
{
    char *plain = remote->receiver.name;
    if (namesakes) {
        remote->receiver.name = memory_print("%s#%zu", plain, namesakes + 1);
        free(plain);
    }
    remote->report.name = remote->receiver.name;
    remote->thread = thread_start("remote", run, remote);
}

void remote_reload(struct remote *remote)
{
    pthread_mutex_lock(&remote->lock);
    remote->is_reloading = true;
    pthread_mutex_unlock(&remote->lock);
    pthread_cond_signal(&remote->changed);
}

struct remote_report remote_report(struct remote *remote)
{
    pthread_mutex_lock(&remote->lock);
    const struct remote_report report = remote->report;
    pthread_mutex_unlock(&remote->lock);
    return report;
}

void remote_begin_closing(struct remote *remote, uint64_t patience)
{
    pthread_mutex_lock(&remote->lock);
    remote->receiver.stop_at = clock_now() + LESSER(patience, LONGEST_CLOSING);
    pthread_mutex_unlock(&remote->lock);
    pthread_cond_signal(&remote->changed);
}

bool remote_stop(struct remote *remote)
{
    const uint64_t now = clock_now(), stop_at = remote->receiver.stop_at;
    const struct timespec deadline =
        clock_timespec(clock_read(CLOCK_REALTIME) + GREATER(stop_at, now) - now + JOIN_MARGIN);
    const bool has_ended = pthread_timedjoin_np(remote->thread, NULL, &deadline) == 0;
    pthread_mutex_lock(&remote->lock);
    const uint64_t unsent = remote->report.queued, lost = remote->report.lost_in_all += unsent;
    pthread_mutex_unlock(&remote->lock);
    if (lost)
        log_error("events for %s were lost: %ju in all, of which %ju were still queued",
                  remote->report.name, (uintmax_t)lost, (uintmax_t)unsent);
    return has_ended;
}

void remote_free(struct remote *remote)
{
    if (!remote)
        return;
    remote->carrier->destroy(remote->self);
    receiver_free(&remote->receiver);
    buffer_free(&remote->taken);
    buffer_free(&remote->waiting);
    pthread_mutex_destroy(&remote->lock);
    pthread_cond_destroy(&remote->changed);
    free(remote);
}
