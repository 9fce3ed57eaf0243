/* One lock guards the queues. It is let go for every read, judgement and delivery.
 *
 * The first job may always go on, so the run ends. Later ones work ahead while their events, which
 * wait for their turn, fit a budget. */
#include "run/files/files.h"

#include "run/files/job.h"
#include "run/process/limits.h"
#include "run/process/thread.h"

#define WAITING_BYTES_PER_THREAD (16 * MIB)
#define JOBS_PER_THREAD 4
#define KEPT_BYTES (2 * MIB) /* of each buffer of a spare chunk */

struct files {
    struct files_plan plan;
    const struct input_file *unopened;
    size_t unopened_count, threads, most_waiting_bytes;
    uint64_t next_number;

    pthread_mutex_t lock;
    TAILQ_HEAD(, file_job) jobs;
    struct chunk_queue in_flight, spare;
    size_t job_count, spare_count, waiting_bytes, idle_threads;
    bool is_stopped;
};

static bool is_first(const struct files *files, const struct file_job *job)
{
    return job == TAILQ_FIRST(&files->jobs);
}

static bool has_read_all(const struct files *files, const struct file_job *job)
{
    return job->cursor.inputs_read == job->input_count || files->is_stopped;
}

static struct chunk *open_chunk(struct files *files, struct file_job *job)
{
    struct engine *engine = files->plan.engine;
    struct chunk *chunk = TAILQ_FIRST(&files->spare);
    if (chunk) {
        TAILQ_REMOVE(&files->spare, chunk, in_job);
        files->spare_count--;
    } else {
        chunk = memory_new(1, sizeof *chunk);
    }
    chunk->job = job;
    chunk->state = CHUNK_READING;
    chunk->segments.size = 0;
    chunk->batch = allocator_take(&engine->batches);
    batch_set_limits(chunk->batch, files->plan.models, dispatch_batch_bytes(&engine->dispatch));
    TAILQ_INSERT_TAIL(&job->chunks, chunk, in_job);
    job->chunk_count++;
    return chunk;
}

/* Only the events wait for delivery, so few batches are ever in use. */
static void make_ready(struct files *files, struct chunk *chunk)
{
    struct event_list empty = chunk->events;
    chunk->events = chunk->batch->events;
    chunk->batch->events = empty;
    allocator_give_back(&files->plan.engine->batches, chunk->batch);
    chunk->state = CHUNK_READY;
    files->waiting_bytes += chunk_memory(chunk);
}

static void close_chunk(struct files *files, struct chunk *chunk)
{
    TAILQ_REMOVE(&chunk->job->chunks, chunk, in_job);
    chunk->job->chunk_count--;
    files->waiting_bytes -= chunk_memory(chunk);
    if (files->spare_count == 2 * files->threads) {
        chunk_free(chunk);
        return;
    }
    event_list_reset(&chunk->events, KEPT_BYTES);
    TAILQ_INSERT_HEAD(&files->spare, chunk, in_job);
    files->spare_count++;
}

static void submit(struct files *files, struct chunk *chunk)
{
    struct batch *batch = chunk->batch;
    if (batch->count == 0) {
        make_ready(files, chunk);
        return;
    }
    batch->wake_fd = -1;
    batch->events.models = model_set_hold(files->plan.models);
    batch->renderer = files->plan.renderer;
    batch->due = files->plan.engine->dispatch.now;
    chunk->state = CHUNK_JUDGING;
    TAILQ_INSERT_TAIL(&files->in_flight, chunk, in_flight);
    dispatch_submit(&files->plan.engine->dispatch, batch);
}

static void collect(struct files *files)
{
    for (struct chunk *chunk = TAILQ_FIRST(&files->in_flight), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, in_flight);
        if (chunk->batch->done) {
            TAILQ_REMOVE(&files->in_flight, chunk, in_flight);
            make_ready(files, chunk);
        }
    }
}

static void accept_pieces(struct files *files, struct file_job *job)
{
    struct chunk *chunk;
    TAILQ_FOREACH (chunk, &job->chunks, in_job) {
        if (chunk->state == CHUNK_READING)
            break;
        if (chunk->state != CHUNK_FRAMED)
            continue;
        struct input *input = job_present_input(job);
        job->open_pieces--;
        if (split_accept(&job->split, input, &chunk->piece, chunk->batch))
            chunk_add_segment(chunk, (struct segment){input, chunk->batch->count});
        else
            batch_clear(chunk->batch);
        submit(files, chunk);
    }
}

