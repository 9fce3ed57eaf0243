#include "tools/cli/pipeline.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "run/input/libpcap.h"
#include "run/process/console.h"

#define OUT_BYTES (32 * KIB)
#define IDLE_MILLISECONDS 2
#define LONGEST_BATCH_WAIT (50 * MILLISECOND) /* when a pipe trickles */
#define MOST_LOGGED_REJECTIONS 20
#define ID_FIELD_BIT (1U << MAX_TEXT_FIELDS)
#define PIPE_BYTES (1 << 20)

struct input {
    struct stream stream;
    struct pipeline *pipeline;
    char *path, *label, *folder;
};

void pipeline_init(struct pipeline *pipeline)
{
    *pipeline = (struct pipeline){.read_options.max_document_bytes = DEFAULT_MAX_DOCUMENT_BYTES,
                                  .tap_options = TAP_DEFAULTS,
                                  .engine_options = ENGINE_DEFAULTS,
                                  .model_flags = {{"model", OPTION_LIST, &pipeline->model_specs,
                                                   MODEL_SPEC, MODEL_SPEC_HELP, .letter = 'm'}},
                                  .out_fd = STDOUT_FILENO,
                                  .never_seen = ~0U};
    pipeline->engine_options.caller_works = true;
    read_options_rows(&pipeline->read_options, pipeline->read_flags);
    pipeline->read_flags[READ_OPTION_ROWS - 1] =
        (struct option_row){"max-document-bytes",
                            OPTION_SIZE,
                            &pipeline->read_options.max_document_bytes,
                            "SIZE",
                            "a larger document is rejected (64M)",
                            1,
                            GIB};
    pipeline->read_flags[READ_OPTION_ROWS] =
        (struct option_row){"filter", OPTION_TEXT, &pipeline->tap_options.filter, "BPF",
                            "which packets of a capture are read, as in tcpdump"};
    engine_options_rows(&pipeline->engine_options, pipeline->engine_flags);
}

bool pipeline_load_models(struct pipeline *pipeline, struct error *error)
{
    return (pipeline->models = model_set_load(&pipeline->model_specs, error)) != NULL;
}

/* A rejection is rendered as a message and a NUL, and then as the command would have it. */
static void render(const void *context, const struct outcome *outcome, struct buffer *out)
{
    struct pipeline *pipeline = (struct pipeline *)context;
    unsigned absent = outcome->document.absent | (outcome->document.id.size ? 0 : ID_FIELD_BIT);
    if (!outcome->rejection && (pipeline->never_seen & ~absent))
        pipeline->never_seen &= absent;
    if (outcome->rejection) {
        const char *path = outcome->run->layout.path;
        struct bytes id = outcome->document.id;
        bool one_of_many = !outcome->run->layout.format->is_whole_input && outcome->record.size;
        buffer_add_text(out, path ? path : "standard input");
        if (one_of_many)
            buffer_print(out, ", document %ju%s%.*s", (uintmax_t)outcome->seq + 1,
                         id.size ? ", id " : "", BYTES_SHOWN(id));
        buffer_print(out, ": %s%c", outcome->rejection->why.text, 0);
    }
    if (!outcome->rejection || pipeline->shows_rejections)
        pipeline->renderer.render(pipeline->renderer.context, outcome, out);
}

bool pipeline_start(struct pipeline *pipeline, struct error *error)
{
    if (!pipeline->models && strcmp(pipeline->engine_options.engines, "auto") == 0)
        pipeline->engine_options.engines = "cpu";
    pipeline->wrapper = (struct renderer){render, pipeline, pipeline->renderer.shows_text};
    pipeline->taps = (struct tap_setup){&pipeline->tap_options, &pipeline->read_options,
                                        &pipeline->streams_opened};
    bool started = read_options_check(&pipeline->read_options, error) &&
                   libpcap_check_filter(pipeline->tap_options.filter, error) &&
                   (pipeline->engine = engine_start(&pipeline->engine_options, error)) &&
                   intake_open(&pipeline->intake, pipeline->engine, pipeline->models,
                               &pipeline->wrapper, error);
    pipeline->intake.in_order = true;
    return started;
}

static void write_out(struct pipeline *pipeline, struct bytes bytes)
{
    if (pipeline->stopped || bytes.size == 0)
        return;
    if (pipeline->out_fd == STDOUT_FILENO)
        log_progress_end();
    if (!file_write(pipeline->out_fd, bytes))
        pipeline->stopped = !fail(&pipeline->why_stopped, "cannot write the output: %m");
}

static void flush_out(struct pipeline *pipeline)
{
    write_out(pipeline, buffer_bytes(&pipeline->out));
    pipeline->out.size = 0;
}

