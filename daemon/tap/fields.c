#include "tap/fields.h"

#include <arpa/inet.h>
#include <sha1.h>

#include "base/json_write.h"
#include "base/utf8.h"
#include "text/header.h"
#include "text/transfer.h"

#define LONGEST_VALUE (2 * KIB)
#define MOST_ITEMS 100

static void write_address(const struct endpoints *ends, int side, struct buffer *out)
{
    if (ends->version == 6) {
        char text[INET6_ADDRSTRLEN];
        buffer_add_text(out, inet_ntop(AF_INET6, ends->addresses[side], text, sizeof text));
        return;
    }
    for (size_t i = 0; i < 4; i++) {
        buffer_add(out, ".", i > 0);
        json_write_count(out, ends->addresses[side][i]);
    }
}

/* Version 1 of Corelight's Community ID, with the seed 0. */
static void write_community_id(struct endpoints ends, struct buffer *out)
{
    endpoints_sort(&ends);
    const uint16_t seed = 0,
                   tail[] = {htons(IPPROTO_TCP << 8), htons(ends.ports[0]), htons(ends.ports[1])};
    uint8_t digest[SHA1_DIGEST_LENGTH];
    SHA1_CTX hash;
    SHA1Init(&hash);
    SHA1Update(&hash, (const uint8_t *)&seed, sizeof seed);
    for (int side = 0; side < 2; side++)
        SHA1Update(&hash, ends.addresses[side], ends.version == 6 ? ADDRESS_BYTES : 4);
    SHA1Update(&hash, (const uint8_t *)tail, sizeof tail);
    SHA1Final(digest, &hash);
    buffer_add_text(out, "1:");
    base64_encode((struct bytes){digest, sizeof digest}, out);
}

static void write_flow(const struct envelope *envelope, struct buffer *out)
{
    buffer_add_text(out, ",\"src_ip\":\"");
    write_address(&envelope->ends, 0, out);
    buffer_add_text(out, "\",\"src_port\":");
    json_write_count(out, envelope->ends.ports[0]);
    buffer_add_text(out, ",\"dest_ip\":\"");
    write_address(&envelope->ends, 1, out);
    buffer_add_text(out, "\",\"dest_port\":");
    json_write_count(out, envelope->ends.ports[1]);
    buffer_add_text(out, ",\"proto\":\"TCP\",\"app_proto\":\"");
    buffer_add_text(out, app_name(envelope->app));
    buffer_add_text(out, "\",\"community_id\":\"");
    write_community_id(envelope->ends, out);
    buffer_add_text(out, envelope->partial ? "\",\"partial\":true" : "\"");
}

/* Within an object or an array. */
static void write_comma(struct buffer *out)
{
    uint8_t last = out->data[out->size - 1];
    buffer_add(out, ",", last != '{' && last != '[');
}

static void write_value(const char *key, struct bytes value, struct buffer *out)
{
    if (value.size == 0)
        return;
    write_comma(out);
    buffer_add_text(out, key);
    json_write_string(out, utf8_first(value, LONGEST_VALUE));
}

/* `key` opens the array. */
static void write_lines(const char *key, struct bytes lines, struct buffer *out)
{
    if (lines.size == 0)
        return;
    write_comma(out);
    buffer_add_text(out, key);
    for (size_t i = 0; lines.size && i < MOST_ITEMS; i++)
        write_value("", bytes_cut(&lines, '\n'), out);
    buffer_add_byte(out, ']');
}

static void write_http(const struct parcel *parcel, struct buffer *out)
{
    buffer_add_text(out, ",\"http\":{");
    write_value("\"hostname\":", parcel->notes[NOTE_HOST], out);
    write_value("\"url\":", parcel->notes[NOTE_URL], out);
    write_value("\"http_method\":", parcel->notes[NOTE_METHOD], out);
    write_value("\"http_content_type\":", header_token(parcel->notes[NOTE_TYPE]), out);
    if (parcel->envelope.status) {
        write_comma(out);
        buffer_add_text(out, "\"status\":");
        json_write_count(out, parcel->envelope.status);
    }
    buffer_add_byte(out, '}');
}

/* The header's text on one line. It lasts until the scratch buffer is next used. */
static struct bytes decoded(struct bytes value, struct decoder *decoder)
{
    struct buffer *text = &decoder->scratch;
    text->size = 0;
    header_decode(&decoder->bodies.converters, bytes_first(value, 2 * LONGEST_VALUE),
                  decoder->bodies.outline.charset, text);
    struct bytes rest = buffer_bytes(text);
    for (text->size = 0; rest.size;) {
        struct bytes line = bytes_chomp(bytes_cut(&rest, '\n'));
        memmove(text->data + text->size, line.at, line.size);
        text->size += line.size;
    }
    return bytes_trim(buffer_bytes(text));
}

static void write_mailboxes(const char *key, struct bytes list, struct decoder *decoder,
                            struct buffer *out)
{
    if (list.size == 0)
        return;
    write_comma(out);
    buffer_add_text(out, key);
    for (size_t i = 0; list.size && i < MOST_ITEMS; i++)
        write_value("", decoded(header_next_mailbox(&list), decoder), out);
    buffer_add_byte(out, ']');
}

static void write_email(const struct parcel *parcel, struct decoder *decoder, struct buffer *out)
{
    const struct mail_outline *mail = &decoder->bodies.outline;
    struct bytes sender = parcel->notes[NOTE_SENDER], recipients = parcel->notes[NOTE_RECIPIENTS];
    buffer_add_text(out, ",\"email\":{");
    write_value("\"from\":", mail->from.size ? decoded(mail->from, decoder) : sender, out);
    if (mail->to.size)
        write_mailboxes("\"to\":[", mail->to, decoder, out);
    else
        write_lines("\"to\":[", recipients, out);
    write_mailboxes("\"cc\":[", mail->cc, decoder, out);
    write_value("\"subject\":", decoded(mail->subject, decoder), out);
    write_lines("\"attachment\":[", buffer_bytes(&decoder->bodies.unread_names), out);
    buffer_add_byte(out, '}');
    if (sender.size + recipients.size == 0)
        return;
    buffer_add_text(out, ",\"smtp\":{");
    write_value("\"mail_from\":", sender, out);
    write_lines("\"rcpt_to\":[", recipients, out);
    buffer_add_byte(out, '}');
}

void tap_fields_write(const struct parcel *parcel, struct decoder *decoder, struct buffer *out)
{
    write_flow(&parcel->envelope, out);
    if (parcel->envelope.app == APP_HTTP)
        write_http(parcel, out);
    else if (parcel->envelope.app != APP_TREC)
        write_email(parcel, decoder, out);
}
