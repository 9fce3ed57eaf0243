#include "core/extract/extractor.h"

#include <errno.h>

#include "core/base/clock.h"
#include "core/base/ledger.h"
#include "core/base/utf8.h"
#include "core/extract/archive.h"
#include "core/extract/converter.h"
#include "core/extract/file_type.h"
#include "core/extract/mime.h"
#include "core/extract/ole.h"
#include "core/extract/package.h"
#include "core/extract/rtf.h"
#include "core/extract/tnef.h"
#include "core/text/binary.h"
#include "core/text/header.h"

#define LONGEST_NAME 512
#define JUDGED_BYTES (64 * KIB)

void extractor_begin(struct extractor *extractor, const struct extract_options *options,
                     size_t max_text_bytes)
{
    extractor->options = options;
    extractor->max_text_bytes = max_text_bytes;
    extractor->parts.size = extractor->names.size = 0;
    extractor->open = NO_PART;
    extractor->depth = extractor->unpacked_bytes = extractor->text_bytes = 0;
    extractor->needs_converter = false;
}

struct parts extractor_finish(struct extractor *extractor, const struct buffer *filled,
                              struct bytes text)
{
    struct part *parts = BUFFER_ITEMS(&extractor->parts, struct part);
    for (size_t i = 0; i < BUFFER_COUNT(&extractor->parts, struct part); i++) {
        const size_t lead = (size_t)(text.at - buffer_bytes(filled).at);
        parts[i].start -= LESSER(lead, parts[i].start);
        parts[i].end -= LESSER(lead, parts[i].end);
    }
    return (struct parts){buffer_bytes(&extractor->parts), buffer_bytes(&extractor->names)};
}

static void free_locale(void *locale)
{
    freelocale(ledger_forget(locale));
}

locale_t extractor_locale(struct extractor *extractor)
{
    if (!extractor->locale)
        extractor->locale = ledger_note(newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), free_locale);
    return extractor->locale;
}

void extractor_reset(struct extractor *extractor, size_t keep)
{
    body_reader_reset(&extractor->bodies, keep);
    buffer_reset(&extractor->parts, keep);
    buffer_reset(&extractor->names, keep);
    if (keep == 0 && extractor->locale) {
        free_locale(extractor->locale);
        extractor->locale = NULL;
    }
}

enum unread extractor_check(const struct extractor *extractor, const struct buffer *out)
{
    return out->size > extractor->max_text_bytes                      ? UNREAD_TOO_LARGE
           : clock_read(CLOCK_MONOTONIC_COARSE) > extractor->deadline ? UNREAD_TIMEOUT
                                                                      : UNREAD_NONE;
}

static struct extraction read_text(struct extractor *extractor, const struct stored_file *file,
                                   struct buffer *out)
{
    static const char *const names[] = {
        [MEDIA_PLAIN] = "text", [MEDIA_HTML] = "html", [MEDIA_XML] = "xml"};
    const struct bytes start = bytes_first(file->data, JUDGED_BYTES);
    struct rejection unused;
    enum media media = file->media;
    if (media == MEDIA_OTHER && !is_text_of_any_width(start, &unused))
        return (struct extraction){"binary", UNREAD_UNSUPPORTED};
    if (media <= MEDIA_PLAIN && header_starts_mail(file->data))
        return (struct extraction){
            "mail", mime_read_file(extractor, file->data, out) ? UNREAD_NONE : UNREAD_TOO_LARGE};
    if (media == MEDIA_OTHER)
        media = body_is_html(start)                ? MEDIA_HTML
                : bytes_start_with(start, "<?xml") ? MEDIA_XML
                                                   : MEDIA_PLAIN;
    struct bytes body = file->data;
    if (body.size > extractor_text_room(extractor, out))
        body = utf8_first(body, extractor_text_room(extractor, out));
    if (!body_read(&extractor->bodies, media, file->charset, body, out, &unused))
        return (struct extraction){"binary", UNREAD_UNSUPPORTED};
    return (struct extraction){names[media],
                               body.size < file->data.size ? UNREAD_TOO_LARGE : UNREAD_NONE};
}

