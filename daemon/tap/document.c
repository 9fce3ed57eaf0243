#include "tap/document.h"

#include "tap/session.h"
#include "text/binary.h"

#define MOST_RESERVED (64 * KIB) /* on the sender's word */
#define USUAL_NOTES 256
#define JUDGED_BYTES (4 * KIB)
#define HEAD_BYTES (4 * KIB) /* of a rejected document, which may hold its id */

void document_open(struct speaker *speaker, const struct parcel *parcel, uint64_t likely_size)
{
    struct buffer *packed = &speaker->document.parcel;
    document_send(speaker, true);
    buffer_room(packed, sizeof parcel->envelope + USUAL_NOTES + LESSER(likely_size, MOST_RESERVED));
    parcel_pack(parcel, packed);
}

void document_discard(struct speaker *speaker)
{
    buffer_free(&speaker->document.parcel);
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

void document_add(struct speaker *speaker, struct bytes data)
{
    struct open_document *document = &speaker->document;
    if (!document_is_open(document) || document->is_deaf)
        return;
    size_t limit = speaker->session->outlet->setup->reading->max_document_bytes;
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
    if (!session->stream)
        session->stream = ++*outlet->setup->streams_opened;

    struct envelope envelope;
    memcpy(&envelope, document->parcel.data, sizeof envelope);
    envelope.size = document->parcel.size;
    envelope.time = session->time;
    envelope.stream = session->stream;
    envelope.seq = session->seq++;
    envelope.ends = *session->ends;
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
    document_open(speaker, &parcel, 0);
    document_send(speaker, old.is_partial);
    buffer_free(&old.parcel);
}
