/* A document from a tap travels as a parcel: an envelope, some notes, and the body as it was on the
 * wire. Parcels never leave the process, so the layout may change. */
#pragma once

#include "core/format/format.h"
#include "run/tap/community_id.h"

enum note {
    NOTE_HOST,
    NOTE_URL,
    NOTE_METHOD,
    NOTE_TYPE,
    NOTE_CODINGS,
    NOTE_SENDER,
    NOTE_RECIPIENTS, /* each followed by a line feed */
    NOTE_REJECTION,
    NOTE_COUNT
};

struct envelope {
    uint64_t size; /* of the whole parcel */
    uint64_t time, stream, seq;
    struct endpoints ends;
    struct community_id community_id;
    uint16_t note_sizes[NOTE_COUNT];
    uint16_t status; /* of an HTTP response */
    uint8_t app;     /* enum app */
    uint8_t reject;  /* enum reject_code */
    bool partial;
};

struct parcel {
    struct envelope envelope;
    struct bytes notes[NOTE_COUNT];
    struct bytes body;
};

/* Appends the parcel. More of its body may follow, and its envelope may be written again. */
void parcel_pack(const struct parcel *parcel, struct buffer *out);

/* `packed` has at least an envelope. Whatever else is cut off comes out empty. */
struct parcel parcel_unpack(struct bytes packed);

/* A stream of parcels. Only a spool gives one: it is never read from a file or a socket. */
extern const struct format parcel_format;
