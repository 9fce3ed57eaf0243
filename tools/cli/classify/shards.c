/* An output exists only once it is complete, so its existence is the record of what is done. */
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "tools/cli/classify/outputs.h"
#include "tools/cli/classify/record_file.h"

struct shard {
    char *input, *output;
    bool in_maildir;
};

struct sharding {
    struct pipeline *pipeline;
    enum results results;
    const char *folder;
    char *real_folder; /* with a final slash */
    struct buffer shards;
    bool has_standard_input;

    const struct shard *present;
    size_t rejected_before;
    struct draft draft;
    struct record_file file;
};

static char *name_output(const struct sharding *sharding, const char *relative)
{
    struct bytes name = bytes_of(relative);
    size_t packed = bytes_end_caseless(name, ".gz") ? 3 : bytes_end_caseless(name, ".zst") ? 4 : 0;
    struct bytes stem = bytes_first(name, name.size - packed);
    bool misnamed = sharding->results == RESULTS_EVENTS && !bytes_end_caseless(stem, ".jsonl");
    return memory_print("%s/%.*s%s%s", sharding->folder, (int)stem.size, relative,
                        misnamed ? ".jsonl" : "", relative + stem.size);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* The output folder may lie within a folder of inputs, and what it holds is no input. */
static bool plan_shard(void *context, const struct input_file *file)
{
    struct sharding *sharding = context;
    if (!file->path)
        return !(sharding->has_standard_input = true);
    struct shard shard = {memory_print("%s", file->path), name_output(sharding, file->relative),
                          file->in_maildir};
    char *real = realpath(file->path, NULL);
    if (real && bytes_start_with(bytes_of(real), sharding->real_folder) &&
        !is_same_file(shard.input, shard.output) && strchr(file->relative, '/')) {
        free(shard.input);
        free(shard.output);
    } else {
        buffer_add(&sharding->shards, &shard, sizeof shard);
    }
    free(real);
    return true;
}

static void complain(void *context, const struct error *error)
{
    pipeline_complain(((struct sharding *)context)->pipeline, error);
}

static int by_output(const void *a, const void *b)
{
    return strcmp(((const struct shard *)a)->output, ((const struct shard *)b)->output);
}

static bool plan(struct sharding *sharding, const struct text_list *inputs, struct error *error)
{
    char *inside = memory_print("%s/", sharding->folder);
    make_parent_directories(inside);
    char *real = realpath(inside, NULL);
    free(inside);
    if (!real)
        return fail(error, "cannot make the folder %s: %m", sharding->folder);
    sharding->real_folder = memory_print("%s/", real);
    free(real);
    walk_operands(&(struct walk){false, plan_shard, complain, sharding}, inputs);
    if (sharding->has_standard_input)
        return fail(
            error,
            "--output-dir names its files after the inputs, so it cannot read standard input");

    struct shard *shards = (struct shard *)sharding->shards.data;
    size_t count = sharding->shards.size / sizeof *shards;
    if (count > 1)
        qsort(shards, count, sizeof *shards, by_output);
    for (size_t i = 0; i < count; i++) {
        if (is_same_file(shards[i].input, shards[i].output))
            return fail(error, "%s would be its own output; choose another --output-dir",
                        shards[i].input);
        if (i > 0 && by_output(&shards[i - 1], &shards[i]) == 0)
            return fail(error,
                        "%s and %s would both be written to %s; name the folder that holds both",
                        shards[i - 1].input, shards[i].input, shards[i].output);
    }
    return true;
}

/* Only once the input has been read from is its compression known. */
static bool open_output(struct sharding *sharding, const struct stream *input, struct error *error)
{
    if (sharding->draft.fd >= 0)
        return true;
    const char *path = sharding->present->output;
    make_parent_directories(path);
    if (!draft_open(&sharding->draft, path, error))
        return false;
    sharding->file = (struct record_file){
        sink_start(sharding->draft.fd, path, input->source.packing),
        sharding->results == RESULTS_RECORDS, sharding->results == RESULTS_ANNOTATED};
    return true;
}

static bool consume(void *context, const struct stream *input, struct bytes rendered,
                    struct error *error)
{
    struct sharding *sharding = context;
    if (rendered.size == 0)
        return true;
    return open_output(sharding, input, error) &&
           (sharding->results == RESULTS_EVENTS
                ? sink_add(&sharding->file.sink, rendered, error)
                : record_file_add(&sharding->file, input, rendered, error));
}

static bool end_input(void *context, const struct stream *input, struct error *error)
{
    struct sharding *sharding = context;
    bool of_records = sharding->results != RESULTS_EVENTS;
    if (input->source.state > SOURCE_ENDED || input->framer.abandoned) {
        log_warning("%s could not be read to its end, so it has no output",
                    sharding->present->input);
        return true;
    }
    if (input->delivered &&
        input->delivered == sharding->pipeline->rejections - sharding->rejected_before) {
        log_warning("all of %s was rejected, so it has no output", sharding->present->input);
        return true;
    }
    if (of_records && input->framer.layout.format->is_whole_input && sharding->file.records == 0)
        return true;
    return open_output(sharding, input, error) &&
           (!of_records || record_file_end_input(&sharding->file, input, error)) &&
           record_file_end(&sharding->file, error) && draft_publish(&sharding->draft, error);
}

static void write_shard(struct sharding *sharding, const struct shard *shard)
{
    sharding->present = shard;
    sharding->rejected_before = sharding->pipeline->rejections;
    pipeline_read(sharding->pipeline,
                  &(struct input_file){shard->input, .in_maildir = shard->in_maildir});
    pipeline_drain(sharding->pipeline);
    record_file_free(&sharding->file);
    sharding->file = (struct record_file){0};
    draft_close(&sharding->draft);
}

int write_shards(struct pipeline *pipeline, const struct text_list *inputs, enum results results,
                 const char *folder)
{
    struct sharding sharding = {pipeline, results, folder, .draft.fd = -1};
    struct error error;
    pipeline->consumer = (struct consumer){consume, &sharding, end_input};
    bool started = plan(&sharding, inputs, &error) && pipeline_start(pipeline, &error);
    struct shard *shards = (struct shard *)sharding.shards.data;
    size_t count = sharding.shards.size / sizeof *shards, skipped = 0;
    for (size_t i = 0; i < count; i++) {
        if (started && access(shards[i].output, F_OK) == 0)
            skipped++;
        else if (started && !pipeline->stopped)
            write_shard(&sharding, &shards[i]);
        free(shards[i].input);
        free(shards[i].output);
    }
    if (skipped)
        log_info("skipped %zu of %zu inputs, whose outputs exist already", skipped, count);
    buffer_free(&sharding.shards);
    free(sharding.real_folder);
    return !started                                             ? log_failure(&error)
           : skipped == count && count && !pipeline->unreadable ? EXIT_DONE
                                                                : pipeline_finish(pipeline);
}
