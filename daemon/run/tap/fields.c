#include "run/tap/fields.h"

#include <arpa/inet.h>

#include "core/base/json_write.h"
#include "core/base/utf8.h"
#include "core/text/header.h"

#define LONGEST_VALUE (2 * KIB)
#define MOST_ITEMS 100

static void write_address(const struct endpoints *ends, int side, struct buffer *out)
{
    if (ends->version == 6) {
        char text[INET6_ADDRSTRLEN];
        buffer_add_text(out, inet_ntop(AF_INET6, ends->addresses[side], text, sizeof text));
        return;
    }
    uint8_t *to = buffer_room(out, INET_ADDRSTRLEN);
    for (const uint8_t *byte = ends->addresses[side]; byte < ends->addresses[side] + 4; byte++) {
        *to = (uint8_t)('0' + *byte / 100);
        to += *byte >= 100;
        *to = (uint8_t)('0' + *byte / 10 % 10);
        to += *byte >= 10;
        *to++ = (uint8_t)('0' + *byte % 10);
        *to++ = '.';
    }
    out->size = (size_t)(to - 1 - out->data);
}

static void write_flow(const struct tap_record_head *head, struct buffer *out)
{
    buffer_add_text(out, ",\"src_ip\":\"");
    write_address(&head->ends, 0, out);
    buffer_add_text(out, "\",\"src_port\":");
    json_write_count(out, head->ends.ports[0]);
    buffer_add_text(out, ",\"dest_ip\":\"");
    write_address(&head->ends, 1, out);
    buffer_add_text(out, "\",\"dest_port\":");
    json_write_count(out, head->ends.ports[1]);
    buffer_add_text(out, ",\"proto\":\"TCP\",\"app_proto\":\"");
    buffer_add_text(out, app_name(head->app));
    buffer_add_text(out, "\",\"community_id\":\"");
    buffer_add_text(out, head->community_id.text);
    buffer_add_text(out, head->partial ? "\",\"partial\":true" : "\"");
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

static void write_http(const struct tap_record *record, struct buffer *out)
{
    buffer_add_text(out, ",\"http\":{");
    write_value("\"hostname\":", record->notes[NOTE_HOST], out);
    write_value("\"url\":", record->notes[NOTE_URL], out);
    write_value("\"http_method\":", record->notes[NOTE_METHOD], out);
    write_value("\"http_content_type\":", header_token(record->notes[NOTE_TYPE]), out);
    if (record->head.status) {
        write_comma(out);
        buffer_add_text(out, "\"status\":");
        json_write_count(out, record->head.status);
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

static void write_email(const struct tap_record *record, struct decoder *decoder,
                        struct buffer *out)
{
    const struct mail_outline *mail = &decoder->bodies.outline;
    struct bytes sender = record->notes[NOTE_SENDER], recipients = record->notes[NOTE_RECIPIENTS];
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

void tap_fields_write(const struct tap_record *record, struct decoder *decoder, struct buffer *out)
{
    write_flow(&record->head, out);
    if (record->head.app == APP_HTTP)
        write_http(record, out);
    else if (record->head.app != APP_TREC)
        write_email(record, decoder, out);
}
