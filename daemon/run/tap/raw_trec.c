/* A feed of TREC documents on its way to someone else. The speaker's `line` holds what is not yet
 * a record, and its `state` whether there is a gap in that. */
#include "core/format/framer.h"
#include "core/format/trec.h"
#include "run/tap/session.h"

#define LOOKED_AT 256

static enum role recognise(struct bytes line)
{
    static const struct reading usual = {0};
    line = bytes_trim_start(bytes_first(line, LOOKED_AT));
    bool opens = bytes_start_caseless(line, "<doc") && trec_find_opening(&usual, line) == 0;
    return opens ? ROLE_CLIENT : ROLE_NONE;
}

static bool resumes(enum role role, struct bytes line)
{
    (void)role;
    return recognise(line);
}

static void send_frame(struct speaker *speaker, const struct frame *frame, bool at_end)
{
    bool is_cut = frame->rejection && frame->rejection->code == REJECT_TRUNCATED;
    bool is_partial = speaker->state || (is_cut && at_end);
    document_open(speaker, &(struct parcel){.envelope.app = APP_TREC, .body = frame->record});
    speaker->document.is_partial = is_partial;
    if (frame->rejection && !(is_cut && is_partial))
        document_reject(speaker, frame->rejection);
    document_send(speaker, false);
    speaker->state = false;
}

void trec_hear(struct speaker *speaker, struct bytes data, bool at_end)
{
    struct buffer *held = &speaker->line;
    size_t taken = 0;
    buffer_add_bytes(held, data);
    for (bool found = true; found;) {
        struct frame frame;
        found =
            framer_next(speaker->framer, bytes_after(buffer_bytes(held), taken), at_end, &frame);
        if (found)
            send_frame(speaker, &frame, at_end);
        taken += frame.taken;
    }
    buffer_drop_front(held, taken);
    if (held->size == 0)
        buffer_free(held);
}

void trec_gap(struct speaker *speaker)
{
    trec_hear(speaker, bytes_of(" "), false);
    speaker->state = speaker->framer->inside;
}

/* Whatever the other end answers is no junk, however much of it there is. */
static bool hear_line(struct speaker *speaker, struct bytes line)
{
    if (!recognise(line))
        return true;
    speaker->mode = MODE_TREC;
    speaker->framer = memory_new(1, sizeof *speaker->framer);
    *speaker->framer = framer_start(
        (struct layout){speaker->session->outlet->setup->reading, &trec_format}, ORIGIN_SOCKET);
    speaker_hear(speaker, line);
    return true;
}

const struct protocol trec_protocol = {APP_TREC, recognise, resumes, hear_line};
