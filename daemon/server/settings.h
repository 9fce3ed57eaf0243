/* What the daemon is told. docs/daemon.md describes it. */
#pragma once

#include "engine/engine.h"
#include "engine/event.h"
#include "tap/setup.h"

struct settings {
    struct text_list models, listen, serve, publish, interfaces, captures;
    const char *output, *control;
    struct engine_options engine;
    struct event_style events;
    struct tap_options tap;

    size_t max_document_bytes, max_unfinished_bytes, max_backlog_bytes, max_reply_bytes;
    size_t max_connections;
    double drain_timeout, finish_timeout;
};

/* Exits after --help, --version or a mistake. */
void settings_from_command_line(struct settings *settings, int argc, char **argv);
void settings_free(struct settings *settings);
