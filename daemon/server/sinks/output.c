#include "server/sinks/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <math.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "run/process/thread.h"

#define FULL_BYTES (8 * MIB)
#define WRITE_BYTES (64 * KIB) /* small enough that a slow pipe shows progress */
#define KEPT_BYTES MIB
#define RETRY_MILLISECONDS 250

struct output {
    char *path;
    int fd;
    struct filter filter;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer waiting;
    bool closing, reopening;

    atomic_bool full, failing, broken;
    atomic_bool is_stale;           /* it could not be reopened */
    atomic_uint_fast64_t unwritten; /* bytes */
    atomic_uint_fast64_t moved;     /* when it last wrote, or was given work after a rest */
};

static bool is_standard_output(const struct output *output)
{
    return strcmp(output->path, "-") == 0;
}

/* Opening a named pipe for reading too never blocks, and lets its reader come and go. */
static int open_file(const struct output *output)
{
    struct stat status;
    if (is_standard_output(output))
        return STDOUT_FILENO;
    bool is_pipe = stat(output->path, &status) == 0 && S_ISFIFO(status.st_mode);
    return open(output->path, (is_pipe ? O_RDWR : O_WRONLY) | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

static void reopen_if_asked(struct output *output)
{
    pthread_mutex_lock(&output->lock);
    bool asked = output->reopening;
    output->reopening = false;
    pthread_mutex_unlock(&output->lock);
    if (!asked || is_standard_output(output))
        return;
    int fd = open_file(output);
    output->is_stale = fd < 0;
    if (fd < 0) {
        log_error("cannot reopen %s, so the old file stays in use: %m", output->path);
        return;
    }
    close(output->fd);
    output->fd = fd;
}

/* Takes the start of a line off the file's end again, so that the line is whole wherever it goes.
 */
static void take_back_torn_line(struct output *output, const uint8_t *start, struct bytes *rest)
{
    const uint8_t *line_end = memrchr(start, '\n', (size_t)(rest->at - start));
    struct bytes torn = bytes_between(line_end ? line_end + 1 : start, rest->at);
    off_t size = lseek(output->fd, 0, SEEK_END) - (off_t)torn.size;
    if (torn.size == 0 || size < 0 || ftruncate(output->fd, size) != 0)
        return;
    lseek(output->fd, size, SEEK_SET);
    *rest = bytes_between(torn.at, bytes_end(*rest));
    output->unwritten += torn.size;
}

/* A full disk may be emptied, so it is tried again and again, while the inputs wait. */
static void write_lines(struct output *output, struct bytes lines)
{
    const uint8_t *start = lines.at;
    while (lines.size && !output->broken) {
        ssize_t written = write(output->fd, lines.at, LESSER(lines.size, WRITE_BYTES));
        if (written >= 0) {
            lines = bytes_after(lines, (size_t)written);
            output->unwritten -= (size_t)written;
            output->moved = clock_now();
        } else if (errno == EPIPE || errno == EBADF) {
            log_error("cannot write %s any more: %m", output->path);
            output->broken = true;
        } else if (errno == EAGAIN || errno == EINTR) {
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, RETRY_MILLISECONDS);
        } else {
            if (!atomic_exchange(&output->failing, true))
                log_error("cannot write %s, so inputs wait: %m", output->path);
            take_back_torn_line(output, start, &lines);
            poll(NULL, 0, RETRY_MILLISECONDS);
            reopen_if_asked(output);
        }
    }
    if (!output->broken && atomic_exchange(&output->failing, false))
        log_info("%s can be written again", output->path);
}

static void *run(void *argument)
{
    struct output *output = argument;
    struct buffer writing = {0};
    for (bool closing = false; !closing;) {
        pthread_mutex_lock(&output->lock);
        while (output->waiting.size == 0 && !output->closing && !output->reopening)
            pthread_cond_wait(&output->changed, &output->lock);
        struct buffer spare = writing;
        writing = output->waiting;
        output->waiting = spare;
        closing = output->closing;
        output->full = false;
        pthread_mutex_unlock(&output->lock);
        reopen_if_asked(output);
        write_lines(output, buffer_bytes(&writing));
        buffer_reset(&writing, FULL_BYTES);
    }
    buffer_free(&writing);
    return NULL;
}

static json_t *label_array(const struct text_list *lists)
{
    json_t *labels = json_array();
    for (size_t i = 0; i < lists->count; i++) {
        for (struct bytes rest = bytes_of(lists->items[i]); rest.size;) {
            struct bytes label = bytes_cut(&rest, ',');
            json_array_append_new(labels, json_stringn((const char *)label.at, label.size));
        }
    }
    return labels;
}

static json_t *unread_request(const struct text_list *values)
{
    const struct bytes first = bytes_of(values->count == 1 ? values->items[0] : "");
    return bytes_are(first, "yes") || bytes_are(first, "true")   ? json_true()
           : bytes_are(first, "no") || bytes_are(first, "false") ? json_false()
                                                                 : label_array(values);
}

/* The keys after the path are a subscriber's filter. Unlike a subscriber, the output cannot be
 * warned that a label is missing, so that is an error. Without models, only the form is checked. */
static bool read_keys(struct output *output, struct model_set *models, struct error *error)
{
    struct text_list labels = {0}, unread = {0};
    const char *model = NULL;
    double min_score = NAN;
    bool text = false;
    size_t errors = SIZE_MAX, fired = SIZE_MAX;
    const struct option_row keys[] = {
        {"labels", OPTION_LIST, &labels, "labels"},
        {"unread", OPTION_LIST, &unread, "yes, no or reasons"},
        {"model", OPTION_TEXT, &model, "a model's name"},
        {"min_score", OPTION_NUMBER, &min_score, .least = -1e18, .most = 1e18},
        {"text", OPTION_SWITCH, &text},
        {"fired", OPTION_CHOICE, &fired, "no|yes|false|true"},
        {"errors", OPTION_CHOICE, &errors, "no|yes|false|true"},
        {0},
    };
    struct error warning;
    bool good = option_assign_suffixes(keys, output->path, error);
    json_t *request = json_pack("{s:o*,s:s*,s:o*,s:b,s:o*,s:o*}", "labels",
                                labels.count ? label_array(&labels) : NULL, "model", model,
                                "min_score", json_real(min_score), "text", text, "errors",
                                errors == SIZE_MAX ? NULL : json_boolean(errors % 2), "fired",
                                fired == SIZE_MAX ? NULL : json_boolean(fired % 2));
    if (unread.count)
        json_object_set_new(request, "unread", unread_request(&unread));
    text_list_free(&unread);
    good = good && (!models ||
                    (filter_set(&output->filter, json_incref(request), models, &warning, error) &&
                     filter_suits(&output->filter, models, error)));
    json_decref(request);
    text_list_free(&labels);
    return good;
}

static void free_output(struct output *output)
{
    filter_free(&output->filter);
    buffer_free(&output->waiting);
    free(output->path);
    free(output);
}

bool output_check(const char *spec, struct model_set *models, struct error *error)
{
    struct output *output = memory_new(1, sizeof *output);
    struct stat status;
    output->path = memory_print("%s", spec);
    bool good = read_keys(output, models, error);
    if (good && !is_standard_output(output) && access(output->path, W_OK) != 0)
        good = (errno == ENOENT && access(dirname(output->path), W_OK) == 0) ||
               fail(error, "cannot open it: %m");
    else if (good && stat(output->path, &status) == 0 && S_ISDIR(status.st_mode))
        good = fail(error, "it is a directory");
    free_output(output);
    return good || fail_within(error, "output %s", spec);
}

bool output_suits(const struct output *output, struct model_set *models, struct error *error)
{
    return filter_suits(&output->filter, models, error) ||
           fail_within(error, "output %s", output->path);
}

struct output *output_open(const char *spec, struct model_set *models, struct error *error)
{
    struct output *output = memory_new(1, sizeof *output);
    output->path = memory_print("%s", spec);
    if (!read_keys(output, models, error) ||
        ((output->fd = open_file(output)) < 0 && !fail(error, "cannot open it: %m"))) {
        error_add_context(error, "output %s", output->path);
        free_output(output);
        return NULL;
    }
    filter_forget_models(&output->filter);
    pthread_mutex_init(&output->lock, NULL);
    pthread_cond_init(&output->changed, NULL);
    output->thread = thread_start("output", run, output);
    return output;
}

static void raise_flag(struct output *output, bool *flag)
{
    pthread_mutex_lock(&output->lock);
    *flag = true;
    pthread_mutex_unlock(&output->lock);
    pthread_cond_signal(&output->changed);
}

bool output_close(struct output *output, uint64_t patience)
{
    raise_flag(output, &output->closing);
    bool joined = false;
    for (uint64_t before = UINT64_MAX; !joined && output->unwritten < before;) {
        struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + patience);
        before = output->unwritten;
        joined = pthread_timedjoin_np(output->thread, NULL, &deadline) == 0;
    }
    uint64_t lost = output->unwritten;
    if (lost)
        log_error("the last %ju bytes of events could not be written to %s", (uintmax_t)lost,
                  output->path);
    if (!joined) /* the stuck thread keeps its memory */
        return false;
    bool closed = is_standard_output(output) || close(output->fd) == 0;
    if (!closed)
        log_error("cannot finish writing %s: %m", output->path);
    free_output(output);
    return closed && !lost;
}

