#include "run/engine/batch.h"

#include "core/base/log.h"

#define BYTES_PER_RECORD 64          /* with smaller records, a batch is full by their count */
#define MOST_TOTALS_BYTES (32 * MIB) /* which matters only with many labels */

struct batch *batch_new(size_t capacity, bool stages, struct device *pin_for)
{
    struct batch *batch = memory_new(1, sizeof *batch);
    struct error error;
    batch->capacity = capacity;
    batch->memory_size =
        ROUND_UP((stages ? 2 * capacity + capacity / 4 : capacity) + KERNEL_PADDING, 4096);
    if (pin_for && !pinned_new(pin_for, &batch->pinned, batch->memory_size, &error))
        log_warning("a batch is not pinned, which slows transfers: %s", error.text);
    batch->pinned_for = pin_for;
    batch->memory = batch->pinned.host ? batch->pinned.host : pages_new(batch->memory_size);

    batch->max_count = capacity / BYTES_PER_RECORD;
    batch->records = memory_new(batch->max_count, sizeof *batch->records);
    batch->runs = memory_new(batch->max_count, sizeof *batch->runs);
    if (stages) {
        batch->spans = memory_new(batch->max_count, sizeof *batch->spans);
        batch->documents = memory_new(batch->max_count, sizeof *batch->documents);
    }
    return batch;
}

void batch_add_record(struct batch *batch, const struct frame *frame, size_t offset)
{
    batch->runs[batch->run_count - 1].count++;
    struct record *record = &batch->records[batch->count++];
    *record = (struct record){offset, frame->record.size};
    if (frame->rejection) {
        record->reject = frame->rejection->code;
        record->note = (uint32_t)batch->notes.size;
        buffer_add(&batch->notes, frame->rejection->why.text,
                   strlen(frame->rejection->why.text) + 1);
    }
}

void batch_set_limits(struct batch *batch, const struct model_set *models, size_t most_bytes)
{
    size_t row_size = (models ? models->totals_length : 1) * sizeof(int64_t);
    batch->most_records = LESSER(batch->max_count, MOST_TOTALS_BYTES / row_size);
    batch->most_bytes = most_bytes;
}

static void reset_buffers(struct batch *batch, size_t keep)
{
    buffer_free(&batch->own);
    buffer_reset(&batch->notes, keep);
    buffer_reset(&batch->totals, keep);
    event_list_reset(&batch->events, keep);
}

void batch_clear(struct batch *batch)
{
    reset_buffers(batch, 8 * batch->capacity);
    batch->used = batch->count = batch->run_count = 0;
    batch->staged = false;
    batch->done = false;
}

void batch_free(struct batch *batch, bool may_read)
{
    reset_buffers(batch, 0);
    if (!batch->pinned.host && !may_read)
        pages_free(batch->memory, batch->memory_size);
    if (batch->pinned_for && !may_read)
        pinned_free(batch->pinned_for, &batch->pinned);
    free(batch->records);
    free(batch->runs);
    free(batch->spans);
    free(batch->documents);
    free(batch);
}
