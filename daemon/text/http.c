/* Archivers often store a body decoded and leave its header as it was. So a coding is undone only
 * if the bytes bear it out. */
#include "text/http.h"

#include "base/utf8.h"
#include "text/binary.h"
#include "text/header.h"
#include "text/unpack.h"

/* False if the body does not start as a chunked one. One that is cut short gives what there is. */
static bool join_chunks(struct bytes body, struct buffer *out)
{
    for (bool first = true; body.size; first = false) {
        struct bytes digits = header_token(bytes_cut(&body, '\n'));
        size_t size = 0;
        for (size_t i = 0; i < digits.size; i++) {
            if (byte_hex_value(digits.at[i]) < 0 || i >= 15)
                return !first;
            size = size * 16 + (size_t)byte_hex_value(digits.at[i]);
        }
        if (size == 0)
            return digits.size || !first;
        buffer_add_bytes(out, bytes_first(body, size));
        body = bytes_after(body, size);
        if (bytes_trim(bytes_cut(&body, '\n')).size && first)
            return false;
    }
    return true;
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
    return is_text(body, &(struct rejection){0}) &&
           (utf8_is_valid(body) || body_is_html(body) || charset_is_likely_windows_1252(body));
}

bool http_read_body(struct body_reader *reader, struct bytes type, struct bytes body,
                    struct buffer *out, struct rejection *rejection)
{
    enum media media = type.size == 0 && body_is_html(body) ? MEDIA_HTML : media_of(type);
    if (media == MEDIA_OTHER)
        return reject(rejection, REJECT_NOT_TEXT, "this is %.*s, not text",
                      BYTES_SHOWN(header_token(type)));
    if (type.size == 0 && !charset_of_wide_text(body) && !is_text(body, rejection))
        return false;
    return body_read(reader, media, charset_named(header_parameter(type, "charset")), body, out,
                     rejection);
}

bool http_read(struct body_reader *reader, struct bytes message, size_t limit, struct buffer *out,
               struct rejection *rejection)
{
    struct bytes type = {0}, coding = {0};
    bool chunked = false;
    bytes_cut(&message, '\n');
    for (struct field field; header_next(&message, &field);) {
        if (bytes_are_caseless(field.name, "content-type"))
            type = field.value;
        else if (bytes_are_caseless(field.name, "content-encoding"))
            coding = header_token(field.value);
        else if (bytes_are_caseless(field.name, "transfer-encoding"))
            chunked = bytes_end_caseless(field.value, "chunked");
    }
    reader->unwrapped.size = 0;
    if (chunked && join_chunks(message, &reader->unwrapped))
        message = buffer_bytes(&reader->unwrapped);

    struct buffer unpacked = {0};
    enum packing packing =
        coding.size && media_of(type) != MEDIA_OTHER ? packing_for(coding, message) : PACKING_NONE;
    bool good = true;
    if (packing && unpack_all(packing, message, limit, &unpacked, rejection))
        message = buffer_bytes(&unpacked);
    else if (packing)
        good = rejection->code != REJECT_TOO_LARGE && was_stored_decoded(message);
    good = good && http_read_body(reader, type, message, out, rejection);
    buffer_free(&unpacked);
    return good;
}
