/* What the daemon is told: by its defaults, then its file, then its command line. */
#pragma once

#include "core/policy/policy.h"
#include "run/engine/engine.h"
#include "run/engine/event.h"
#include "run/tap/setup.h"
#include "server/nats/options.h"

#define SETTING_ROWS 112
#define MAX_LOOPS 256

/* The command line, which is kept because a reload reads the file again beneath it. */
struct invocation {
    const char *path; /* of the file, or NULL */
    bool only_checks;
    struct text_list flags[SETTING_ROWS], assignments;
    bool switches[SETTING_ROWS];
};

struct settings {
    struct text_list models, listen, serve, publish, http, milter, spamd, icap;
    struct text_list interfaces, captures, outputs;
    const char *control;
    struct engine_options engine;
    size_t loops; /* 0 to follow the workers */
    struct event_style events;
    struct extract_options extract;
    struct policy policy;
    struct tap_options tap;
    struct nats_options nats;

    size_t max_document_bytes, max_unfinished_bytes, max_backlog_bytes, max_reply_bytes;
    size_t max_request_bytes, max_connections, max_http_connections;
    double drain_timeout, finish_timeout, stall_timeout, stuck_timeout;

    const struct invocation *invocation;
    struct buffer file_values; /* struct file_value */
};

struct file_value {
    char *text;
    size_t line;
};

/* Each is logged as it is found, so that one run shows them all. */
struct mistakes {
    size_t count;
    struct error first;
};

/* Without a `line`, the mistake is on the command line. */
void mistakes_add(struct mistakes *mistakes, const struct settings *settings, size_t line,
                  const struct error *error);

/* The same, at the line that gave this very text. */
void mistakes_blame(struct mistakes *mistakes, const struct settings *settings, const char *text,
                    const struct error *error);

/* Exits after --help, --version or a flag that it does not know. */
void invocation_parse(struct invocation *invocation, int argc, char **argv);
void invocation_free(struct invocation *invocation);

/* Free the settings whether or not there are mistakes. */
void settings_load(struct settings *settings, const struct invocation *invocation,
                   struct mistakes *mistakes);
void settings_free(struct settings *settings);

/* Fills SETTING_ROWS rows. */
void settings_rows(struct settings *settings, struct option_row *rows);

/* The line of the file that gave this very text; 0 if none did. */
size_t settings_line_of(const struct settings *settings, const char *text);
