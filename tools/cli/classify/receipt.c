#include "tools/cli/classify/receipt.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/json_write.h"

static char *receipt_path(const char *output)
{
    const char *name = strrchr(output, '/') + 1;
    /* A long name has no room to grow. */
    if (strlen(name) > NAME_MAX - 16)
        return memory_print("%.*s.%jx.done", (int)(name - output), output,
                            (uintmax_t)XXH3_64bits(name, strlen(name)));
    return memory_print("%.*s.%s.done", (int)(name - output), output, name);
}

/* The same stamp means the same bytes. Another need not mean others, as after a copy. */
static json_t *stamp_of(const struct stat *status)
{
    return json_sprintf("%ju %jd.%ld %jd.%ld", (uintmax_t)status->st_ino,
                        (intmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                        (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static json_t *digest_text(uint64_t digest)
{
    return json_sprintf("%016jx", (uintmax_t)digest);
}

/* Takes the value over. */
static bool has_member(const json_t *object, const char *key, json_t *value)
{
    bool has = json_equal(json_object_get(object, key), value);
    json_decref(value);
    return has;
}

static bool has_input(const json_t *receipt, const char *input, struct error *why)
{
    struct stat status;
    uint64_t digest;
    if (stat(input, &status) == 0 && has_member(receipt, "bytes", json_integer(status.st_size)) &&
        (has_member(receipt, "stamp", stamp_of(&status)) ||
         (S_ISREG(status.st_mode) && input_digest_of(input, &digest) &&
          has_member(receipt, "digest", digest_text(digest)))))
        return true;
    const char *before = json_string_value(json_object_get(receipt, "input"));
    if (before && strcmp(before, input) != 0)
        return fail(why, "it was made from another input, %s, and not from %s", before, input);
    return fail(why, "its input, %s, has changed since", input);
}

/* A setting is absent while it has its default. */
static const char *first_difference(const json_t *settings, const json_t *others)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)settings, key, value) {
        if (!json_equal(value, json_object_get(others, key)))
            return key;
    }
    return NULL;
}

static const char *shown_setting(const json_t *settings, const char *key)
{
    const char *value = json_string_value(json_object_get(settings, key));
    return value ? value : "none";
}

static bool has_settings(const json_t *receipt, const json_t *settings, struct error *why)
{
    const json_t *before = json_object_get(receipt, "settings");
    const char *key = first_difference(settings, before);
    key = key ? key : first_difference(before, settings);
    return !key || fail(why, "it was made with another %s%s: %.150s, and not %.150s",
                        strchr(key, ' ') ? "" : "--", key, shown_setting(before, key),
                        shown_setting(settings, key));
}

enum output_state receipt_check(const char *output, const char *input, const json_t *settings,
                                uint64_t *rejected, struct error *why)
{
    struct stat status;
    if (access(output, F_OK) != 0)
        return OUTPUT_MISSING;
    char *path = receipt_path(output);
    bool is_recorded = stat(path, &status) == 0 && status.st_size > 0;
    json_t *receipt = json_load_file(path, 0, NULL);
    bool is_done = (receipt || fail(why, "its receipt, %s, cannot be read", path)) &&
                   has_input(receipt, input, why) && has_settings(receipt, settings, why);
    *rejected = (uint64_t)json_integer_value(json_object_get(receipt, "rejected"));
    json_decref(receipt);
    free(path);
    return !is_recorded ? OUTPUT_UNRECORDED : is_done ? OUTPUT_DONE : OUTPUT_STALE;
}

static bool write_receipt(int fd, const struct input *input, const json_t *settings)
{
    json_t *receipt = memory_check(json_pack(
        "{s:o,s:I,s:o,s:o,s:I,s:I,s:O}", "input", json_from_text(bytes_of(input->file->path)),
        "bytes", (json_int_t)input->status.st_size, "stamp", stamp_of(&input->status), "digest",
        digest_text(input->digest), "documents", (json_int_t)input->delivered, "rejected",
        (json_int_t)input->rejected, "settings", settings));
    char *text = memory_check(json_dumps(receipt, 0));
    bool written = ftruncate(fd, 0) == 0 && dprintf(fd, "%s\n", text) > 0 && fsync(fd) == 0;
    free(text);
    json_decref(receipt);
    return written;
}

/* The old output goes first and the new one comes last, so no crash leaves one with the other's
 * receipt. */
bool receipt_publish(struct draft *draft, const char *output, const struct input *input,
                     const json_t *settings, bool replaces, struct error *error)
{
    char *path = receipt_path(output);
    uint64_t unused;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0)
        flock(fd, LOCK_EX);
    bool good =
        replaces ||
        receipt_check(output, input->file->path, settings, &unused, error) != OUTPUT_STALE ||
        fail_within(error, "another run has just written %s (--force replaces it)", output);
    if (good && fd >= 0 && !draft->direct)
        unlink(draft->path);
    good = good &&
           ((fd >= 0 && write_receipt(fd, input, settings)) ||
            fail(error, "cannot write %s: %m", path)) &&
           draft_publish(draft, error);
    if (fd >= 0)
        close(fd);
    free(path);
    return good;
}

void receipt_remove_output(const char *output)
{
    char *path = receipt_path(output);
    unlink(output);
    unlink(path);
    free(path);
}
