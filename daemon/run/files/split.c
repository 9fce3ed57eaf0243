#include "run/files/split.h"

#include <unistd.h>

#define WINDOW_BYTES (4 * KIB) /* in which a line end is sought at a time */
#define LEAST_FILE_BYTES (2 * MIB)
#define MOST_FAILURES 10

bool split_begin(struct split *split, struct input *input)
{
    struct stream *stream = &input->stream;
    if (split->batches_to_wait && split->batches_to_wait--)
        return false;
    if (input->is_pipe || (uint64_t)input->status.st_size < LEAST_FILE_BYTES || input->hasher ||
        !source_is_transparent(&stream->source) || !framer_is_among_lines(&stream->framer))
        return false;
    off_t position = lseek(input->fd, 0, SEEK_CUR);
    if (position < 0)
        return false;
    split->start = split->next = split->accepted = (uint64_t)position - stream->held.size;
    split->record_bytes = split->start / stream->framer.records + 1;
    split->has_failed = false;
    stream->framer.inside = false;
    split->framer = stream->framer;
    input->setup->bytes_read -= stream->held.size;
    stream->held.size = stream->backlog = 0;
    return true;
}

bool split_cut(struct split *split, const struct input *input, const struct batch *batch,
               struct piece *piece)
{
    size_t size = LESSER(batch->capacity, batch->most_bytes);
    size = LESSER(size, batch->most_records * 3 / 4 * split->record_bytes);
    if (split->next + size >= (uint64_t)input->status.st_size)
        return false;
    for (size_t step; size; size -= step) {
        uint8_t window[WINDOW_BYTES];
        step = LESSER(size, sizeof window);
        if (pread(input->fd, window, step, (off_t)(split->next + size - step)) != (ssize_t)step)
            return false;
        const uint8_t *line_end = memrchr(window, '\n', step);
        if (line_end) {
            *piece = (struct piece){split->next, size - step + (size_t)(line_end + 1 - window)};
            split->next += piece->size;
            return true;
        }
    }
    return false;
}

void split_read(const struct split *split, const struct input *input, struct piece *piece,
                struct batch *batch)
{
    struct stream stream = {.number = input->number, .framer = split->framer, .window = UINT64_MAX};
    batch->most_bytes = SIZE_MAX;
    piece->is_sound = pread(input->fd, batch->memory, piece->size, (off_t)piece->offset) ==
                          (ssize_t)piece->size &&
                      stream_frame(&stream, batch, piece->size) &&
                      framer_is_among_lines(&stream.framer);
}

bool split_accept(struct split *split, struct input *input, const struct piece *piece,
                  struct batch *batch)
{
    split->has_failed |= !piece->is_sound;
    if (split->has_failed)
        return false;
    batch->runs[0].first_seq = input->stream.framer.records;
    input->stream.framer.records += batch->count;
    input->setup->bytes_read += piece->size;
    split->accepted += piece->size;
    return true;
}

void split_end(struct split *split, struct input *input)
{
    lseek(input->fd, (off_t)split->accepted, SEEK_SET);
    /* Where records often span lines, trying again soon would mostly waste work. */
    split->failures = split->accepted - split->start > 16 * MIB ? 0 : split->failures;
    split->failures += split->has_failed && split->failures < MOST_FAILURES;
    split->batches_to_wait = split->has_failed ? 1U << split->failures : 0;
}
