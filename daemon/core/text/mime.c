/* GMime was measured first, and was too slow for a network tap; docs/formats.md has the figure.
 * This builds no tree and copies only what it keeps. */
#include "core/text/mime.h"

#include "core/base/option.h"
#include "core/text/header.h"
#include "core/text/transfer.h"

#define LONGEST_BOUNDARY 200
#define MOST_NAME_BYTES (8 * KIB)

struct walk {
    struct body_reader *reader;
    struct buffer *out;
    size_t limit;
    struct rejection *rejection;
};

struct entity {
    struct bytes header, body;
    struct bytes type, encoding, disposition;
    struct mail_outline outline;
};

enum place {
    PLACE_MESSAGE,
    PLACE_PART,
    PLACE_DIGEST, /* a part that is a message unless it says otherwise */
};

/* Where a field's value is kept, or NULL. */
static struct bytes *place_for(struct entity *entity, struct bytes name)
{
    const struct {
        const char *name;
        struct bytes *place;
    } kept[] = {
        {"content-type", &entity->type},
        {"content-transfer-encoding", &entity->encoding},
        {"content-disposition", &entity->disposition},
        {"message-id", &entity->outline.message_id},
        {"from", &entity->outline.from},
        {"to", &entity->outline.to},
        {"cc", &entity->outline.cc},
        {"subject", &entity->outline.subject},
    };
#pragma GCC unroll 8
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        if (bytes_are_caseless(name, kept[i].name))
            return kept[i].place;
    return NULL;
}

static struct entity parse_entity(struct bytes text)
{
    struct entity entity = {.body = text};
    for (struct field field; header_next(&entity.body, &field);) {
        struct bytes *kept = place_for(&entity, field.name);
        if (kept && kept->size == 0)
            *kept = field.value;
    }
    entity.header = bytes_first(text, text.size - entity.body.size);
    return entity;
}

static void end_line(struct buffer *out)
{
    if (out->size && out->data[out->size - 1] != '\n')
        buffer_add_byte(out, '\n');
}

/* A field that was folded over several lines becomes one line again. */
static void read_header(struct walk *walk, struct bytes header, const char *charset)
{
    struct buffer *out = walk->out;
    size_t start = out->size;
    header_decode(&walk->reader->converters, header, charset, out);
    struct bytes rest = bytes_after(buffer_bytes(out), start);
    for (out->size = start; rest.size;) {
        struct bytes line = bytes_first(rest, bytes_find(rest, 0, '\n') + 1);
        rest = bytes_after(rest, line.size);
        if (bytes_start_with(rest, " ") || bytes_start_with(rest, "\t"))
            line = bytes_chomp(line);
        memmove(out->data + out->size, line.at, line.size);
        out->size += line.size;
    }
}

static bool read_entity(struct walk *walk, const struct entity *entity, enum place place,
                        size_t depth);

/* An mbox's "From " line is no part of the message. */
static struct entity parse_message(struct bytes text)
{
    text = bytes_trim_start(text);
    if ((bytes_start_with(text, "From ") || bytes_start_with(text, ">From ")) &&
        !header_name_size(text))
        bytes_cut(&text, '\n');
    return parse_entity(text);
}

struct delimiter {
    size_t start, end; /* of its line; both are the body's size if there is none */
    bool is_last;
};

/* `from` is the start of a line. Nothing else may be on the delimiter's, since one boundary can be
 * the start of another. */
static struct delimiter find_delimiter(struct bytes body, size_t from, struct bytes boundary)
{
    for (size_t end; (from = bytes_find(body, from, '-')) < body.size; from = end) {
        end = bytes_find(body, from, '\n');
        struct bytes line = bytes_between(body.at + from, body.at + end);
        if ((from > 0 && body.at[from - 1] != '\n') || !bytes_start_with(line, "--") ||
            !bytes_equal(bytes_first(bytes_after(line, 2), boundary.size), boundary))
            continue;
        struct bytes rest = bytes_trim(bytes_after(line, 2 + boundary.size));
        if (rest.size == 0 || bytes_are(rest, "--"))
            return (struct delimiter){from, LESSER(end + 1, body.size), rest.size > 0};
    }
    return (struct delimiter){body.size, body.size, true};
}

/* The end of the body closes a part that is still open. */
static bool read_parts(struct walk *walk, struct bytes body, struct bytes boundary,
                       enum place place, size_t depth)
{
    for (struct delimiter last = find_delimiter(body, 0, boundary), next; !last.is_last;
         last = next) {
        next = find_delimiter(body, last.end, boundary);
        struct entity part =
            parse_entity(bytes_chomp(bytes_between(body.at + last.end, body.at + next.start)));
        if (!read_entity(walk, &part, place, depth))
            return false;
    }
    return true;
}

/* False for an encoding that we do not undo, whose bytes must not pass for text. */
static bool unwrap(const struct entity *entity, struct buffer *scratch, struct bytes *body)
{
    struct bytes encoding = header_token(entity->encoding);
    bool base64 = bytes_start_caseless(encoding, "base64");
    *body = entity->body;
    if (!base64 && !bytes_start_caseless(encoding, "quoted"))
        return !bytes_start_caseless(encoding, "x-uu") && !bytes_start_caseless(encoding, "uu");
    scratch->size = 0;
    if (base64)
        base64_decode(entity->body, scratch);
    else
        quoted_printable_decode(entity->body, false, scratch);
    *body = buffer_bytes(scratch);
    return true;
}

