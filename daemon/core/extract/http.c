/* Archivers often store a body decoded and leave its header as it was. So a coding is undone only
 * if the bytes bear it out. */
#include "core/extract/http.h"

#include "core/base/utf8.h"
#include "core/extract/file_type.h"
#include "core/extract/mime.h"
#include "core/text/binary.h"
#include "core/text/header.h"
#include "core/text/parameter.h"
#include "core/text/transfer.h"
#include "core/text/unpack.h"
#include "kernels/glyph.h"

#define MOST_CODINGS 4
#define LONGEST_FORM_NAME 64

/* False if the body does not start as a chunked one. One that is cut short gives what there is. */
static bool join_chunks(struct bytes body, struct buffer *out)
{
    for (bool first = true; body.size; first = false) {
        struct bytes digits = header_token(bytes_cut(&body, '\n'));
        uint64_t size;
        if (!bytes_as_count(digits, 16, &size))
            return !first;
        if (size == 0)
            return true;
        buffer_add_bytes(out, bytes_first(body, size));
        body = bytes_after(body, size);
        if (bytes_trim(bytes_cut(&body, '\n')).size && first)
            return false;
    }
    return true;
}

/* Takes the last of a list, which is the first to be undone. */
static struct bytes take_coding(struct bytes *codings)
{
    struct bytes last = bytes_after_last(*codings, ',');
    codings->size -= LESSER(last.size + 1, codings->size);
    return header_token(last);
}