static bool may_deliver(const struct files *files, const struct file_job *job)
{
    const struct chunk *chunk = TAILQ_FIRST(&job->chunks);
    if (job->is_being_delivered || !(is_first(files, job) || files->plan.receiver.is_concurrent))
        return false;
    return chunk ? chunk->state == CHUNK_READY : has_read_all(files, job);
}

static bool has_batch(const struct files *files)
{
    const struct allocator *batches = &files->plan.engine->batches;
    return batches->taken < batches->shared + batches->reserved;
}

static bool may_work_ahead(const struct files *files)
{
    return has_batch(files) && files->waiting_bytes < files->most_waiting_bytes;
}

static bool may_read(const struct files *files, const struct file_job *job)
{
    enum input_state state = job->cursor.state;
    if (job->is_being_read || has_read_all(files, job) ||
        (job->open_pieces && (job->mode == JOB_REJOINING || job->split.has_failed)))
        return false;
    bool has_backlog = job->chunk_count >= files->plan.engine->batches.shared;
    if (is_first(files, job))
        return job->chunk_count == 0 ||
               (state != INPUT_QUIET && !has_backlog &&
                (job->chunk_count < files->threads ? has_batch(files) : may_work_ahead(files)));
    /* Reading a pipe may block, and a capture numbers its flows as it goes. */
    return !job->inputs[0].file->is_special && state != INPUT_AWAITS_TAP &&
           !(has_backlog && files->plan.receiver.is_concurrent) && may_work_ahead(files);
}

static bool may_open(const struct files *files)
{
    return files->unopened_count && !files->is_stopped &&
           (files->job_count == 0 ||
            (files->job_count < JOBS_PER_THREAD * files->threads && may_work_ahead(files)));
}

static struct file_job *open_job(struct files *files)
{
    struct file_job *job =
        file_job_new(files->plan.setup, files->unopened, files->unopened_count, files->next_number,
                     files->plan.engine->batches.batch_bytes);
    files->unopened += job->input_count;
    files->unopened_count -= job->input_count;
    files->next_number += job->input_count;
    TAILQ_INSERT_TAIL(&files->jobs, job, in_files);
    files->job_count++;
    return job;
}

/* Lets go of the lock for some long work, and leaves what else there is to do to another thread. */
static void unlock_for_work(struct files *files)
{
    bool has_more = files->idle_threads && may_open(files);
    for (struct file_job *job = TAILQ_FIRST(&files->jobs); job && files->idle_threads && !has_more;
         job = TAILQ_NEXT(job, in_files))
        has_more = may_deliver(files, job) || may_read(files, job);
    pthread_mutex_unlock(&files->lock);
    if (has_more)
        dispatch_nudge(&files->plan.engine->dispatch, false);
}

static void deliver(struct files *files, struct file_job *job)
{
    struct chunk *chunk = TAILQ_FIRST(&job->chunks);
    if (!chunk) {
        TAILQ_REMOVE(&files->jobs, job, in_files);
        files->job_count--;
        file_job_free(job);
        return;
    }
    bool goes_on = !files->is_stopped;
    job->is_being_delivered = true;
    unlock_for_work(files);
    goes_on = goes_on && chunk_deliver(chunk, &files->plan.receiver);
    pthread_mutex_lock(&files->lock);
    files->is_stopped |= !goes_on;
    job->is_being_delivered = false;
    close_chunk(files, chunk);
}

static void read_piece(struct files *files, struct file_job *job, struct chunk *chunk)
{
    const struct input *input = job_present_input(job);
    job->is_being_read = false;
    job->open_pieces++;
    unlock_for_work(files);
    split_read(&job->split, input, &chunk->piece, chunk->batch);
    pthread_mutex_lock(&files->lock);
    chunk->state = CHUNK_FRAMED;
    accept_pieces(files, job);
}

