#include "run/device/job.h"

#include <string.h>

#include "kernels/piece.h"

enum kernel_role {
    KERNEL_TAGS,
    KERNEL_TOKENISE,
    KERNEL_SCORE,
    KERNEL_BAUDOT,
    KERNEL_ROLES
};

enum buffer_role {
    BUFFER_TEXT,
    BUFFER_PIECES,
    BUFFER_TAGS,
    BUFFER_STEMS,
    BUFFER_WHOLES,
    BUFFER_SEEN,
    BUFFER_RESULTS,
    BUFFER_ROLES,
};

/* What the present work needs. */
struct plan {
    cl_uint pieces, row_size;
    cl_uint want_stems, want_wholes;
    size_t keys, seen;
    bool tags_cross_pieces;
    struct range {
        size_t start, end;
    } text[2];
};

struct job {
    struct device *device;
    cl_command_queue queue;
    cl_kernel kernels[KERNEL_ROLES];
    cl_mem buffers[BUFFER_ROLES];
    size_t sizes[BUFFER_ROLES];
    struct pinned pieces, results;

    struct device_work work;
    struct plan plan;
    struct phase_events {
        cl_event first, last; /* `last` is NULL while there is only one */
    } events[JOB_PHASES];
};

static bool set_up(struct job *job, struct error *error)
{
    static const char *const names[2][KERNEL_ROLES] = {
        {"find_tag_events", "tokenise_documents", "score_documents", "score_baudot"},
        {"find_tag_events", "tokenise_pieces", "score_pieces", "score_baudot"},
    };
    struct device *device = job->device;
    cl_int status;
    job->queue =
        clCreateCommandQueue(device->context, device->info.id, CL_QUEUE_PROFILING_ENABLE, &status);
    if (!opencl_check(status, "clCreateCommandQueue", error))
        return false;
    for (int i = 0; i < KERNEL_ROLES && status == CL_SUCCESS; i++)
        job->kernels[i] =
            clCreateKernel(device->program, names[device->tuning.by_group][i], &status);
    /* Pinning waits for the device, so there is enough from the start for all but odd batches. */
    return opencl_check(status, "clCreateKernel", error) &&
           pinned_new(device, &job->pieces, device->tuning.batch_bytes, error) &&
           pinned_new(device, &job->results, device->tuning.batch_bytes, error);
}

struct job *job_new(struct device *device, struct error *error)
{
    struct job *job = memory_new(1, sizeof *job);
    job->device = device;
    if (set_up(job, error))
        return job;
    job_free(job);
    return NULL;
}

static void forget_events(struct job *job)
{
    for (int phase = 0; phase < JOB_PHASES; phase++) {
        if (job->events[phase].first)
            clReleaseEvent(job->events[phase].first);
        if (job->events[phase].last)
            clReleaseEvent(job->events[phase].last);
        job->events[phase] = (struct phase_events){0};
    }
}

void job_free(struct job *job)
{
    if (job && !job->device->failed) {
        forget_events(job);
        pinned_free(job->device, &job->pieces);
        pinned_free(job->device, &job->results);
        for (int i = 0; i < BUFFER_ROLES; i++)
            if (job->buffers[i])
                clReleaseMemObject(job->buffers[i]);
        for (int i = 0; i < KERNEL_ROLES; i++)
            if (job->kernels[i])
                clReleaseKernel(job->kernels[i]);
        if (job->queue)
            clReleaseCommandQueue(job->queue);
    }
    free(job);
}

/* Where the next command of a phase leaves its event. */
static cl_event *next_event(struct job *job, enum job_phase phase)
{
    struct phase_events *events = &job->events[phase];
    if (events->last)
        clReleaseEvent(events->last);
    events->last = NULL;
    return events->first ? &events->last : &events->first;
}

static cl_event last_event(const struct job *job, int phase)
{
    return job->events[phase].last ? job->events[phase].last : job->events[phase].first;
}

