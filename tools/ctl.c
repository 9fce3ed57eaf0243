#include <jansson.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "server/address.h"
#include "tools/commands.h"

#define DEFAULT_SOCKET "/run/gramsift/control"
#define MAX_ANSWER_BYTES (64 * MIB)
#define ANSWER_SECONDS 60

static bool exchange(int fd, struct bytes command, struct buffer *answer, struct error *error)
{
    const struct timeval patience = {ANSWER_SECONDS, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (!file_write(fd, command))
        return fail(error, "cannot send the command: %m");
    while (!bytes_has(buffer_bytes(answer), '\n')) {
        ssize_t got = read(fd, buffer_room(answer, MIB), MIB);
        if (got <= 0 || answer->size > MAX_ANSWER_BYTES)
            return got < 0 ? fail(error, "the daemon gave no answer: %m")
                           : fail(error, "the daemon gave no answer");
        answer->size += (size_t)got;
    }
    return true;
}

static bool was_obeyed(const char *answer, struct error *error)
{
    json_t *parsed = json_loads(answer, 0, NULL);
    const char *reason = json_string_value(json_object_get(parsed, "error"));
    bool obeyed = json_is_true(json_object_get(parsed, "ok")) ||
                  fail(error, "%s", reason ? reason : "the answer is not from a control socket");
    json_decref(parsed);
    return obeyed;
}

int ctl_main(int argc, char **argv)
{
    const char *path = DEFAULT_SOCKET;
    const struct option_row flags[] = {
        {"socket", OPTION_TEXT, &path, "PATH", "the daemon's --control (" DEFAULT_SOCKET ")",
         .letter = 's'},
        {0},
    };
    const struct usage usage = {
        "gramsift ctl [-s SOCKET] COMMAND",
        "Sends a command to a running daemon and prints its answer, a line of JSON.\n"
        "  stats    counters, labels, workers, latency and doors\n"
        "  models   the models in use",
        "gramsift ctl -s ./ctl stats",
        {flags},
        .least_operands = 1,
        .most_operands = ANY_NUMBER};
    struct text_list words = command_line_parse(&usage, argc, argv);
    struct buffer command = {0}, answer = {0};
    for (size_t i = 0; i < words.count; i++)
        buffer_print(&command, "%s%c", words.items[i], i + 1 < words.count ? ' ' : '\n');
    if (bytes_trim(buffer_bytes(&command)).size == 0)
        command_line_refuse(&usage, "the command is empty");

    struct error error;
    char *address =
        memory_print("%s%s", bytes_start_with(bytes_of(path), "unix:") ? "" : "unix:", path);
    signal(SIGPIPE, SIG_IGN);
    int fd = address_connect(address, &error);
    bool done = fd >= 0 && exchange(fd, buffer_bytes(&command), &answer, &error);
    if (done)
        fputs(buffer_text(&answer), stdout);
    done = done && was_obeyed(buffer_text(&answer), &error);
    if (fd >= 0)
        close(fd);
    free(address);
    buffer_free(&command);
    buffer_free(&answer);
    return done ? EXIT_DONE : log_failure(&error);
}
