#include "run/tap/document.h"

#include "core/text/binary.h"
#include "run/tap/session.h"

#define USUAL_BYTES (4 * KIB)
#define MOST_RESERVED (32 * KIB) /* beyond what has come */
#define LARGEST_SPARE (8 * KIB)
#define JUDGED_BYTES (4 * KIB)
#define HEAD_BYTES (4 * KIB) /* of a rejected document, which may hold its id */

void outlet_free(struct outlet *outlet)
{
    while (outlet->spare_count)
        buffer_free(&outlet->spares[--outlet->spare_count]);
}

void document_open(struct speaker *speaker, const struct parcel *parcel)
{
    struct outlet *outlet = speaker->session->outlet;
    struct buffer *packed = &speaker->document.parcel;
    document_send(speaker, true);
    if (outlet->spare_count)
        *packed = outlet->spares[--outlet->spare_count];
    packed->size = 0;
    buffer_room(packed, USUAL_BYTES);
    parcel_pack(parcel, packed);
}

void document_discard(struct speaker *speaker)
{
    struct outlet *outlet = speaker->session->outlet;
    struct buffer *packed = &speaker->document.parcel;
    if (packed->data && packed->capacity <= LARGEST_SPARE && outlet->spare_count < SPARE_BUFFERS)
        outlet->spares[outlet->spare_count++] = *packed;
    else if (packed->data)
        buffer_free(packed);
    speaker->document = (struct open_document){0};
}

void document_skip(struct speaker *speaker, enum tap_tally why)
{
    speaker->session->outlet->counts[why]++;
    document_discard(speaker);
}

/* Servers call icons text/plain. */
static void skip_if_binary(struct speaker *speaker)
{
    struct open_document *document = &speaker->document;
    struct bytes start = bytes_first(
        bytes_after(buffer_bytes(&document->parcel), document->parcel.size - document->size),
        JUDGED_BYTES);
    struct rejection unused;
    if ((document->scrutiny == SCRUTINY_CLAIMED ? is_text_as_claimed : is_text)(start, &unused) ||
        charset_of_wide_text(start))
        document->scrutiny = SCRUTINY_NONE;
    else
        document_skip(speaker, TALLY_BODY_NOT_TEXT);
}

/* Growing a little at a time would copy most bytes twice. */
static void make_room(struct speaker *speaker, size_t size)
{
    struct buffer *parcel = &speaker->document.parcel;
    uint64_t likely = speaker->mode == MODE_COUNTED ? speaker->remaining : 3 * parcel->size;
    buffer_room(parcel, GREATER(size, LESSER(likely, MOST_RESERVED)));
}

void document_add(struct speaker *speaker, struct bytes data)
{
    struct open_document *document = &speaker->document;
    if (!document_is_open(document) || document->is_deaf)
        return;
    size_t limit = speaker->session->outlet->setup->reading->max_document_bytes;
    if (document->parcel.capacity - document->parcel.size <= data.size)
        make_room(speaker, data.size);
    buffer_add_bytes(&document->parcel, data);
    document->size += data.size;
    if (document->scrutiny && document->size >= JUDGED_BYTES)
        skip_if_binary(speaker);
    if (document->size > limit) {
        struct rejection rejection;
        reject_as_too_large(&rejection, limit);
        document_reject(speaker, &rejection);
    }
}

void document_note_gap(struct speaker *speaker)
{
    struct open_document *document = &speaker->document;
    if (!document_is_open(document))
        return;
    document->is_partial = true;
    document->is_deaf |= document->is_packed;
    if (document->size) /* so that two half words do not make a third */
        document_add(speaker, bytes_of("\n"));
}

void document_send(struct speaker *speaker, bool is_partial)
{
    struct open_document *document = &speaker->document;
    struct session *session = speaker->session;
    struct outlet *outlet = session->outlet;
    if (document->scrutiny)
        skip_if_binary(speaker);
    if (!document_is_open(document))
        return;
    if (!session->stream) {
        session->stream = ++*outlet->setup->streams_opened;
        session->community_id = community_id_of(*session->ends);
    }

    struct envelope envelope;
    memcpy(&envelope, document->parcel.data, sizeof envelope);
    envelope.size = document->parcel.size;
    envelope.time = session->time;
    envelope.stream = session->stream;
    envelope.seq = session->seq++;
    envelope.ends = *session->ends;
    envelope.community_id = session->community_id;
    if (speaker != session->speakers)
        endpoints_swap(&envelope.ends);
    envelope.partial = is_partial || document->is_partial;
    memcpy(document->parcel.data, &envelope, sizeof envelope);
    outlet->counts[TALLY_DROPPED] += !spool_add(outlet->spool, &document->parcel);
    document_discard(speaker);
}

void document_reject(struct speaker *speaker, const struct rejection *rejection)
{
    struct open_document old = speaker->document;
    struct parcel parcel = parcel_unpack(buffer_bytes(&old.parcel));
    parcel.envelope.reject = (uint8_t)rejection->code;
    parcel.notes[NOTE_REJECTION] = bytes_of(rejection->why.text);
    parcel.body = bytes_first(parcel.body, parcel.envelope.app == APP_HTTP ? 0 : HEAD_BYTES);
    speaker->document = (struct open_document){0};
    document_open(speaker, &parcel);
    document_send(speaker, old.is_partial);
    buffer_free(&old.parcel);
}