static struct extraction read_by_type(struct extractor *extractor, const struct stored_file *file,
                                      struct file_type type, struct buffer *out)
{
    switch (type.kind) {
    case FILE_UNKNOWN:
        return read_text(extractor, file, out);
    case FILE_COMPRESSED:
        return (struct extraction){type.name, compressed_read(extractor, file, out)};
    case FILE_ARCHIVE:
        return (struct extraction){type.name, archive_read(extractor, file->data, out)};
    case FILE_ZIP:
        return zip_read(extractor, file->data, out);
    case FILE_OLE:
        return ole_read(extractor, file->data, out);
    case FILE_PDF:
        return (struct extraction){type.name, pdf_read(extractor, file->data, out)};
    case FILE_RTF:
        return (struct extraction){type.name, rtf_read(extractor, file->data, out)};
    case FILE_TNEF:
        return (struct extraction){type.name, tnef_read(extractor, file->data, out)};
    case FILE_ENCRYPTED:
        read_text(extractor, file, out); /* plain text may follow the armour */
        return (struct extraction){type.name, UNREAD_ENCRYPTED};
    default:
        return (struct extraction){type.name, UNREAD_UNSUPPORTED};
    }
}

struct extraction extract_content(struct extractor *extractor, const struct stored_file *file,
                                  struct buffer *out)
{
    const struct file_type type = file_type_of(file->data);
    const size_t start = out->size, parts = extractor->parts.size;
    struct extraction made = read_by_type(extractor, file, type, out);
    if (type.kind == FILE_UNKNOWN || parts < extractor->parts.size ||
        bytes_trim_start(bytes_after(buffer_bytes(out), start)).size)
        return made;
    /* A reader is shown what is declared as text, so a false signature must not hide it. */
    if (file->media != MEDIA_OTHER && made.unread && made.unread != UNREAD_ENCRYPTED) {
        const struct extraction as_text = read_text(extractor, file, out);
        return as_text.unread ? made : as_text;
    }
    return (struct extraction){made.type, made.unread ? made.unread : UNREAD_NO_TEXT};
}

static size_t open_part(struct extractor *extractor, const struct stored_file *file,
                        struct buffer *out)
{
    const struct part part = {.parent = extractor->open,
                              .name_at = extractor->names.size,
                              .size = file->data.size,
                              .start = out->size};
    const size_t number = BUFFER_COUNT(&extractor->parts, struct part);
    if (number == 0)
        extractor->deadline =
            clock_read(CLOCK_MONOTONIC_COARSE) + (uint64_t)(extractor->options->timeout * SECOND);
    charset_decode_undeclared(utf8_first(file->name, LONGEST_NAME), &extractor->names);
    buffer_add(&extractor->parts, &part, sizeof part);
    BUFFER_ITEMS(&extractor->parts, struct part)
    [number].name_size = extractor->names.size - part.name_at;
    if (file->name_is_text)
        charset_decode_undeclared(utf8_first(file->name, JUDGED_BYTES), out);
    buffer_end_line(out);
    return number;
}

/* The part after the last that may be read is listed too, to show that there were more. */
bool extract_file(struct extractor *extractor, const struct stored_file *file, struct buffer *out)
{
    const struct extract_options *options = extractor->options;
    if (BUFFER_COUNT(&extractor->parts, struct part) > options->max_parts)
        return false;
    buffer_end_line(out);
    const size_t number = open_part(extractor, file, out), parent = extractor->open,
                 start = out->size;
    const struct file_type type = file_type_of(file->data);
    struct extraction made = {type.name, UNREAD_NONE};
    if (type.kind > FILE_MEDIA || file->media == MEDIA_OTHER) /* declared text is always read */
        made.unread = number == options->max_parts || extractor->depth == options->max_depth
                          ? UNREAD_TOO_LARGE
                          : extractor_check(extractor, out);
    if (!made.unread && (file->data.size || !file->unread)) {
        extractor->open = number;
        extractor->depth++;
        errno = 0;
        made = extract_content(extractor, file, out);
        /* A program goes on without the part. The library's caller is owed the true cause. */
        if (made.unread && errno == ENOMEM && ledger_in_use())
            memory_run_out();
        extractor->depth--;
        extractor->open = parent;
    }
    if (out->size > GREATER(start, extractor->max_text_bytes)) {
        out->size = utf8_first(buffer_bytes(out), GREATER(start, extractor->max_text_bytes)).size;
        made.unread = UNREAD_TOO_LARGE;
    }
    buffer_end_line(out);
    struct part *part = BUFFER_ITEMS(&extractor->parts, struct part) + number;
    part->type = made.type;
    part->unread = file->unread ? file->unread : made.unread;
    part->end = out->size;
    extractor->text_bytes += parent == NO_PART ? part->end - part->start : 0;
    return true;
}
