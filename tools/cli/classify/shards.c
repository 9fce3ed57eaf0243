/* An output exists only once it is complete, so an interrupted run can be run again. */
#include <unistd.h>

#include "core/base/log.h"
#include "tools/cli/classify/outputs.h"
#include "tools/cli/classify/receipt.h"
#include "tools/cli/classify/record_file.h"

#define MOST_LOGGED 20

struct shard {
    const struct input_file *input;
    char *output;
    uint64_t earlier;        /* a hash of the earlier inputs' names */
    bool is_done;            /* but is read again, for the sake of later ones */
    struct shard_file *file; /* while it is written */
};

struct shard_file {
    struct draft draft;
    struct record_file records;
};

struct sharding {
    const struct output_plan *plan;
    char *real_folder; /* with a final slash */
    bool is_sequence;  /* each output depends on the earlier inputs too */
    bool has_standard_input;
    struct file_list found;

    /* One for each that was found, and then one for each that is due. */
    struct shard *shards;
    struct input_file *due;
    size_t due_count, skipped, unrecorded, with_rejections;
};

static char *name_output(const struct output_plan *plan, const char *relative)
{
    struct bytes name = bytes_of(relative);
    size_t packed = bytes_end_caseless(name, ".gz") ? 3 : bytes_end_caseless(name, ".zst") ? 4 : 0;
    struct bytes stem = bytes_first(name, name.size - packed);
    bool misnamed = plan->results == RESULTS_EVENTS && !bytes_end_caseless(stem, ".jsonl");
    return memory_print(
        "%s/%.*s%s%s", plan->folder, (int)stem.size, relative, misnamed ? ".jsonl" : "",
        plan->compress ? packing_suffix(plan->compression.packing) : relative + stem.size);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* The output folder may lie within a folder of inputs, and what it holds is no input. */
static bool add_input(void *context, const struct input_file *file)
{
    struct sharding *sharding = context;
    if (!file->path)
        return !(sharding->has_standard_input = true);
    char *output = name_output(sharding->plan, file->relative), *real = realpath(file->path, NULL);
    if (!real || !bytes_start_with(bytes_of(real), sharding->real_folder) ||
        is_same_file(file->path, output) || !strchr(file->relative, '/'))
        file_list_add(&sharding->found, file);
    free(real);
    free(output);
    return true;
}

static int by_output(const void *a, const void *b)
{
    return strcmp(((const struct shard *)a)->output, ((const struct shard *)b)->output);
}

/* It sorts the shards. */
static bool check_outputs(struct shard *shards, size_t count, struct error *error)
{
    qsort(shards, count, sizeof *shards, by_output);
    for (size_t i = 0; i < count; i++) {
        if (is_same_file(shards[i].input->path, shards[i].output))
            return fail(error, "%s would be its own output; choose another --output-dir",
                        shards[i].input->path);
        if (i > 0 && by_output(&shards[i - 1], &shards[i]) == 0)
            return fail(error,
                        "%s and %s would both be written to %s; name the folder that holds both",
                        shards[i - 1].input->path, shards[i].input->path, shards[i].output);
    }
    return true;
}

static int as_found(const void *left, const void *right)
{
    const struct shard *a = left, *b = right;
    return (a->input > b->input) - (a->input < b->input);
}

static bool find_shards(struct sharding *sharding, struct pipeline *pipeline,
                        const struct text_list *inputs, struct error *error)
{
    char *inside = memory_print("%s/", sharding->plan->folder);
    make_parent_directories(inside);
    char *real = realpath(inside, NULL);
    free(inside);
    if (!real)
        return fail(error, "cannot make the folder %s: %m", sharding->plan->folder);
    sharding->real_folder = memory_print("%s/", real);
    free(real);
    pipeline_walk(pipeline, inputs, add_input, sharding);
    size_t count = sharding->found.count;
    struct shard *shards = sharding->shards = memory_new(count, sizeof *shards);
    for (uint64_t i = 0, earlier = 0; i < count; i++) {
        const struct input_file *file = &sharding->found.files[i];
        shards[i] = (struct shard){file, name_output(sharding->plan, file->relative), earlier};
        earlier = XXH3_64bits_withSeed(file->relative, strlen(file->relative), earlier);
    }
    if (sharding->has_standard_input)
        return fail(
            error,
            "--output-dir names its files after the inputs, so it cannot read standard input");
    if (!check_outputs(shards, count, error))
        return false;
    qsort(shards, count, sizeof *shards, as_found);
    return true;
}

/* A new reference. */
static json_t *settings_of(const struct sharding *sharding, const struct shard *shard)
{
    json_t *settings = memory_check(json_deep_copy(sharding->plan->settings));
    if (sharding->is_sequence)
        json_object_set_new(settings, "list of earlier inputs",
                            json_sprintf("%016jx", (uintmax_t)shard->earlier));
    return settings;
}

/* Moves those that must be read to the front. In a sequence that is all of them, and all are
 * written from the first that is not done. */
static bool choose_shards(struct sharding *sharding, struct error *error)
{
    const struct output_plan *plan = sharding->plan;
    sharding->due = memory_new(sharding->found.count, sizeof *sharding->due);
    for (size_t i = 0; i < sharding->found.count; i++) {
        struct shard shard = sharding->shards[i];
        uint64_t rejected = 0;
        struct error why;
        json_t *settings = settings_of(sharding, &shard);
        const enum output_state state =
            receipt_check(shard.output, shard.input->path, settings, &rejected, &why);
        json_decref(settings);
        if (state == OUTPUT_STALE && !plan->force)
            return fail(error,
                        "%.150s exists, but %.280s. Add --force to replace it, or choose another "
                        "--output-dir",
                        shard.output, why.text);
        if (state == OUTPUT_DONE && rejected && sharding->with_rejections++ < MOST_LOGGED)
            log_warning("%s is done, but %ju of its documents %s rejected", shard.input->path,
                        (uintmax_t)rejected, rejected == 1 ? "was" : "were");
        sharding->unrecorded += state == OUTPUT_UNRECORDED && !plan->force;
        shard.is_done =
            (state == OUTPUT_DONE && (!sharding->is_sequence || sharding->skipped == i)) ||
            (state == OUTPUT_UNRECORDED && !plan->force);
        sharding->skipped += shard.is_done;
        if (shard.is_done && !sharding->is_sequence)
            continue;
        sharding->shards[i] = sharding->shards[sharding->due_count];
        sharding->shards[sharding->due_count] = shard;
        sharding->due[sharding->due_count++] = *shard.input;
    }
    return true;
}

static struct shard *shard_of(const struct sharding *sharding, const struct input *input)
{
    return &sharding->shards[input->file - sharding->due];
}

/* Only once the input has been read from is its compression known. */
static bool open_output(const struct sharding *sharding, const struct input *input,
                        struct error *error)
{
    const struct output_plan *plan = sharding->plan;
    struct shard *shard = shard_of(sharding, input);
    if (shard->file)
        return true;
    shard->file = memory_new(1, sizeof *shard->file);
    make_parent_directories(shard->output);
    if (!draft_open(&shard->file->draft, shard->output, error))
        return false;
    struct compression compression =
        plan->compress ? plan->compression : (struct compression){input->traits.packing};
    shard->file->records =
        (struct record_file){writer_start(shard->file->draft.fd, shard->output, compression),
                             plan->keeps_encoding, plan->results == RESULTS_ANNOTATED};
    return true;
}

static void close_output(struct shard *shard)
{
    if (!shard->file)
        return;
    record_file_free(&shard->file->records);
    draft_close(&shard->file->draft);
    free(shard->file);
    shard->file = NULL;
}

static bool consume(void *context, struct input *input, struct bytes rendered, struct error *error)
{
    const struct sharding *sharding = context;
    if (rendered.size == 0 || shard_of(sharding, input)->is_done)
        return true;
    if (!open_output(sharding, input, error))
        return false;
    struct record_file *records = &shard_of(sharding, input)->file->records;
    return sharding->plan->results == RESULTS_EVENTS
               ? writer_add(&records->writer, rendered, error)
               : record_file_add(records, input, rendered, error);
}

static bool deserves_output(const struct sharding *sharding, const struct input *input)
{
    if (!input->is_whole)
        log_warning("%s could not be read to its end, so it has no output", input->file->path);
    else if (input->delivered && input->delivered == input->rejected)
        log_warning("all of %s was rejected, so it has no output", input->file->path);
    else
        return sharding->plan->results == RESULTS_EVENTS || !input->traits.format->is_whole_input ||
               shard_of(sharding, input)->file;
    return false;
}

static bool end_input(void *context, struct input *input, struct error *error)
{
    const struct sharding *sharding = context;
    const struct output_plan *plan = sharding->plan;
    struct shard *shard = shard_of(sharding, input);
    if (shard->is_done)
        return true;
    json_t *settings = settings_of(sharding, shard);
    bool good = true;
    if (deserves_output(sharding, input))
        good = open_output(sharding, input, error) &&
               (plan->results == RESULTS_EVENTS ||
                record_file_end_input(&shard->file->records, input, error)) &&
               record_file_end(&shard->file->records, error) &&
               receipt_publish(&shard->file->draft, shard->output, input, settings, plan->force,
                               error);
    else if (plan->force)
        receipt_remove_output(shard->output);
    close_output(shard);
    json_decref(settings);
    return good;
}

static int write_due(struct sharding *sharding, struct pipeline *pipeline)
{
    size_t count = sharding->found.count, skipped = sharding->skipped;
    if (skipped)
        log_info("skipped %zu of %zu inputs, whose outputs exist already", skipped, count);
    if (sharding->unrecorded)
        log_warning("%zu of those have no record of what made them; --force writes them again",
                    sharding->unrecorded);
    pipeline_read(pipeline, sharding->due, sharding->due_count);
    int status = sharding->due_count == 0 && count && !pipeline->unreadable
                     ? EXIT_DONE
                     : pipeline_finish(pipeline);
    return status == EXIT_DONE && sharding->with_rejections ? EXIT_PARTLY_DONE : status;
}

int write_shards(struct pipeline *pipeline, const struct text_list *inputs,
                 const struct output_plan *plan)
{
    struct sharding sharding = {plan, .is_sequence = pipeline->filter.apply != NULL};
    struct error error;
    pipeline->consumer =
        (struct consumer){consume, &sharding, end_input,
                          .takes_many = plan->results == RESULTS_EVENTS, .is_concurrent = true};
    pipeline->setup.takes_digests = true;
    int status = find_shards(&sharding, pipeline, inputs, &error) &&
                         choose_shards(&sharding, &error) && pipeline_start(pipeline, &error)
                     ? write_due(&sharding, pipeline)
                     : log_failure(&error);
    for (size_t i = 0; i < sharding.found.count; i++) {
        close_output(&sharding.shards[i]);
        free(sharding.shards[i].output);
    }
    free(sharding.shards);
    free(sharding.due);
    file_list_free(&sharding.found);
    free(sharding.real_folder);
    return status;
}
