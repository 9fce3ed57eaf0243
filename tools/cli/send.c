/* What the daemon would read just as we do is sent as it is, on a connection of its own. Anything
 * else is decoded here and sent as JSON Lines. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/format/sniff.h"
#include "run/input/capture_file.h"
#include "run/process/console.h"
#include "run/process/thread.h"
#include "server/nats/options.h"
#include "tools/cli/commands.h"
#include "tools/cli/extract.h"
#include "tools/cli/line.h"
#include "tools/cli/send_nats.h"

#define BLOCK_BYTES (256 * KIB)

struct call {
    struct line line; /* its fd is -1 between calls */
    pthread_t listener;
    uint64_t sent, answered, errors;
    bool daemon_closing;
};

struct sender {
    const char *address;
    struct pipeline pipeline;
    struct call call;
    uint64_t answered, errors, decoded;
    bool failed;
    struct error why;
};

static void count_lines(struct call *call, struct bytes lines)
{
    while (lines.size) {
        struct bytes line = bytes_cut(&lines, '\n');
        bool is_error = bytes_start_with(line, "{\"event_type\":\"error\"");
        is_error &=
            bytes_search(line, 0, "\"seq\":") < line.size; /* else it is about the connection */
        call->answered += is_error || bytes_start_with(line, "{\"event_type\":\"verdict\"");
        call->errors += is_error;
        call->daemon_closing |= bytes_start_with(line, "{\"event_type\":\"closing\"");
    }
}

static void *print_replies(void *argument)
{
    struct call *call = argument;
    struct buffer in = {0};
    for (ssize_t got;
         (got = read(call->line.fd, buffer_room(&in, BLOCK_BYTES), BLOCK_BYTES)) > 0;) {
        const uint8_t *last = memrchr(in.data + in.size, '\n', (size_t)got);
        in.size += (size_t)got;
        struct bytes lines = bytes_between(in.data, last ? last + 1 : in.data);
        count_lines(call, lines);
        log_progress_end();
        if (!file_write(STDOUT_FILENO, lines)) {
            if (errno != EPIPE)
                log_error("cannot write the output: %m");
            _exit(EXIT_NOT_DONE);
        }
        buffer_drop_front(&in, lines.size);
    }
    shutdown(call->line.fd, SHUT_RDWR); /* so that sending stops too */
    buffer_free(&in);
    return NULL;
}

static bool start_call(struct sender *sender)
{
    struct call *call = &sender->call;
    if (call->line.fd >= 0)
        return true;
    *call = (struct call){0};
    if (line_open(&call->line, sender->address, &sender->why))
        call->listener = thread_start("replies", print_replies, call);
    sender->failed |= call->line.fd < 0;
    return call->line.fd >= 0;
}

static bool end_call(struct sender *sender, bool all_sent)
{
    struct call *call = &sender->call;
    if (call->line.fd < 0)
        return !sender->failed;
    shutdown(call->line.fd, SHUT_WR);
    pthread_join(call->listener, NULL);
    sender->failed |= !line_close(&call->line, &sender->why);
    sender->answered += call->answered;
    sender->errors += call->errors;
    if (!sender->failed && (!all_sent || call->answered < call->sent))
        sender->failed = !fail(&sender->why, "%s answered only %ju documents: %s", sender->address,
                               (uintmax_t)call->answered,
                               call->daemon_closing ? "the daemon is stopping"
                               : call->answered     ? "the connection broke"
                                                    : "it is no --serve door, or it refused us");
    return !sender->failed;
}

static bool end_decoded_call(struct sender *sender)
{
    struct pipeline *pipeline = &sender->pipeline;
    pipeline_flush(pipeline);
    sender->call.sent = pipeline->documents - pipeline->rejections - sender->decoded;
    sender->decoded += sender->call.sent;
    bool all_sent = !pipeline->stopped;
    pipeline->stopped = false;
    return end_call(sender, all_sent);
}

/* Counting them shows if the daemon dies before its last answers. */
static void count_records(struct sender *sender, struct framer *framer, struct buffer *held,
                          bool at_end)
{
    struct bytes rest = buffer_bytes(held);
    for (bool found = true; found; sender->call.sent += found) {
        struct frame frame;
        found = framer_next(framer, rest, at_end, &frame);
        rest = bytes_after(rest, frame.taken);
    }
    buffer_drop_front(held, held->size - rest.size);
}