static void read_whole(struct files *files, struct file_job *job, struct chunk *chunk)
{
    const struct receiver *receiver = &files->plan.receiver;
    struct input *input = job_present_input(job);
    bool may_tap = is_first(files, job), goes_on = true;
    struct cursor cursor = job->cursor; /* others read the job's own meanwhile */
    unlock_for_work(files);
    if (cursor.state == INPUT_QUIET && (goes_on = receiver->flush(receiver->context)))
        input_await(input);
    if (goes_on)
        job_read(job, &cursor, chunk, may_tap);
    bool splits = files->threads > 1 && cursor.state == INPUT_MORE &&
                  split_begin(&job->split, &job->inputs[cursor.inputs_read]);
    pthread_mutex_lock(&files->lock);
    files->is_stopped |= !goes_on;
    job->cursor = cursor;
    job->mode = splits ? JOB_SPLIT : JOB_WHOLE;
    job->is_being_read = false;
    submit(files, chunk);
}

static void read_job(struct files *files, struct file_job *job)
{
    struct chunk *chunk = open_chunk(files, job);
    struct input *input = job_present_input(job);
    job->is_being_read = true;
    if (job->mode == JOB_SPLIT && !job->split.has_failed) {
        pthread_mutex_unlock(&files->lock);
        bool is_cut = split_cut(&job->split, input, chunk->batch, &chunk->piece);
        pthread_mutex_lock(&files->lock);
        if (is_cut) {
            read_piece(files, job, chunk);
            return;
        }
    }
    if (job->open_pieces) {
        job->mode = JOB_REJOINING;
        job->is_being_read = false;
        submit(files, chunk);
        return;
    }
    if (job->mode != JOB_WHOLE)
        split_end(&job->split, input);
    read_whole(files, job, chunk);
}

static struct file_job *find_delivery(const struct files *files)
{
    struct file_job *job = TAILQ_FIRST(&files->jobs);
    while (job && !may_deliver(files, job))
        job = files->plan.receiver.is_concurrent ? TAILQ_NEXT(job, in_files) : NULL;
    return job;
}

/* The earliest, so that the fewest events wait. */
static struct file_job *find_reading(struct files *files)
{
    struct file_job *job = TAILQ_FIRST(&files->jobs);
    while (job && !may_read(files, job))
        job = TAILQ_NEXT(job, in_files);
    return job || !may_open(files) ? job : open_job(files);
}

static bool judge(struct files *files, struct worker *worker, bool waits)
{
    uint64_t nudges = waits ? worker->dispatch->nudges : NO_WAIT;
    files->idle_threads += waits;
    unlock_for_work(files);
    bool has_worked = cpu_worker_step(worker, nudges);
    pthread_mutex_lock(&files->lock);
    files->idle_threads -= waits;
    return has_worked;
}

/* What frees memory comes before what takes it. */
static void work(void *self, size_t index)
{
    struct files *files = self;
    struct worker *worker = &files->plan.engine->workers[index];
    bool has_tasks = false; /* as far as this thread knows */
    pthread_mutex_lock(&files->lock);
    while (files->job_count || may_open(files)) {
        struct file_job *job;
        collect(files);
        if ((job = find_delivery(files))) {
            deliver(files, job);
        } else if (has_tasks) {
            has_tasks = judge(files, worker, false);
        } else if ((job = find_reading(files))) {
            if (may_read(files, job))
                read_job(files, job);
            has_tasks = true;
        } else {
            has_tasks = judge(files, worker, true);
        }
    }
    pthread_mutex_unlock(&files->lock);
    dispatch_nudge(worker->dispatch, true);
}

void files_run(const struct files_plan *plan, const struct input_file *files, size_t count)
{
    size_t threads = engine_cpu_workers(plan->engine);
    struct files run = {*plan,
                        files,
                        count,
                        threads,
                        LESSER(threads * WAITING_BYTES_PER_THREAD, limits_memory() / 16),
                        atomic_fetch_add(&plan->setup->streams_opened, count) + 1,
                        PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&run.jobs);
    TAILQ_INIT(&run.in_flight);
    TAILQ_INIT(&run.spare);
    thread_for_each(threads, threads, work, &run);
    for (struct chunk *chunk = TAILQ_FIRST(&run.spare), *next; chunk; chunk = next) {
        next = TAILQ_NEXT(chunk, in_job);
        chunk_free(chunk);
    }
}