static bool read_attached_message(struct walk *walk, const struct entity *entity, size_t depth)
{
    struct buffer scratch = {0};
    struct bytes text;
    bool good = true;
    if (unwrap(entity, &scratch, &text)) {
        struct entity message = parse_message(text);
        /* Each encoded level holds a copy, so they count for more against the nesting. */
        good = read_entity(walk, &message, PLACE_MESSAGE,
                           depth + (scratch.size > MIB ? MAX_NESTING / 4 : 0));
    }
    buffer_free(&scratch);
    return good;
}

/* Also from `filename*=utf-8''caf%C3%A9`, or the first piece of a name that is given in several. */
static void read_name(struct walk *walk, const struct entity *entity)
{
    struct bytes name = header_parameter(entity->disposition, "filename");
    name = name.size ? name : header_parameter(entity->type, "name");
    name = name.size ? name : header_parameter(entity->disposition, "filename*0");
    if (name.size || entity->disposition.size == 0) {
        header_decode(&walk->reader->converters, name, NULL, walk->out);
        return;
    }
    name = header_parameter(entity->disposition, "filename*");
    name = name.size ? name : header_parameter(entity->disposition, "filename*0*");
    const char *charset = charset_named(bytes_cut(&name, '\''));
    struct buffer *raw = &walk->reader->unwrapped;
    bytes_cut(&name, '\'');
    raw->size = 0;
    percent_decode(name, raw);
    charset_decode(&walk->reader->converters, charset, buffer_bytes(raw), walk->out);
}

static void note_unread(struct buffer *names, struct bytes name)
{
    if (name.size == 0 || names->size > MOST_NAME_BYTES)
        return;
    for (name = bytes_first(name, MOST_NAME_BYTES); name.size;)
        buffer_add_bytes(names, bytes_chomp(bytes_cut(&name, '\n')));
    buffer_add_byte(names, '\n');
}

static void read_leaf(struct walk *walk, const struct entity *entity, enum media media,
                      const char *charset)
{
    struct bytes body;
    struct rejection unused;
    size_t start = walk->out->size;
    read_name(walk, entity);
    end_line(walk->out);
    bool is_read = media != MEDIA_OTHER && unwrap(entity, &walk->reader->unwrapped, &body);
    if (is_read && entity->type.size == 0 && body_is_html(body))
        media = MEDIA_HTML;
    if (!is_read || !body_read(walk->reader, media, charset, body, walk->out, &unused))
        note_unread(&walk->reader->unread_names,
                    bytes_trim(bytes_after(buffer_bytes(walk->out), start)));
    end_line(walk->out);
}

static bool read_entity(struct walk *walk, const struct entity *entity, enum place place,
                        size_t depth)
{
    if (depth > MAX_NESTING)
        return reject(walk->rejection, REJECT_TOO_LARGE,
                      "the message's parts are nested more than %d deep", MAX_NESTING);
    struct bytes type = header_token(entity->type);
    const char *charset = charset_named(header_parameter(entity->type, "charset"));
    const char *header_charset = charset && charset_unit(charset) == 1 ? charset : NULL;
    if (place == PLACE_MESSAGE)
        read_header(walk, entity->header, header_charset);
    if (depth == 0) {
        walk->reader->outline = entity->outline;
        walk->reader->outline.charset = header_charset;
        walk->reader->unread_names.size = 0;
    }

    bool multipart = bytes_start_caseless(type, "multipart/");
    struct bytes boundary =
        multipart ? bytes_trim(header_parameter(entity->type, "boundary")) : bytes_first(type, 0);
    if (boundary.size && boundary.size <= LONGEST_BOUNDARY &&
        !find_delimiter(entity->body, 0, boundary).is_last)
        return read_parts(walk, entity->body, boundary,
                          bytes_are_caseless(type, "multipart/digest") ? PLACE_DIGEST : PLACE_PART,
                          depth + 1);
    if (bytes_are_caseless(type, "message/rfc822") || bytes_are_caseless(type, "message/global") ||
        bytes_are_caseless(type, "text/rfc822-headers") ||
        (place == PLACE_DIGEST && type.size == 0))
        return read_attached_message(walk, entity, depth + 1);
    read_leaf(walk, entity, multipart ? MEDIA_PLAIN : media_of(entity->type), charset);
    return walk->out->size <= walk->limit ||
           reject(walk->rejection, REJECT_TOO_LARGE,
                  "decoded, the message exceeds max_document_bytes (%s)",
                  size_text(walk->limit).text);
}

bool mime_read(struct body_reader *reader, struct bytes message, size_t limit, struct buffer *out,
               struct rejection *rejection)
{
    struct entity entity = parse_message(message);
    return read_entity(&(struct walk){reader, out, limit, rejection}, &entity, PLACE_MESSAGE, 0);
}

bool mime_read_parts(struct body_reader *reader, struct bytes type, struct bytes body, size_t limit,
                     struct buffer *out, struct rejection *rejection)
{
    return read_entity(&(struct walk){reader, out, limit, rejection},
                       &(struct entity){.body = body, .type = type}, PLACE_PART, 0);
}