static void pass_on(struct input *input, struct bytes rendered)
{
    struct pipeline *pipeline = input->pipeline;
    const struct consumer *consumer = &pipeline->consumer;
    if (consumer->consume) {
        pipeline->stopped =
            pipeline->stopped ||
            !consumer->consume(consumer->context, &input->stream, rendered, &pipeline->why_stopped);
        return;
    }
    if (pipeline->out.size + rendered.size >= OUT_BYTES)
        flush_out(pipeline);
    if (rendered.size >= OUT_BYTES)
        write_out(pipeline, rendered);
    else
        buffer_add_bytes(&pipeline->out, rendered);
}

static void take_rejection(struct input *input, struct bytes rendered)
{
    struct pipeline *pipeline = input->pipeline;
    const char *message = (const char *)bytes_cut(&rendered, 0).at;
    if (pipeline->rejections++ == 0)
        error_set(&pipeline->first_rejection, "%s", message);
    if (pipeline->shows_rejections)
        pass_on(input, rendered);
    else if (pipeline->rejections <= MOST_LOGGED_REJECTIONS)
        log_warning("%s", message);
}

void pipeline_reject(struct pipeline *pipeline, const struct stream *input, uint64_t seq,
                     struct bytes why)
{
    const char *path = input->framer.layout.path;
    if (pipeline->rejections++ == 0)
        error_set(&pipeline->first_rejection, "%s, document %ju: %.*s",
                  path ? path : "standard input", (uintmax_t)seq + 1, (int)why.size,
                  (const char *)why.at);
}

static void deliver(struct stream *stream, struct event_range events)
{
    struct input *input = (struct input *)stream;
    const struct pipeline *pipeline = input->pipeline;
    for (size_t at = events.first, end = events.first + events.count, next; at < end; at = next) {
        bool rejected = event_mark(events.list, at).reject;
        for (next = at + 1; !rejected && !pipeline->consumer.consume && next < end &&
                            !event_mark(events.list, next).reject;)
            next++;
        struct bytes rendered = event_lines((struct event_range){events.list, at, next - at});
        (rejected ? take_rejection : pass_on)(input, rendered);
    }
}

static void report_guesses(struct pipeline *pipeline, const struct stream *stream, const char *name)
{
    const struct columns *columns = &stream->framer.layout.columns;
    if (stream->source.guess && pipeline->guesses++ < MOST_LOGGED_REJECTIONS)
        log_warning("%s %s", name, source_guess_warning(&stream->source));
    if (columns->header_in_doubt && pipeline->guesses++ < MOST_LOGGED_REJECTIONS)
        log_warning("the first row of %s was taken for a %s; --header yes or no settles it", name,
                    columns->count ? "header" : "document");
}

static void finish(struct stream *stream)
{
    struct input *input = (struct input *)stream;
    struct pipeline *pipeline = input->pipeline;
    const struct consumer *consumer = &pipeline->consumer;
    const char *name = input->path ? input->path : "standard input";
    if (stream->delivered == 0 && !pipeline->stopped)
        log_warning("no document was found in %s: %s", name,
                    stream->source.spool ? "it has no mail or web text in the clear"
                                         : "it is empty");
    report_guesses(pipeline, stream, name);
    if (consumer->end_input && !pipeline->stopped)
        pipeline->stopped = !consumer->end_input(consumer->context, stream, &pipeline->why_stopped);
    framer_free(&stream->framer);
    free(input->path);
    free(input->label);
    free(input->folder);
    free(input);
}

void pipeline_drain(struct pipeline *pipeline)
{
    intake_flush(&pipeline->intake);
    while (intake_wait(&pipeline->intake))
        continue;
    flush_out(pipeline);
    if (pipeline->consumer.flush && !pipeline->stopped)
        pipeline->stopped =
            !pipeline->consumer.flush(pipeline->consumer.context, &pipeline->why_stopped);
}

/* Whoever writes to a pipe may be waiting for our answers before writing more. */
static void await_pipe(struct pipeline *pipeline, int fd)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    const struct intake *intake = &pipeline->intake;
    if (intake_has_unsent(intake) &&
        clock_now() - intake->open->first_record_time > LONGEST_BATCH_WAIT)
        pipeline_drain(pipeline);
    if (poll(&readable, 1, IDLE_MILLISECONDS) == 0) {
        pipeline_drain(pipeline);
        poll(&readable, 1, -1);
    }
}

static void pump_all(struct pipeline *pipeline, struct stream *stream, bool is_pipe)
{
    const struct counters *counters = &pipeline->intake.counters;
    for (enum pump_result result = PUMP_READ; result != PUMP_ENDED;) {
        if (pipeline->stopped)
            stream_cut(stream, NULL);
        else if ((is_pipe || stream->source.spool) && result == PUMP_READ)
            await_pipe(pipeline, stream->source.fd);
        while ((result = stream_pump(stream, SIZE_MAX)) == PUMP_FULL)
            intake_wait(&pipeline->intake);
        if (!pipeline->quiet)
            log_progress("read %ju documents, %ju MB", (uintmax_t)counters->documents_received,
                         (uintmax_t)counters->bytes_received / 1000000);
    }
}