static uint32_t piece_bytes(const struct job *job)
{
    const struct tuning *tuning = &job->device->tuning;
    return (uint32_t)(tuning->by_group ? tuning->group_size * PIECE_CHUNK : job->work.size);
}

static void cut_pieces(struct job *job, const struct span *span)
{
    struct plan *plan = &job->plan;
    struct piece piece = {.end = span->offset,
                          .document_start = span->offset,
                          .document_end = span->offset + span->size,
                          .syntax = span->syntax,
                          .first = plan->pieces,
                          .seen = (uint32_t)plan->seen,
                          .seen_size = span->size + 16};
    do {
        piece.start = piece.end;
        piece.end = LESSER(piece.start + piece_bytes(job), piece.document_end);
        piece.keys = (uint32_t)plan->keys;
        plan->keys += PIECE_MAX_TOKENS(piece.end - piece.start);
        ((struct piece *)job->pieces.host)[plan->pieces++] = piece;
    } while (piece.end < piece.document_end);
    plan->seen += piece.seen_size;
    plan->tags_cross_pieces |= span->syntax == SYNTAX_MARKUP && plan->pieces - piece.first > 1;

    struct range *range = &plan->text[span->offset >= job->work.split];
    range->start = LESSER(range->start, span->offset & ~3U);
    range->end = GREATER(range->end, ROUND_UP(piece.document_end, 4));
}

static bool reserve_pinned(struct job *job, struct pinned *pinned, size_t size, struct error *error)
{
    return size <= pinned->size || pinned_new(job->device, pinned, size + size / 2, error);
}

static bool make_plan(struct job *job, const struct device_tables *tables, struct error *error)
{
    const struct device_work *work = &job->work;
    struct plan *plan = &job->plan;
    bool once = false;
    *plan = (struct plan){.row_size = RESULT_TOKENS + 1, .text = {{SIZE_MAX}, {SIZE_MAX}}};
    for (size_t i = 0; i < tables->count; i++) {
        const struct table_shape *shape = &tables->tables[i].shape;
        *(shape->exact ? &plan->want_wholes : &plan->want_stems) |= !shape->baudot_words;
        plan->row_size += table_totals(shape);
        once |= shape->once;
    }
    size_t most_pieces = work->count + work->size / piece_bytes(job);
    if (!reserve_pinned(job, &job->pieces, most_pieces * sizeof(struct piece), error))
        return false;
    for (size_t i = 0; i < work->count; i++)
        if (work->spans[i].on_device)
            cut_pieces(job, &work->spans[i]);
    plan->seen *= once;
    return true;
}

static size_t results_size(const struct plan *plan)
{
    return (size_t)plan->pieces * plan->row_size * sizeof(int64_t);
}

static bool reserve_buffers(struct job *job, struct error *error)
{
    const struct plan *plan = &job->plan;
    bool copies = job->device->tuning.copies;
    const size_t needs[BUFFER_ROLES] = {
        [BUFFER_TEXT] = job->work.size,
        [BUFFER_PIECES] = plan->pieces * sizeof(struct piece),
        [BUFFER_TAGS] = plan->pieces * sizeof(uint32_t),
        [BUFFER_STEMS] = plan->want_stems * plan->keys * sizeof(uint64_t),
        [BUFFER_WHOLES] = plan->want_wholes * plan->keys * sizeof(uint64_t),
        [BUFFER_SEEN] = plan->seen * sizeof(uint32_t),
        [BUFFER_RESULTS] = results_size(plan),
    };
    for (int i = copies ? BUFFER_TEXT : BUFFER_TEXT + 1; i < BUFFER_ROLES; i++) {
        if (job->buffers[i] && needs[i] <= job->sizes[i])
            continue;
        job->sizes[i] = needs[i] + needs[i] / 4 + 64;
        if (!device_buffer(job->device, &job->buffers[i], CL_MEM_READ_WRITE, job->sizes[i], NULL,
                           error))
            return false;
    }
    return reserve_pinned(job, &job->results, results_size(plan), error) &&
           (copies || device_buffer(job->device, &job->buffers[BUFFER_TEXT],
                                    CL_MEM_READ_ONLY | CL_MEM_USE_HOST_PTR, job->work.size,
                                    job->work.memory, error));
}

