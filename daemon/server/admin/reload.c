#include "server/admin/reload.h"

#include <sys/eventfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "core/base/log.h"
#include "run/process/thread.h"
#include "server/admin/control.h"
#include "server/admin/stats.h"
#include "server/check.h"
#include "server/doors/door.h"
#include "server/sinks/label_counts.h"
#include "server/sinks/output.h"
#include "server/sinks/subscriber.h"

#define PATIENCE (2 * SECOND) /* at the end, with a reload that is still reading */

/* The thread's own until it has been joined. */
struct attempt {
    struct settings settings;
    struct mistakes mistakes;
    struct model_set *models;
    SSL_CTX **contexts; /* one for each door */
};

struct reload {
    struct server *server;
    int done_fd;
    struct event *done;
    pthread_t thread;
    uint64_t number; /* of the latest that was begun */
    bool is_running, is_wanted_again;
    struct attempt attempt;
};

static void *load(void *self)
{
    struct reload *reload = self;
    struct attempt *attempt = &reload->attempt;
    const struct server *server = reload->server;
    struct error error;
    settings_load(&attempt->settings, server->settings->invocation, &attempt->mistakes);
    if (attempt->settings.models.count == 0 && server->settings->models.count > 0 &&
        !fail(&error, "%s names no model any more", server->settings->invocation->path))
        mistakes_add(&attempt->mistakes, &attempt->settings, 0, &error);
    if (attempt->mistakes.count == 0)
        attempt->models = check_and_load_models(&attempt->settings, &attempt->mistakes);
    for (size_t i = 0; i < server->door_count; i++) {
        const struct tls_files *files = &server->doors[i].tls_files;
        if (files->certificate && !(attempt->contexts[i] = tls_context_new(files, true, &error)))
            mistakes_add(&attempt->mistakes, &attempt->settings, 0, &error);
    }
    eventfd_write(reload->done_fd, 1);
    return NULL;
}

static void begin(struct reload *reload)
{
    if (reload->server->phase == SERVER_RUNNING)
        sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%ju",
                   (uintmax_t)(clock_now() / MICROSECOND));
    reload->attempt =
        (struct attempt){.contexts = memory_new(reload->server->door_count, sizeof(SSL_CTX *))};
    reload->number++;
    reload->is_running = true;
    reload->is_wanted_again = false;
    reload->thread = thread_start("reload", load, reload);
}

static void clear_attempt(struct reload *reload)
{
    struct attempt *attempt = &reload->attempt;
    for (size_t i = 0; i < reload->server->door_count; i++)
        SSL_CTX_free(attempt->contexts[i]);
    free(attempt->contexts);
    model_set_release(attempt->models);
    settings_free(&attempt->settings);
    reload->is_running = false;
}

/* The settings that have changed, but that only a restart applies. */
static json_t *list_unapplied(struct settings present, struct settings wanted)
{
    struct option_row old_rows[SETTING_ROWS], new_rows[SETTING_ROWS];
    json_t *names = json_array();
    settings_rows(&present, old_rows);
    settings_rows(&wanted, new_rows);
    for (size_t i = 0; old_rows[i].name; i++) {
        const struct option_row *row = &old_rows[i];
        struct buffer before = {0}, after = {0};
        option_show(row, &before);
        option_show(&new_rows[i], &after);
        if (row->target != &present.models &&
            !bytes_equal(buffer_bytes(&before), buffer_bytes(&after))) {
            log_warning("%s.%s has changed, but that needs a restart", row->section, row->name);
            json_array_append_new(names, json_sprintf("%s.%s", row->section, row->name));
        }
        buffer_free(&before);
        buffer_free(&after);
    }
    return names;
}

/* The attempt is left holding what was replaced. */
static json_t *put_in_use(struct server *server, struct attempt *attempt)
{
    struct model_set *models = attempt->models;
    intake_use_models(&server->intake, models);
    label_counts_prune(server->label_counts, models);
    attempt->models = server->models;
    server->models = models;
    for (size_t i = 0; i < server->door_count; i++) {
        SSL_CTX *old = server->doors[i].tls;
        server->doors[i].tls = attempt->contexts[i];
        attempt->contexts[i] = old;
    }
    subscribers_check_filters(server->subscribers, attempt->models);
    server->intake.counters.reloads_succeeded++;
    log_info("reloaded, with the model %s (%s)%s", models->classifiers[0].name,
             model_checksum(models->classifiers[0].model).text,
             models->count > 1 ? " among others" : "");
    json_t *answer = stats_models(server);
    json_object_set_new(answer, "needs_restart",
                        list_unapplied(*server->settings, attempt->settings));
    return answer;
}

static json_t *refuse(struct server *server, struct mistakes *mistakes)
{
    server->intake.counters.reloads_failed++;
    log_error("the reload failed, so the old models stay in use");
    if (mistakes->count > 1)
        error_add_context(&mistakes->first, "%zu mistakes; the first", mistakes->count);
    return stats_refusal(&mistakes->first);
}

static void finish(struct reload *reload)
{
    struct server *server = reload->server;
    struct attempt *attempt = &reload->attempt;
    struct error error;
    eventfd_t signals;
    eventfd_read(reload->done_fd, &signals);
    pthread_join(reload->thread, NULL);
    if (attempt->models && !output_suits(server->output, attempt->models, &error))
        mistakes_add(&attempt->mistakes, &attempt->settings, 0, &error);
    json_t *answer = attempt->mistakes.count || !attempt->models
                         ? refuse(server, &attempt->mistakes)
                         : put_in_use(server, attempt);
    control_tell_reloaded(server->control, reload->number, answer);
    json_decref(answer);
    clear_attempt(reload);
    if (server->phase == SERVER_RUNNING)
        sd_notify(false, "READY=1");
    if (reload->is_wanted_again)
        begin(reload);
}

EVENT_CALLBACK(on_done, finish)

uint64_t reload_request(struct reload *reload)
{
    if (reload->is_running)
        reload->is_wanted_again = true;
    else
        begin(reload);
    return reload->number + reload->is_wanted_again;
}

struct reload *reload_new(struct server *server, struct error *error)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) {
        error_set(error, "cannot make an eventfd: %m");
        return NULL;
    }
    struct reload *reload = memory_new(1, sizeof *reload);
    *reload = (struct reload){server, fd,
                              server_event(server, fd, EV_READ | EV_PERSIST, on_done, reload)};
    event_add(reload->done, NULL);
    return reload;
}

bool reload_free(struct reload *reload)
{
    if (!reload)
        return true;
    if (reload->is_running) {
        struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + PATIENCE);
        if (pthread_timedjoin_np(reload->thread, NULL, &deadline) != 0)
            return false;
        clear_attempt(reload);
    }
    event_free(reload->done);
    close(reload->done_fd);
    free(reload);
    return true;
}