/* Some servers put a character set here. */
static enum http_coding kind_of(struct bytes coding)
{
    static const char *const known[] = {"gzip", "x-gzip", "deflate", "br", "zstd"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (bytes_are_caseless(coding, known[i]))
            return CODING_PACKED;
    return coding.size == 0 || bytes_are_caseless(coding, "identity") ||
                   bytes_are_caseless(coding, "none") || charset_named(coding)
               ? CODING_NONE
               : CODING_UNKNOWN;
}

enum http_coding http_coding_of(struct bytes codings)
{
    enum http_coding worst = CODING_NONE;
    for (size_t count = 0; codings.size; count++) {
        enum http_coding kind = kind_of(take_coding(&codings));
        worst = count < MOST_CODINGS ? GREATER(worst, kind) : CODING_UNKNOWN;
    }
    return worst;
}

static enum packing packing_for(struct bytes coding, struct bytes body)
{
    if (bytes_are_caseless(coding, "br"))
        return PACKING_BROTLI;
    if (!bytes_are_caseless(coding, "deflate") || packing_of(body))
        return packing_of(body);
    bool has_header =
        body.size >= 2 && (body.at[0] & 0x0f) == 8 && (body.at[0] * 256 + body.at[1]) % 31 == 0;
    return has_header ? PACKING_ZLIB : PACKING_DEFLATE;
}

static bool was_stored_decoded(struct bytes body)
{
    const size_t least_telling = 128; /* fewer packed bytes may lack controls by chance */
    return file_is_one_document(body) ||
           (is_text(body, &(struct rejection){0}) &&
            (body.size >= least_telling || utf8_is_valid(body) || body_is_html(body)));
}

static bool is_form(struct bytes token)
{
    return bytes_are_caseless(token, "application/x-www-form-urlencoded");
}

bool http_type_has_parts(struct bytes type)
{
    struct bytes token = header_token(type);
    return bytes_start_caseless(token, "multipart/") && !bytes_end_caseless(token, "-replace") &&
           !bytes_end_caseless(token, "/byteranges");
}

bool http_type_is_text(struct bytes type)
{
    struct bytes token = header_token(type);
    return media_of(token) != MEDIA_OTHER || is_form(token) || http_type_has_parts(token);
}

bool http_type_may_be_file(struct bytes type)
{
    struct bytes token = header_token(type);
    return (bytes_start_caseless(token, "application/") ||
            bytes_start_caseless(token, "binary/")) &&
           !bytes_end_caseless(token, "script") && !bytes_end_caseless(token, "wasm") &&
           bytes_search(token, 0, "font") == token.size;
}

struct bytes url_query(struct bytes url)
{
    return bytes_after(url, bytes_find(url, 0, '?') + 1);
}

static size_t name_size(struct bytes field)
{
    size_t size = 0;
    while (size < field.size && size < LONGEST_FORM_NAME &&
           (ascii_is_word(field.at[size]) || (field.at[size] && strchr("_-.[]%", field.at[size]))))
        size++;
    return size < field.size && field.at[size] == '=' ? size + 1 : 0;
}

/* Clients call anything a form, so what does not look like a field's name is kept. */
void form_read_values(struct bytes form, struct buffer *out)
{
    while (form.size) {
        struct bytes field = bytes_cut(&form, '&');
        percent_decode(bytes_after(field, name_size(field)), true, out);
        buffer_add(out, "\n", form.size > 0);
    }
}

bool http_is_form(struct bytes type, struct bytes body)
{
    if (!is_form(header_token(type)))
        return http_type_has_parts(header_token(type));
    body = bytes_chomp(body);
    for (size_t i = 0; i < body.size; i++)
        if (body.at[i] < ' ' || (i == 0 && strchr("{[<", body.at[i])))
            return false;
    return name_size(body) ||
           (!bytes_has(body, ' ') && (bytes_has(body, '%') || bytes_has(body, '+')));
}

bool http_read_as_part(struct extractor *extractor, const struct http_content *content,
                       struct bytes body, struct buffer *out)
{
    struct bytes path = bytes_first(content->url, bytes_find(content->url, 0, '?'));
    struct buffer name = {0};
    percent_decode(bytes_after_last(path, '/'), false, &name);
    extract_file(extractor,
                 &(struct stored_file){buffer_bytes(&name), body, .media = media_of(content->type),
                                       .charset = parameter_charset(content->type)},
                 out);
    buffer_free(&name);
    return true;
}

static bool is_mislabelled_text(const struct http_content *content, struct bytes body)
{
    return body.size && (content->is_upload || http_type_may_be_file(content->type)) &&
           is_text_of_any_width(body, &(struct rejection){0});
}

static bool reject_type(struct bytes type, struct rejection *rejection)
{
    return reject(rejection, REJECT_NOT_TEXT, "this is %.*s, not text",
                  BYTES_SHOWN(header_token(type)));
}

static bool read_unpacked(struct extractor *extractor, const struct http_content *content,
                          struct bytes body, struct buffer *out, struct rejection *rejection)
{
    struct body_reader *reader = &extractor->bodies;
    const struct bytes type = content->type, token = header_token(type);
    if (http_type_has_parts(token))
        return mime_read_parts(extractor, type, body, out, rejection);
    enum media media = is_form(token) ? MEDIA_PLAIN : media_of(token);
    if (reads_files(extractor->options) &&
        (file_may_hold_text(body) || (media == MEDIA_PLAIN && header_starts_mail(body)) ||
         (media == MEDIA_OTHER && is_mislabelled_text(content, body))))
        return http_read_as_part(extractor, content, body, out);
    if (media == MEDIA_OTHER)
        return reject_type(type, rejection);
    if (type.size == 0 && !is_text_of_any_width(body, rejection))
        return false;
    if (type.size == 0 && body_is_html(body))
        media = MEDIA_HTML;
    if (is_form(token)) {
        reader->converted.size = 0; /* plain text has no other use for it */
        percent_decode(body, true, &reader->converted);
        body = buffer_bytes(&reader->converted);
    }
    return body_read(reader, bytes_end_caseless(token, "json") ? MEDIA_JSON : media,
                     parameter_charset(type), body, out, rejection);
}

bool http_read_body(struct extractor *extractor, const struct http_content *content,
                    struct bytes body, struct buffer *out, struct rejection *rejection)
{
    const size_t limit = extractor->max_text_bytes;
    struct bytes codings = content->codings;
    if (!reads_files(extractor->options) && !http_type_is_text(content->type))
        return reject_type(content->type, rejection);
    if (http_coding_of(codings) == CODING_UNKNOWN)
        return was_stored_decoded(body)
                   ? read_unpacked(extractor, content, body, out, rejection)
                   : reject(rejection, REJECT_NOT_TEXT, "its coding, %.*s, cannot be undone",
                            BYTES_SHOWN(codings));
    struct buffer kept = {0};
    bool good = true;
    while (good && codings.size) {
        struct bytes coding = take_coding(&codings);
        struct buffer unpacked = {0};
        if (kind_of(coding) == CODING_NONE)
            continue;
        enum packing packing = packing_for(coding, body);
        if (!packing) {
            good = was_stored_decoded(body) ||
                   reject(rejection, REJECT_MALFORMED, "the body is not %.*s, as its header says",
                          BYTES_SHOWN(coding));
        } else if (unpack_all(packing, body, limit, &unpacked, rejection)) {
            buffer_free(&kept);
            kept = unpacked;
            body = buffer_bytes(&kept);
        } else {
            good = rejection->code != REJECT_TOO_LARGE && was_stored_decoded(body);
            if (!good && content->wants_start && codings.size == 0)
                read_unpacked(extractor, content, bytes_first(buffer_bytes(&unpacked), limit), out,
                              &(struct rejection){0});
            buffer_free(&unpacked);
        }
    }
    good = good && read_unpacked(extractor, content, body, out, rejection);
    buffer_free(&kept);
    return good;
}

bool http_read_query(const struct extractor *extractor, const struct http_content *content,
                     struct buffer *out)
{
    const struct bytes query = url_query(content->url);
    if (!content->is_upload || !reads_files(extractor->options) || query.size == 0)
        return false;
    struct buffer values = {0};
    form_read_values(query, &values);
    charset_decode_undeclared(buffer_bytes(&values), out);
    buffer_end_line(out);
    buffer_free(&values);
    return true;
}

bool http_read_content(struct extractor *extractor, const struct http_content *content,
                       struct bytes body, struct buffer *out, struct rejection *rejection)
{
    const bool has_query = http_read_query(extractor, content, out);
    return (has_query && body.size == 0) ||
           http_read_body(extractor, content, body, out, rejection) ||
           (has_query && rejection->code == REJECT_NOT_TEXT);
}

/* A response such as 103 has no body, and the final one follows it. */
static bool is_interim(struct bytes message)
{
    return bytes_start_with(message, "HTTP/") &&
           bytes_start_with(bytes_after(message, bytes_find(message, 0, ' ')), " 1");
}

static void add_codings(struct buffer *list, struct bytes more)
{
    buffer_add(list, ",", list->size && more.size);
    buffer_add_bytes(list, more);
}

bool http_read(struct extractor *extractor, struct bytes url, struct bytes message,
               struct buffer *out, struct rejection *rejection)
{
    struct buffer codings = {0}, transfer = {0}, joined = {0};
    struct bytes type;
    for (bool goes_on = true; goes_on; goes_on &= bytes_start_with(message, "HTTP/")) {
        goes_on = is_interim(message);
        type = bytes_first(message, 0);
        codings.size = transfer.size = 0;
        bytes_cut(&message, '\n');
        for (struct field field; header_next(&message, &field);) {
            if (bytes_are_caseless(field.name, "content-type"))
                type = field.value;
            else if (bytes_are_caseless(field.name, "content-encoding"))
                add_codings(&codings, field.value);
            else if (bytes_are_caseless(field.name, "transfer-encoding"))
                add_codings(&transfer, field.value);
        }
    }
    struct bytes unchunked = buffer_bytes(&transfer);
    bool is_chunked = bytes_are_caseless(take_coding(&unchunked), "chunked");
    add_codings(&codings, is_chunked ? unchunked : buffer_bytes(&transfer));
    if (is_chunked && join_chunks(message, &joined))
        message = buffer_bytes(&joined);
    bool read =
        http_read_content(extractor, &(struct http_content){url, type, buffer_bytes(&codings)},
                          message, out, rejection);
    buffer_free(&codings);
    buffer_free(&transfer);
    buffer_free(&joined);
    return read;
}