static bool upload(struct job *job, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(job->plan.text) && job->device->tuning.copies; i++) {
        struct range range = job->plan.text[i];
        if (range.start < range.end &&
            !OPENCL_CALL(clEnqueueWriteBuffer, job->queue, job->buffers[BUFFER_TEXT], CL_FALSE,
                         range.start, range.end - range.start, job->work.memory + range.start, 0,
                         NULL, next_event(job, PHASE_UPLOAD)))
            return false;
    }
    return OPENCL_CALL(clEnqueueWriteBuffer, job->queue, job->buffers[BUFFER_PIECES], CL_FALSE, 0,
                       job->plan.pieces * sizeof(struct piece), job->pieces.host, 0, NULL,
                       next_event(job, PHASE_UPLOAD));
}

/* A list of these ends with one that has no value. */
struct argument {
    const void *value;
    size_t size;
};

/* clang-format off */
#define BUFFER(buffer) {&(buffer), sizeof(cl_mem)}
#define VALUE(value) {&(value), sizeof(value)}
/* clang-format on */

static bool run_kernel(struct job *job, enum kernel_role role, const struct argument *arguments,
                       struct error *error)
{
    for (cl_uint i = 0; arguments[i].value; i++)
        if (!OPENCL_CALL(clSetKernelArg, job->kernels[role], i, arguments[i].size,
                         arguments[i].value))
            return false;
    size_t group = job->device->tuning.group_size, pieces = job->plan.pieces;
    size_t items = job->device->tuning.by_group && role != KERNEL_BAUDOT ? pieces * group
                                                                         : ROUND_UP(pieces, group);
    return device_launch(job->device, job->queue, job->kernels[role], items,
                         next_event(job, PHASE_COMPUTE), error);
}

static bool wants_tokens(const struct plan *plan)
{
    return plan->want_stems || plan->want_wholes;
}

static bool tokenise(struct job *job, struct error *error)
{
    const struct plan *plan = &job->plan;
    const cl_mem *buffers = job->buffers;
    const struct argument for_tags[] = {BUFFER(buffers[BUFFER_PIECES]),
                                        BUFFER(buffers[BUFFER_TEXT]),
                                        BUFFER(buffers[BUFFER_TAGS]),
                                        {0}};
    const struct argument for_tokens[] = {
        BUFFER(buffers[BUFFER_PIECES]),  VALUE(plan->pieces),
        BUFFER(buffers[BUFFER_RESULTS]), VALUE(plan->row_size),
        BUFFER(buffers[BUFFER_TEXT]),    BUFFER(job->device->glyphs),
        BUFFER(buffers[BUFFER_TAGS]),    BUFFER(buffers[BUFFER_STEMS]),
        BUFFER(buffers[BUFFER_WHOLES]),  VALUE(plan->want_stems),
        VALUE(plan->want_wholes),        {0}};
    return (!plan->tags_cross_pieces || run_kernel(job, KERNEL_TAGS, for_tags, error)) &&
           run_kernel(job, KERNEL_TOKENISE, for_tokens, error);
}

