/* Puts records together again as a valid file of the format that they came from. */
#pragma once

#include "run/files/input.h"
#include "tools/cli/classify/writer.h"

/* All zeros but for the writer is a file with nothing in it yet. */
struct record_file {
    struct writer writer;
    bool keeps_encoding; /* of its one input; else it is UTF-8 */
    bool needs_json;

    const struct format *format; /* NULL until it has begun */
    struct buffer header;
    bool is_array, lacks_line_end;
    uint64_t input_number, records;
};

/* It fails if the input cannot share a file with those before it. */
bool record_file_add(struct record_file *file, const struct input *input, struct bytes record,
                     struct error *error);
bool record_file_end_input(struct record_file *file, const struct input *input,
                           struct error *error);
bool record_file_end(struct record_file *file, struct error *error);
void record_file_free(struct record_file *file);
