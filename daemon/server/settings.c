#include "server/settings.h"

#include "base/command_line.h"
#include "base/version.h"

#define DAY 86400
#define SETTING_ROWS 32

static const struct settings defaults = {
    .engine = ENGINE_DEFAULTS,
    .tap = TAP_DEFAULTS,
    .max_document_bytes = DEFAULT_MAX_DOCUMENT_BYTES,
    .max_unfinished_bytes = GIB,
    .max_backlog_bytes = 64 * MIB,
    .max_reply_bytes = 64 * MIB,
    .max_connections = 10000,
    .drain_timeout = 10,
    .finish_timeout = 30,
};

static void list_settings(struct settings *s, struct option_row *rows)
{
    const struct option_row table[SETTING_ROWS] = {
        {"limits.max_document_bytes", OPTION_SIZE, &s->max_document_bytes, "SIZE",
         "a larger document gets an error (64M)", 1, GIB},
        {"limits.max_unfinished_bytes", OPTION_SIZE, &s->max_unfinished_bytes, "SIZE",
         "for all documents still arriving (1G)", 64 * KIB, 1024 * GIB},
        {"limits.max_backlog_bytes", OPTION_SIZE, &s->max_backlog_bytes, "SIZE",
         "for events that subscribers have yet to read (64M)", 4 * KIB, 1024 * GIB},
        {"limits.max_reply_bytes", OPTION_SIZE, &s->max_reply_bytes, "SIZE",
         "for lines that serve clients have yet to read (64M)", 4 * KIB, 1024 * GIB},
        {"limits.max_connections", OPTION_COUNT, &s->max_connections, "N",
         "clients and subscribers at once (10000)", 1, 1e7},
        {"daemon.drain_timeout", OPTION_NUMBER, &s->drain_timeout, "SECONDS",
         "how long clients are read after SIGTERM (10)", 0, DAY},
        {"daemon.finish_timeout", OPTION_NUMBER, &s->finish_timeout, "SECONDS",
         "for the oldest document, once the rest must wait (30)", 0.1, DAY},
        {"engine.batch_bytes", OPTION_SIZE, &s->engine.batch_bytes, "SIZE",
         "of a batch (256K, or what suits the devices)", LEAST_BATCH_BYTES, MOST_BATCH_BYTES},
        {"engine.device_workers", OPTION_COUNT, &s->engine.device_workers, "N",
         "threads that feed each OpenCL device (1)", 1, 16},
        {"engine.device_timeout", OPTION_NUMBER, &s->engine.device_timeout, "SECONDS",
         "a device that keeps a batch longer is retired (60)", 0.1, DAY},
        {"tap.threads", OPTION_COUNT, &s->tap.threads, "N", "that share each interface by flow (1)",
         1, 256},
        {"tap.buffer_bytes", OPTION_SIZE, &s->tap.buffer_bytes, "SIZE",
         "in the kernel, for each thread (64M)", MIB, GIB},
        {"tap.promiscuous", OPTION_SWITCH, &s->tap.promiscuous, NULL,
         "capture frames for other hosts too (yes)"},
        {"tap.separate_networks", OPTION_SWITCH, &s->tap.separate_networks, NULL,
         "VLANs and tunnels may use the same addresses (no)"},
        {"tap.max_flows", OPTION_COUNT, &s->tap.max_flows, "N",
         "connections followed at once (1000000)", 1, 1e9},
        {"tap.max_memory", OPTION_SIZE, &s->tap.max_memory, "SIZE",
         "for flows and their unfinished documents (1G)", MIB, 1024 * GIB},
        {"tap.max_window_bytes", OPTION_SIZE, &s->tap.max_window_bytes, "SIZE",
         "that one direction may hold behind a gap (8M)", 4 * KIB, GIB},
        {"tap.max_queue_bytes", OPTION_SIZE, &s->tap.max_queue_bytes, "SIZE",
         "for documents that await a worker (256M)", 64 * KIB, 1024 * GIB},
        {"tap.flow_timeout", OPTION_NUMBER, &s->tap.flow_timeout, "SECONDS",
         "an idle connection is forgotten (300)", 0.1, DAY},
        {"tap.gap_timeout", OPTION_NUMBER, &s->tap.gap_timeout, "SECONDS",
         "missing bytes are given up (10)", 0, DAY},
    };
    memcpy(rows, table, sizeof table);
}

void settings_from_command_line(struct settings *s, int argc, char **argv)
{
    struct text_list assignments = {0};
    bool version = false;
    const struct option_row flags[] = {
        {"model", OPTION_LIST, &s->models, MODEL_SPEC, MODEL_SPEC_HELP, .letter = 'm'},
        {"listen", OPTION_LIST, &s->listen, "ADDR", "take documents, and never answer"},
        {"serve", OPTION_LIST, &s->serve, "ADDR", "take documents, and answer each with its line"},
        {"interface", OPTION_LIST, &s->interfaces, "NAME",
         "take mail and web text from its packets", .letter = 'i'},
        {"pcap", OPTION_LIST, &s->captures, "FILE|-", "the same from a capture file"},
        {"filter", OPTION_TEXT, &s->tap.filter, "BPF", "which packets are read, as in tcpdump"},
        {"publish", OPTION_LIST, &s->publish, "ADDR", "send events to subscribers"},
        {"output", OPTION_TEXT, &s->output, "FILE|-", "append events to a file, losslessly"},
        {"control", OPTION_TEXT, &s->control, "PATH", "a Unix socket for gramsift ctl"},
        {"set", OPTION_LIST, &assignments, "SECTION.KEY=VALUE", "change a setting"},
        {"version", OPTION_SWITCH, &version, NULL, "show the version"},
        {0},
    };
    struct option_row engine[ENGINE_ROWS], events[EVENT_STYLE_ROWS], settings[SETTING_ROWS];
    const struct usage usage = {
        "gramsiftd [-m MODEL]... [--listen ADDR]... [--serve ADDR]... [--publish ADDR]... "
        "[OPTION]...",
        "Classifies the documents that clients stream to it, or that pass on a network.\n"
        "It stays in the foreground.\n"
        "ADDR is PORT (on loopback), HOST:PORT, [V6]:PORT or unix:PATH, then any ,key=value:\n"
        "allow=NETWORK (needed beyond loopback); for documents format, text_field, id_field,\n"
        "doc_tag, delimiter, header and encoding; for subscribers text=yes.",
        "gramsiftd -m news.model --listen 7700 --serve 7701 --publish 7702 --control ./ctl",
        {flags, engine, events},
        settings};
    struct error error;
    *s = defaults;
    s->engine.spare_cores = 1; /* for the event loop */
    engine_options_rows(&s->engine, engine);
    event_style_options(&s->events, events);
    list_settings(s, settings);
    command_line_parse(&usage, argc, argv);
    if (version) {
        puts("gramsiftd " GRAMSIFT_VERSION);
        exit(EXIT_DONE);
    }
    for (size_t i = 0; i < assignments.count; i++)
        if (!option_assign(settings, assignments.items[i], &error))
            command_line_refuse(&usage, "--set: %s", error.text);
    text_list_free(&assignments);
    if (s->listen.count + s->serve.count + s->publish.count + s->interfaces.count +
                s->captures.count ==
            0 &&
        !s->control)
        command_line_refuse(
            &usage, "there is nothing to do: give --listen, --serve, --interface or --pcap");
}

void settings_free(struct settings *settings)
{
    text_list_free(&settings->models);
    text_list_free(&settings->listen);
    text_list_free(&settings->serve);
    text_list_free(&settings->publish);
    text_list_free(&settings->interfaces);
    text_list_free(&settings->captures);
}