static bool score(struct job *job, const struct device_table *table, cl_uint totals_offset,
                  struct error *error)
{
    static const cl_uint zero = 0;
    const struct plan *plan = &job->plan;
    const cl_uint is_first = totals_offset == 1 && !wants_tokens(plan);
    const bool is_baudot = table->shape.baudot_words;
    const cl_mem *buffers = job->buffers;
    const struct argument arguments[] = {BUFFER(buffers[BUFFER_PIECES]),
                                         VALUE(plan->pieces),
                                         BUFFER(buffers[BUFFER_RESULTS]),
                                         VALUE(plan->row_size),
                                         BUFFER(buffers[is_baudot            ? BUFFER_TEXT
                                                        : table->shape.exact ? BUFFER_WHOLES
                                                                             : BUFFER_STEMS]),
                                         BUFFER(table->buckets),
                                         BUFFER(table->rows),
                                         VALUE(table->shape),
                                         VALUE(totals_offset),
                                         BUFFER(buffers[BUFFER_SEEN]),
                                         {is_baudot ? &is_first : NULL, sizeof is_first},
                                         {0}};
    return (!table->shape.once ||
            OPENCL_CALL(clEnqueueFillBuffer, job->queue, buffers[BUFFER_SEEN], &zero, sizeof zero,
                        0, plan->seen * sizeof zero, 0, NULL, NULL)) &&
           run_kernel(job, is_baudot ? KERNEL_BAUDOT : KERNEL_SCORE, arguments, error);
}

bool job_start(struct job *job, const struct device_tables *tables, struct device_work work,
               struct error *error)
{
    job->work = work;
    if (!make_plan(job, tables, error))
        return false;
    if (job->plan.pieces == 0)
        return true;
    if (!reserve_buffers(job, error) || !upload(job, error) ||
        (wants_tokens(&job->plan) && !tokenise(job, error)))
        return false;
    cl_uint totals_offset = 1;
    for (size_t i = 0; i < tables->count; i++) {
        if (!score(job, &tables->tables[i], totals_offset, error))
            return false;
        totals_offset += table_totals(&tables->tables[i].shape);
    }
    return OPENCL_CALL(clEnqueueReadBuffer, job->queue, job->buffers[BUFFER_RESULTS], CL_FALSE, 0,
                       results_size(&job->plan), job->results.host, 0, NULL,
                       next_event(job, PHASE_READ_BACK)) &&
           OPENCL_CALL(clFlush, job->queue);
}

static void add_up_pieces(struct job *job)
{
    const struct piece *piece = job->pieces.host;
    const int64_t *row = job->results.host;
    const size_t length = job->plan.row_size - RESULT_TOKENS;
    for (size_t i = 0; i < job->work.count; i++) {
        struct span *span = &job->work.spans[i];
        int64_t *totals = job->work.totals + i * length;
        memset(totals, 0, length * sizeof *totals);
        for (bool more = span->on_device; more; piece++, row += job->plan.row_size) {
            for (size_t cell = 0; cell < length; cell++)
                totals[cell] += row[RESULT_TOKENS + cell];
            span->on_device &= !row[RESULT_GAVE_UP];
            more = piece->end < piece->document_end;
        }
    }
}

static uint64_t event_time(cl_event event, cl_profiling_info which)
{
    cl_ulong time = 0;
    clGetEventProfilingInfo(event, which, sizeof time, &time, NULL);
    return time;
}

enum job_state job_poll(struct job *job, struct job_times *times, struct error *error)
{
    *times = (struct job_times){0};
    if (job->plan.pieces == 0)
        return JOB_DONE;
    /* Drivers differ on whether a command's failure spreads to those after it. */
    for (int phase = 0; phase < JOB_PHASES; phase++) {
        cl_int status;
        if (!OPENCL_CALL(clGetEventInfo, last_event(job, phase), CL_EVENT_COMMAND_EXECUTION_STATUS,
                         sizeof status, &status, NULL) ||
            !opencl_check(LESSER(status, CL_COMPLETE), "a queued command", error))
            return JOB_FAILED;
        if (status != CL_COMPLETE)
            return JOB_RUNNING;
    }
    for (int phase = 0; phase < JOB_PHASES; phase++)
        times->phases[phase] =
            (struct interval){event_time(job->events[phase].first, CL_PROFILING_COMMAND_START),
                              event_time(last_event(job, phase), CL_PROFILING_COMMAND_END)};
    forget_events(job);
    add_up_pieces(job);
    return JOB_DONE;
}