void pipeline_complain(void *pipeline, const struct error *error)
{
    log_failure(error);
    ((struct pipeline *)pipeline)->unreadable++;
}

static char *copy_of(const char *text)
{
    return text ? memory_print("%s", text) : NULL;
}

bool pipeline_read(struct pipeline *pipeline, const struct input_file *file)
{
    static const struct stream_handlers handlers = {deliver, finish};
    struct stat status;
    int fd = file->path ? open(file->path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;
    if (fd < 0 || fstat(fd, &status) != 0) {
        struct error error;
        error_set(&error, "cannot read %s: %m", file->path ? file->path : "standard input");
        pipeline_complain(pipeline, &error);
        return true;
    }
    if (S_ISFIFO(status.st_mode))
        fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES);
    struct input *input = memory_new(1, sizeof *input);
    *input = (struct input){
        .pipeline = pipeline, copy_of(file->path), copy_of(file->label), copy_of(file->folder)};
    struct layout layout = {&pipeline->read_options, NULL, input->path, input->label,
                            input->folder};
    if (file->in_maildir && !pipeline->read_options.format)
        layout.format = &mail_format;
    bool is_pipe = !S_ISREG(status.st_mode);
    stream_open(&input->stream, &pipeline->intake, &handlers, ++pipeline->streams_opened, fd,
                framer_start(layout, file->path ? ORIGIN_FILE
                                     : is_pipe  ? ORIGIN_PIPE
                                                : ORIGIN_REDIRECTED));
    input->stream.source.tap = &pipeline->taps;
    pump_all(pipeline, &input->stream, is_pipe);
    if (input->stream.framer.records == 0) /* it must not end before the inputs ahead of it */
        pipeline_drain(pipeline);
    stream_finish_if_done(&input->stream);
    if (file->path)
        close(fd);
    return !pipeline->stopped;
}

static bool visit(void *pipeline, const struct input_file *file)
{
    return pipeline_read(pipeline, file);
}

void pipeline_read_all(struct pipeline *pipeline, const struct text_list *operands)
{
    struct walk walk = {pipeline->read_options.want_label, visit, pipeline_complain, pipeline};
    /* A model or a measure made from part of the data would mislead. */
    if (walk.with_labels && !walk_check(&walk, operands, &pipeline->why_stopped))
        pipeline->stopped = true;
    else
        walk_operands(&walk, operands);
}

/* One document may lack a field, but if all do then its name is likely to be wrong. */
static void report_unseen_fields(const struct pipeline *pipeline)
{
    const struct read_options *read_options = &pipeline->read_options;
    if (pipeline->intake.counters.documents_scored == 0)
        return;
    for (size_t i = 0; i < read_options->text_fields.count; i++)
        if (pipeline->never_seen >> i & 1)
            log_warning("no document has the --text-field \"%s\"",
                        read_options->text_fields.items[i]);
    if (read_options->id_field && (pipeline->never_seen & ID_FIELD_BIT))
        log_warning("no document has the --id-field \"%s\"", read_options->id_field);
}

int pipeline_finish(struct pipeline *pipeline)
{
    const struct counters *counters = &pipeline->intake.counters;
    pipeline_drain(pipeline);
    log_progress_end();
    if (pipeline->stopped)
        return log_failure(&pipeline->why_stopped);
    report_unseen_fields(pipeline);
    tally_log(&pipeline->taps.totals);
    if (pipeline->rejections)
        log_warning("%zu of %ju documents %s rejected%s%s", pipeline->rejections,
                    (uintmax_t)counters->documents_received,
                    pipeline->rejections == 1 ? "was" : "were",
                    pipeline->shows_rejections ? "; the first: " : "",
                    pipeline->shows_rejections ? pipeline->first_rejection.text : "");
    if (pipeline->streams_opened == 0 && !pipeline->unreadable)
        log_warning("no document was found: there are no files");
    if (pipeline->unreadable && counters->documents_received == 0)
        return EXIT_NOT_DONE;
    return pipeline->rejections || pipeline->unreadable ? EXIT_PARTLY_DONE : EXIT_DONE;
}

int pipeline_run(struct pipeline *pipeline, const struct text_list *operands)
{
    struct error error;
    if (!pipeline_start(pipeline, &error))
        return log_failure(&error);
    pipeline_read_all(pipeline, operands);
    return pipeline_finish(pipeline);
}

void pipeline_free(struct pipeline *pipeline)
{
    intake_release(&pipeline->intake);
    engine_stop(pipeline->engine);
    intake_close(&pipeline->intake);
    model_set_release(pipeline->models);
    buffer_free(&pipeline->out);
    text_list_free(&pipeline->model_specs);
    text_list_free(&pipeline->read_options.text_fields);
}
