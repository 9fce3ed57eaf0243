#include "run/tap/tap_record.h"

#include "core/format/framer.h"
#include "core/text/http.h"
#include "core/text/mime.h"
#include "run/tap/fields.h"

#define LONGEST_NOTE (8 * KIB)

void parcel_pack(const struct parcel *parcel, struct buffer *out)
{
    struct envelope envelope = parcel->envelope;
    for (size_t i = 0; i < NOTE_COUNT; i++)
        envelope.note_sizes[i] = (uint16_t)LESSER(parcel->notes[i].size, LONGEST_NOTE);
    buffer_add(out, &envelope, sizeof envelope);
    for (size_t i = 0; i < NOTE_COUNT; i++)
        buffer_add(out, parcel->notes[i].at, envelope.note_sizes[i]);
    buffer_add_bytes(out, parcel->body);
}

struct parcel parcel_unpack(struct bytes packed)
{
    struct parcel parcel;
    memcpy(&parcel.envelope, packed.at, sizeof parcel.envelope);
    parcel.body = bytes_after(packed, sizeof parcel.envelope);
    for (size_t i = 0; i < NOTE_COUNT; i++) {
        parcel.notes[i] = bytes_first(parcel.body, parcel.envelope.note_sizes[i]);
        parcel.body = bytes_after(parcel.body, parcel.notes[i].size);
    }
    return parcel;
}

static size_t find_start(struct framer *framer, struct bytes input, bool at_end)
{
    (void)at_end;
    framer->inside = input.size >= sizeof(struct envelope);
    return 0;
}

static size_t find_end(struct framer *framer, struct bytes input, bool at_end)
{
    uint64_t size;
    (void)framer;
    memcpy(&size, input.at + offsetof(struct envelope, size), sizeof size);
    return size <= input.size ? size : at_end ? input.size : END_NOT_SEEN;
}

static bool decode_body(const struct layout *layout, const struct parcel *parcel,
                        struct decoder *decoder, struct document *document)
{
    size_t limit = layout->reading->max_document_bytes;
    if (parcel->envelope.app == APP_TREC)
        return trec_format.decode(layout, parcel->body, decoder, document);
    bool read =
        parcel->envelope.app == APP_HTTP
            ? http_read_content(&decoder->bodies, parcel->notes[NOTE_TYPE],
                                parcel->notes[NOTE_CODINGS], parcel->body, limit, &decoder->text,
                                &decoder->rejection)
            : mime_read(&decoder->bodies, parcel->body, limit, &decoder->text, &decoder->rejection);
    if (parcel->envelope.app != APP_HTTP && decoder->bodies.outline.message_id.size)
        document_set_id(document, decoder, decoder->bodies.outline.message_id);
    document->text = bytes_trim(buffer_bytes(&decoder->text));
    return read;
}

static bool decode(const struct layout *layout, struct bytes record, struct decoder *decoder,
                   struct document *document)
{
    if (record.size < sizeof(struct envelope)) /* it stands for a damaged capture file */
        return false;
    struct parcel parcel = parcel_unpack(record);
    const struct envelope *envelope = &parcel.envelope;
    bool read = decode_body(layout, &parcel, decoder, document);
    read |= envelope->partial && decoder->rejection.code == REJECT_TRUNCATED;
    decoder->fields.size = 0;
    tap_fields_write(&parcel, decoder, &decoder->fields);
    document->sighting =
        (struct sighting){envelope->app,  envelope->stream, envelope->seq,
                          envelope->time, parcel.body.size, buffer_bytes(&decoder->fields)};
    struct bytes why = parcel.notes[NOTE_REJECTION];
    return envelope->reject ? reject(&decoder->rejection, envelope->reject, "%.*s", (int)why.size,
                                     (const char *)why.at)
                            : read;
}

const struct format parcel_format = {"pcap",
                                     "packets",
                                     find_start,
                                     find_end,
                                     decode,
                                     .declares_charsets = true,
                                     .limits_itself = true};
