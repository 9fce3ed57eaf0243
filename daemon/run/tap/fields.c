#include "run/tap/fields.h"

#include <arpa/inet.h>

#include "core/base/json_write.h"
#include "core/format/fields.h"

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

void tap_fields_write(const struct tap_record *record, struct decoder *decoder, struct buffer *out)
{
    write_flow(&record->head, out);
    if (record->head.app == APP_HTTP)
        http_fields_write(&(struct http_outline){record->notes[NOTE_HOST], record->notes[NOTE_URL],
                                                 record->notes[NOTE_METHOD],
                                                 record->notes[NOTE_TYPE], record->head.status},
                          out);
    else if (record->head.app != APP_TREC)
        mail_fields_write(decoder, record->notes[NOTE_SENDER], record->notes[NOTE_RECIPIENTS], out);
}