void output_filter_init(struct output_filter *own, const struct output *output)
{
    *own = (struct output_filter){output->filter};
    json_incref(own->filter.request);
    own->filter.wanted = NULL; /* each copy works that out for itself */
}

void output_filter_free(struct output_filter *own)
{
    filter_free(&own->filter);
    buffer_free(&own->passed);
}

void output_add_events(struct output *output, struct output_filter *own, struct event_range events)
{
    struct bytes lines = event_lines(events);
    if (!filter_is_open(&own->filter)) {
        buffer_reset(&own->passed, KEPT_BYTES);
        for (size_t i = events.first; i < events.first + events.count; i++)
            filter_copy(&own->filter, events.list, i, &own->passed);
        lines = buffer_bytes(&own->passed);
    }
    if (lines.size == 0)
        return;
    pthread_mutex_lock(&output->lock);
    buffer_add_bytes(&output->waiting, lines);
    if (output->unwritten == 0)
        output->moved = clock_now();
    output->unwritten += lines.size;
    output->full = output->waiting.size >= FULL_BYTES;
    pthread_mutex_unlock(&output->lock);
    pthread_cond_signal(&output->changed);
}

bool output_is_full(const struct output *output)
{
    return output->full;
}

bool output_is_broken(const struct output *output)
{
    return output->broken;
}

bool output_is_failing(const struct output *output)
{
    return output->failing || output->broken || output->is_stale;
}

uint64_t output_unwritten_bytes(const struct output *output)
{
    return output->unwritten;
}

uint64_t output_waiting_since(const struct output *output)
{
    return output->unwritten ? output->moved : UINT64_MAX;
}

bool output_is_same_file(const struct output *output, const struct output *other)
{
    struct stat first, second;
    return fstat(output->fd, &first) == 0 && fstat(other->fd, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

void output_reopen(struct output *output)
{
    raise_flag(output, &output->reopening);
}