static bool send_raw(struct sender *sender, int fd, const char *name)
{
    struct framer framer =
        framer_start((struct layout){&sender->pipeline.read_options}, ORIGIN_SOCKET);
    struct source source = {fd};
    struct buffer held = {0};
    bool sending = end_decoded_call(sender) && start_call(sender);
    while (sending && source.state < SOURCE_ENDED) {
        /* The listener shuts the socket down when the daemon has gone. */
        struct pollfd waits[] = {{.fd = fd, .events = POLLIN}, {.fd = sender->call.line.fd}};
        if (!source_is_busy(&source) && poll(waits, COUNT_OF(waits), -1) > 0 && !waits[0].revents) {
            sending = false;
            break;
        }
        uint8_t *room = buffer_room(&held, BLOCK_BYTES);
        size_t got = source_read(&source, room, BLOCK_BYTES);
        sending = file_write(sender->call.line.fd, (struct bytes){room, got});
        held.size += got;
        count_records(sender, &framer, &held, source.state == SOURCE_ENDED);
        log_progress("sent %ju documents", (uintmax_t)sender->call.sent);
    }
    if (source.state > SOURCE_ENDED)
        sender->failed = !fail(&sender->why, "%s: %s", name, source.failure.why.text);
    buffer_free(&held);
    source_free(&source);
    framer_free(&framer);
    return end_call(sender, sending);
}

/* The start is read as the daemon would get it, unpacked. */
static bool is_read_alike(const struct read_options *read_options, const char *path, int fd)
{
    uint8_t block[4096];
    struct bytes start = {block, 0};
    struct source source = {fd};
    while (source.state < SOURCE_ENDED && sizeof block - start.size >= SOURCE_LEAST_READ)
        start.size += source_read(&source, block + start.size, sizeof block - start.size);
    source_free(&source);
    struct framer as_file = framer_start((struct layout){read_options, .path = path}, ORIGIN_FILE);
    struct framer as_socket = framer_start((struct layout){read_options}, ORIGIN_SOCKET);
    return lseek(fd, 0, SEEK_SET) == 0 && sniff(&as_file, start, true) &&
           sniff(&as_socket, start, true) && as_file.layout.format == as_socket.layout.format &&
           !as_file.layout.format->is_whole_input && !capture_file_has_magic(start);
}

static bool send_file(void *context, const struct input_file *file)
{
    struct sender *sender = context;
    const struct read_options *read_options = &sender->pipeline.read_options;
    bool by_flags = read_options->format || read_options->text_fields.count ||
                    read_options->id_field || read_options->label_field || read_options->doc_tag ||
                    read_options->encoding || read_options->delimiter || read_options->header;
    if (!by_flags && !file->path)
        return send_raw(sender, STDIN_FILENO, "standard input");
    struct stat status;
    bool regular =
        !by_flags && !file->in_maildir && stat(file->path, &status) == 0 && S_ISREG(status.st_mode);
    int fd = regular ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
    bool raw = fd >= 0 && is_read_alike(read_options, file->path, fd);
    bool go_on = raw ? send_raw(sender, fd, file->path) : start_call(sender);
    if (fd >= 0)
        close(fd);
    sender->pipeline.out_fd = sender->call.line.fd;
    return go_on && (raw || pipeline_read(&sender->pipeline, file, 1));
}

static int send_all(struct sender *sender, const struct text_list *inputs)
{
    const struct pipeline *pipeline = &sender->pipeline;
    pipeline_walk(&sender->pipeline, inputs, send_file, sender);
    if (!end_decoded_call(sender))
        log_failure(&sender->why);
    if (sender->errors)
        log_warning("the daemon rejected %ju of %ju documents", (uintmax_t)sender->errors,
                    (uintmax_t)sender->answered);
    if (!sender->failed && !pipeline->unreadable && !pipeline->rejections && !sender->errors)
        return EXIT_DONE;
    return sender->answered || pipeline->rejections ? EXIT_PARTLY_DONE : EXIT_NOT_DONE;
}

int send_main(int argc, char **argv)
{
    struct sender sender = {.call.line.fd = -1};
    const struct usage usage = {
        "gramsift send ADDR [OPTION]... [INPUT]...",
        "Streams documents to a daemon's --serve door and prints the lines that come back.\n"
        "ADDR is PORT (on loopback), HOST:PORT, [V6]:PORT or unix:PATH. For TLS add ,tls=yes or\n"
        "any of ,ca=FILE ,certificate=FILE ,key=FILE and ,name=HOST.\n"
        "An ADDR of nats://HOST[:PORT] feeds a pool instead; its keys are gramsiftd's [nats] "
        "settings.",
        "gramsift send 7701 articles.jsonl",
        {sender.pipeline.read_flags},
        .least_operands = 1,
        .most_operands = ANY_NUMBER};
    struct error error;
    pipeline_init(&sender.pipeline);
    struct text_list operands = command_line_parse(&usage, argc, argv);
    sender.address = operands.items[0];
    sender.pipeline.renderer = extract_renderer;
    sender.pipeline.engine_options.threads = 1;
    signal(SIGPIPE, SIG_IGN);
    const struct text_list inputs = {operands.items + 1, operands.count - 1};
    int status = nats_is_url(sender.address)
                     ? send_to_nats(&sender.pipeline, sender.address, &inputs)
                 : pipeline_start(&sender.pipeline, &error) ? send_all(&sender, &inputs)
                                                            : log_failure(&error);
    pipeline_free(&sender.pipeline);
    return status;
}
