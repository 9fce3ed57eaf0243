/* The formats without structure: a document is a line, or the whole input. */
#include "format/plain.h"

#include "format/sniff.h"

size_t line_find_start(struct framer *framer, struct bytes input, bool at_end)
{
    (void)at_end;
    framer->inside = input.size > 0;
    return 0;
}

size_t line_find_end(struct framer *framer, struct bytes input, bool at_end)
{
    framer->scanned = bytes_find(input, framer->scanned, '\n');
    if (framer->scanned < input.size)
        return framer->scanned + 1;
    return at_end ? input.size : END_NOT_SEEN;
}

static bool decode_line(const struct layout *layout, struct bytes record, struct decoder *decoder,
                        struct document *document)
{
    (void)layout;
    (void)decoder;
    document->text = bytes_chomp(record);
    return true;
}

const struct format lines_format = {"lines", "a line", line_find_start, line_find_end, decode_line};

size_t whole_find_start(struct framer *framer, struct bytes input, bool at_end)
{
    framer->inside = framer->records == 0 && (input.size > 0 || at_end);
    return 0;
}

size_t whole_find_end(struct framer *framer, struct bytes input, bool at_end)
{
    framer->scanned = input.size;
    return at_end ? input.size : END_NOT_SEEN;
}

static bool decode_text(const struct layout *layout, struct bytes record, struct decoder *decoder,
                        struct document *document)
{
    if (layout->path)
        document_set_id(document, decoder, bytes_of(layout->path));
    document->text = record;
    return sniff_is_text(record, &decoder->rejection);
}

const struct format text_format = {"text", "text", whole_find_start, whole_find_end, decode_text};
