#include "tools/cli/classify/record_file.h"

#include "core/base/utf8.h"

static bool add_text(struct record_file *file, const char *text, struct error *error)
{
    return sink_add(&file->sink, bytes_of(text), error);
}

static bool add_input(struct record_file *file, const struct stream *input, struct bytes bytes,
                      struct error *error)
{
    if (file->keeps_encoding || input->source.guess != GUESS_WINDOWS)
        return sink_add(&file->sink, bytes, error);
    struct buffer converted = {0};
    charset_decode_by_guess(bytes, &converted);
    bool added = sink_add(&file->sink, buffer_bytes(&converted), error);
    buffer_free(&converted);
    return added;
}

static bool begin(struct record_file *file, const struct stream *input, struct error *error)
{
    const struct framer *framer = &input->framer;
    file->format = framer->layout.format;
    file->is_array = framer->in_json_array;
    buffer_add_bytes(&file->header, buffer_bytes(&framer->preamble));
    file->lacks_line_end =
        file->header.size && !bytes_end_caseless(buffer_bytes(&file->header), "\n");
    bool marked = file->keeps_encoding && input->source.has_mark;
    return add_text(file, marked ? UTF8_BYTE_ORDER_MARK : "", error) &&
           add_text(file, file->is_array ? "[" : "", error) &&
           add_input(file, input, buffer_bytes(&file->header), error);
}

static bool admit(struct record_file *file, const struct stream *input, struct error *error)
{
    const struct framer *framer = &input->framer;
    const struct format *format = framer->layout.format;
    const char *name = framer->layout.path ? framer->layout.path : "standard input";
    if (file->keeps_encoding)
        sink_set_charset(&file->sink, input->source.charset);
    if (file->stream == input->number)
        return true;
    file->stream = input->number;
    if (input->source.spool)
        return fail(
            error,
            "%s is a packet capture, which has no records to write; gramsift extract makes them",
            name);
    if (file->needs_json && format != &jsonl_format)
        return fail(
            error,
            "%s is %s, and --annotate writes only into JSON records; gramsift extract makes them",
            name, format->name);
    if (!file->format)
        return begin(file, input, error);
    if (format != file->format || format->is_whole_input)
        return fail(error,
                    "%s is %s, and cannot share an output with the %s before it; use --output-dir",
                    name, format->name, file->format->name);
    return bytes_equal(bytes_chomp(buffer_bytes(&framer->preamble)),
                       bytes_chomp(buffer_bytes(&file->header))) ||
           fail(error, "%s has other columns than the input before it; use --output-dir", name);
}

bool record_file_add(struct record_file *file, const struct stream *input, struct bytes record,
                     struct error *error)
{
    if (!admit(file, input, error))
        return false;
    const char *before = file->is_array         ? file->records ? ",\n" : "\n"
                         : file->lacks_line_end ? "\n"
                                                : "";
    file->records++;
    file->lacks_line_end = !bytes_end_caseless(record, "\n");
    /* A line keeps its own ending, or its lack of one. These records stop short of theirs. */
    bool stops_short =
        !file->is_array &&
        (file->format == &trec_format ||
         (file->format == &jsonl_format && file->lacks_line_end && bytes_has(record, '\n')));
    const char *after = !stops_short                                    ? ""
                        : bytes_search(record, 0, "\r\n") < record.size ? "\r\n"
                                                                        : "\n";
    file->lacks_line_end &= !stops_short;
    return add_text(file, before, error) && add_input(file, input, record, error) &&
           add_text(file, after, error);
}

/* A table from which nothing was chosen still has its header. */
bool record_file_end_input(struct record_file *file, const struct stream *input,
                           struct error *error)
{
    bool has_frame = input->framer.preamble.size || input->framer.in_json_array;
    return (!input->source.spool && (!has_frame || file->format)) || admit(file, input, error);
}

bool record_file_end(struct record_file *file, struct error *error)
{
    return add_text(file, file->is_array ? "\n]\n" : "", error) &&
           sink_flush(&file->sink, true, error);
}

void record_file_free(struct record_file *file)
{
    sink_free(&file->sink);
    buffer_free(&file->header);
}
