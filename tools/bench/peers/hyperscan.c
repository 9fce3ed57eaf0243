/* The peer for term lists: hyperscan-peer WORDS TEXT compiles each line of WORDS as a caseless
 * literal, scans TEXT, and prints the CPU seconds of the scan alone. */
#include <fcntl.h>
#include <hs/hs.h>
#include <stdio.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/option.h"
#include "run/process/console.h"

static struct buffer read_whole(const char *path)
{
    struct buffer all = {0};
    int fd = open(path, O_RDONLY);
    ssize_t got;
    while ((got = file_read(fd, buffer_room(&all, MIB), MIB)) > 0)
        all.size += (size_t)got;
    if (got < 0) {
        log_error("cannot read %s: %m", path);
        exit(EXIT_NOT_DONE);
    }
    close(fd);
    return all;
}

static hs_database_t *compile(struct bytes lines)
{
    struct text_list words = {0};
    size_t *sizes = memory_new(lines.size, sizeof *sizes);
    unsigned *flags = memory_new(lines.size, sizeof *flags),
             *ids = memory_new(lines.size, sizeof *ids);
    for (unsigned id = 0; lines.size; id++) {
        struct bytes word = bytes_cut(&lines, '\n');
        text_list_add(&words, (const char *)word.at);
        sizes[id] = word.size;
        flags[id] = HS_FLAG_CASELESS;
        ids[id] = id;
    }
    hs_database_t *database;
    hs_compile_error_t *problem;
    if (hs_compile_lit_multi(words.items, flags, ids, sizes, (unsigned)words.count, HS_MODE_BLOCK,
                             NULL, &database, &problem) != HS_SUCCESS) {
        log_error("%s", problem->message);
        exit(EXIT_NOT_DONE);
    }
    text_list_free(&words);
    free(sizes);
    free(flags);
    free(ids);
    return database;
}

static int count_match(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                       void *matches)
{
    (void)id, (void)from, (void)to, (void)flags;
    ++*(size_t *)matches;
    return 0;
}

int main(int argc, char **argv)
{
    console_adopt_log();
    if (argc != 3)
        return EXIT_NOT_DONE;
    struct buffer words = read_whole(argv[1]), text = read_whole(argv[2]);
    hs_database_t *database = compile(buffer_bytes(&words));
    hs_scratch_t *scratch = NULL;
    size_t matches = 0;
    if (hs_alloc_scratch(database, &scratch) != HS_SUCCESS)
        return EXIT_NOT_DONE;
    uint64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    if (hs_scan(database, (const char *)text.data, (unsigned)text.size, 0, scratch, count_match,
                &matches) != HS_SUCCESS)
        return EXIT_NOT_DONE;
    printf("%f %zu\n", clock_seconds(clock_read(CLOCK_PROCESS_CPUTIME_ID) - start), matches);
    return EXIT_DONE;
}
