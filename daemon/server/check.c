#include "server/check.h"

#include <libgen.h>
#include <net/if.h>
#include <unistd.h>

#include "core/base/log.h"
#include "run/input/libpcap.h"
#include "server/config/models.h"
#include "server/doors/door.h"
#include "server/nats/pool.h"
#include "server/sinks/output.h"

bool check_has_work(const struct settings *settings, size_t doors, struct error *error)
{
    return doors + settings->interfaces.count + settings->captures.count > 0 ||
           settings->nats.url ||
           fail(error, "there is nothing to do: give it a door, such as --listen or --serve, or an "
                       "--interface; --help says more");
}

static bool shares_endpoint(const struct address *a, const struct address *b)
{
    for (size_t i = 0; i < a->count * b->count; i++)
        if (endpoint_is_shared(&a->endpoints[i / b->count], &b->endpoints[i % b->count]))
            return true;
    return false;
}

/* The daemon makes a socket's own folder, but none above that. */
static bool has_folder(const struct door *door, struct error *error)
{
    struct endpoint copy = door->address.endpoints[0];
    return copy.any.sa_family != AF_UNIX ||
           access(dirname(dirname(copy.local.sun_path)), F_OK) == 0 ||
           fail(error, "%s has no folder: %m", door->name.text);
}

static bool clashes(const struct door *door, const struct door *earlier, struct error *error)
{
    for (; earlier < door; earlier++) {
        if (earlier->name.text[0] && shares_endpoint(&door->address, &earlier->address)) {
            error_set(error, "%s is taken by the %s door", door->name.text,
                      door_kind_name(earlier->kind));
            return true;
        }
    }
    return false;
}

static void check_doors(const struct settings *settings, struct mistakes *mistakes)
{
    struct door *doors = memory_new(door_count(settings), sizeof *doors), *door = doors;
    struct error error;
    for (enum door_kind kind = 0; kind < DOOR_KINDS; kind++) {
        struct text_list specs = door_specs(settings, kind);
        for (size_t i = 0; i < specs.count; i++, door++)
            if (!door_parse(door, settings, kind, specs.items[i], &error) ||
                !has_folder(door, &error) || clashes(door, doors, &error))
                mistakes_blame(mistakes, settings, specs.items[i], &error);
    }
    while (door > doors)
        door_free(--door);
    free(doors);
}

static void check_taps(const struct settings *settings, struct mistakes *mistakes)
{
    struct error error;
    if (!libpcap_check_filter(settings->tap.filter, &error))
        mistakes_blame(mistakes, settings, settings->tap.filter, &error);
    for (size_t i = 0; i < settings->interfaces.count; i++) {
        const char *name = settings->interfaces.items[i];
        if (strcmp(name, "any") != 0 && !if_nametoindex(name) &&
            !fail(&error, "there is no interface \"%s\"; `ip link` lists them", name))
            mistakes_blame(mistakes, settings, name, &error);
    }
    for (size_t i = 0; i < settings->captures.count; i++) {
        const char *path = settings->captures.items[i];
        if (strcmp(path, "-") != 0 && access(path, R_OK) != 0 &&
            !fail(&error, "cannot read %s: %m", path))
            mistakes_blame(mistakes, settings, path, &error);
    }
}

void check_all(const struct settings *settings, struct mistakes *mistakes)
{
    struct engine_choice choice;
    struct error error;
    struct model_set *models = settings_load_models(settings, SIZE_MAX, 1, mistakes);
    check_doors(settings, mistakes);
    if (models && !models_may_fire(models) &&
        settings->milter.count + settings->spamd.count + settings->icap.count > 0)
        log_warning(CANNOT_FIRE_WARNING);
    for (size_t i = 0; i < settings->outputs.count; i++)
        if (!output_check(settings->outputs.items[i], models, &error))
            mistakes_blame(mistakes, settings, settings->outputs.items[i], &error);
    if (settings->nats.url && !pool_check(&settings->nats, &error))
        mistakes_blame(mistakes, settings, settings->nats.url, &error);
    if (!engine_choose(&choice, settings->engine.engines, &error))
        mistakes_blame(mistakes, settings, settings->engine.engines, &error);
    check_taps(settings, mistakes);
    if (settings->invocation->path && !check_has_work(settings, door_count(settings), &error))
        log_warning("there is no door and no tap, so it starts only if systemd passes it sockets");
    model_set_release(models);
}
