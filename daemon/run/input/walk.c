#include "run/input/walk.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/memory.h"

/* A directory on the way down. */
struct level {
    const struct level *above;
    const char *path;
    struct stat status;
    size_t root_size;
    const char *label, *folder;
    bool is_maildir, in_maildir;
};

/* A file may have '=' in its name, so what exists is a path. */
static const char *path_of(const struct walk *walk, const char *operand)
{
    const char *equals = strchr(operand, '=');
    bool labelled = walk->with_labels && equals && equals > operand && access(operand, F_OK) != 0;
    return labelled ? equals + 1 : operand;
}

bool walk_check(const struct walk *walk, const struct text_list *operands, struct error *error)
{
    for (size_t i = 0; i < operands->count; i++) {
        const char *path = path_of(walk, operands->items[i]);
        if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
            return fail(error, "cannot read %s: %m", path);
    }
    return true;
}

static bool complain(const struct walk *walk, const char *path)
{
    struct error error;
    error_set(&error, "cannot read %s: %m", path);
    walk->complain(walk->context, &error);
    return true;
}

static bool has_directory(const char *path, const char *name)
{
    struct stat status;
    char *inner = memory_print("%s/%s", path, name);
    bool has = stat(inner, &status) == 0 && S_ISDIR(status.st_mode);
    free(inner);
    return has;
}

static bool is_maildir(const char *path)
{
    return has_directory(path, "cur") && has_directory(path, "new");
}

static bool holds_messages(const char *name)
{
    return strcmp(name, "cur") == 0 || strcmp(name, "new") == 0;
}

/* A Maildir's other folders are hidden ones. They are not what a label for the Maildir itself
 * means. */
static bool is_wanted(const struct level *level, const char *name)
{
    if (!level->is_maildir)
        return name[0] != '.';
    if (holds_messages(name) || level->label || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return holds_messages(name);
    char *path = memory_print("%s/%s", level->path, name);
    bool wanted = is_maildir(path);
    free(path);
    return wanted;
}

static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* A symbolic link may lead back up. */
static bool is_ancestor(const struct level *level, const struct stat *status)
{
    for (; level; level = level->above)
        if (level->status.st_dev == status->st_dev && level->status.st_ino == status->st_ino)
            return true;
    return false;
}

static bool walk_directory(const struct walk *walk, const struct level *level);

static bool walk_entry(const struct walk *walk, const struct level *level, const char *name)
{
    bool has_slash = level->path[strlen(level->path) - 1] == '/', go_on = true;
    char *path = memory_print("%s%s%s", level->path, has_slash ? "" : "/", name);
    struct level entry = *level;
    entry.above = level;
    entry.path = path;
    if (!level->above)
        entry.root_size = strlen(path) - strlen(name);
    if (stat(path, &entry.status) != 0) {
        complain(walk, path);
    } else if (S_ISREG(entry.status.st_mode)) {
        struct input_file file = {path, path + entry.root_size, entry.label, entry.folder,
                                  entry.in_maildir};
        go_on = walk->visit(walk->context, &file);
    } else if (S_ISDIR(entry.status.st_mode) && !is_ancestor(level, &entry.status)) {
        entry.in_maildir = level->is_maildir && holds_messages(name);
        entry.is_maildir = is_maildir(path);
        if (!level->above)
            entry.folder = entry.in_maildir ? "INBOX" : name + (name[0] == '.');
        go_on = walk_directory(walk, &entry);
    }
    free(path);
    return go_on;
}

static bool walk_directory(const struct walk *walk, const struct level *level)
{
    struct dirent **entries;
    int count = scandir(level->path, &entries, NULL, by_bytes);
    if (count < 0)
        return complain(walk, level->path);
    bool go_on = true;
    for (int i = 0; i < count; i++) {
        go_on = go_on && (!is_wanted(level, entries[i]->d_name) ||
                          walk_entry(walk, level, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return go_on;
}

static bool walk_operand(const struct walk *walk, const char *operand)
{
    const char *path = path_of(walk, operand), *slash = strrchr(path, '/');
    char *label = path == operand ? NULL : memory_print("%.*s", (int)(path - operand - 1), operand);
    struct level root = {.path = path, .label = label, .is_maildir = is_maildir(path)};
    struct input_file file = {strcmp(path, "-") == 0 ? NULL : path, slash ? slash + 1 : path,
                              label};
    bool directory = file.path && stat(path, &root.status) == 0 && S_ISDIR(root.status.st_mode);
    bool go_on = directory ? walk_directory(walk, &root) : walk->visit(walk->context, &file);
    free(label);
    return go_on;
}

void walk_operands(const struct walk *walk, const struct text_list *operands)
{
    if (operands->count == 0)
        walk_operand(walk, "-");
    for (size_t i = 0; i < operands->count && walk_operand(walk, operands->items[i]);)
        i++;
}
