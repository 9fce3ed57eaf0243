#include "run/learn/lesson.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"

/* Whoever had the lock before may have put another file in this one's place. */
static bool take_lock(struct lesson *lesson, struct error *error)
{
    for (struct stat locked, named;; close(lesson->lock)) {
        if ((lesson->lock = open(lesson->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0 ||
            fstat(lesson->lock, &locked) != 0)
            return fail(error, "cannot load %s: %m", lesson->path);
        if (!S_ISREG(locked.st_mode))
            return fail(error, "%s is no regular file, so it cannot be corrected", lesson->path);
        if (flock(lesson->lock, LOCK_EX) != 0) {
            if (errno != EINTR)
                return fail(error, "cannot lock %s: %m", lesson->path);
        } else if (stat(lesson->path, &named) == 0 && named.st_dev == locked.st_dev &&
                   named.st_ino == locked.st_ino) {
            return true;
        }
    }
}

bool lesson_open(struct lesson *lesson, const char *path, struct error *error)
{
    *lesson = (struct lesson){path};
    if (!take_lock(lesson, error) || !(lesson->model = model_load(path, error)))
        return false;
    return (term_rules_of(lesson->model, &lesson->rules, error) &&
            (lesson->corrector = corrector_new(lesson->model, error))) ||
           fail_within(error, "%s", path);
}

struct model *lesson_finish(struct lesson *lesson, struct error *error)
{
    struct container container;
    if (!corrections_changed(corrector_counts(lesson->corrector)))
        return model_hold(lesson->model);
    return corrector_finish(lesson->corrector, &container, error) ? model_open(container, error)
                                                                  : NULL;
}

bool lesson_store(const struct lesson *lesson, const struct model *corrected, struct error *error)
{
    return corrected == lesson->model ||
           file_replace(lesson->path, container_bytes(&corrected->container), error);
}

void lesson_close(struct lesson *lesson)
{
    corrector_free(lesson->corrector);
    model_free(lesson->model);
    if (lesson->lock >= 0)
        close(lesson->lock);
}
