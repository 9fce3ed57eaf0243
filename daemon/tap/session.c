#include "tap/session.h"

static const struct protocol *const protocols[] = {&http_protocol, &smtp_protocol, &pop3_protocol,
                                                   &imap_protocol, &trec_protocol};

static bool is_encrypted(struct bytes start)
{
    bool is_tls = start.size >= 3 && start.at[0] >= 20 && start.at[0] <= 23 && start.at[1] == 3 &&
                  start.at[2] <= 4;
    return is_tls || bytes_start_with(start, "SSH-");
}

static const struct protocol *protocol_of(struct bytes line, enum role *role)
{
    for (size_t i = 0; line.size && line.at[0] < 0x7f && i < COUNT_OF(protocols); i++)
        if ((*role = protocols[i]->recognise(line)))
            return protocols[i];
    return NULL;
}

bool session_may_start(struct bytes segment)
{
    enum role role;
    return is_encrypted(segment) || protocol_of(segment, &role);
}

struct session *session_new(struct outlet *outlet, const struct endpoints *ends)
{
    struct session *session = memory_new(1, sizeof *session);
    session->outlet = outlet;
    session->ends = ends;
    session->speakers[0].session = session->speakers[1].session = session;
    return session;
}

void session_skip(struct session *session, enum tap_tally why)
{
    if (session->is_skipped)
        return;
    session->is_skipped = true;
    session->why_skipped = why;
    session->outlet->counts[why]++;
}

bool session_recognise(struct speaker *speaker, struct bytes line)
{
    struct session *session = speaker->session;
    enum role role;
    if (is_encrypted(line))
        session_skip(session, TALLY_FLOW_ENCRYPTED);
    else if (bytes_start_with(line, "PRI * HTTP/2"))
        session_skip(session, TALLY_FLOW_UPGRADED);
    if (session->is_skipped || !(session->protocol = protocol_of(line, &role)))
        return false;
    speaker->role = role;
    speaker_peer(speaker)->role = role == ROLE_CLIENT ? ROLE_SERVER : ROLE_CLIENT;
    return true;
}

void session_start_over(struct session *session)
{
    session->protocol = NULL;
    buffer_free(&session->queue);
    for (struct speaker *speaker = session->speakers; speaker < session->speakers + 2; speaker++) {
        document_send(speaker, true);
        speaker->mode = MODE_LINES;
        speaker->role = ROLE_NONE;
        speaker->state = 0;
        speaker->doubts = false;
        speaker->head.size = 0;
    }
}

void session_hear(struct session *session, int side, struct bytes data, uint32_t seq, uint32_t ack)
{
    struct speaker *speaker = &session->speakers[side];
    speaker->position = seq;
    speaker->ack = ack;
    if (!session->protocol && is_encrypted(data))
        session_skip(session, TALLY_FLOW_ENCRYPTED);
    speaker_hear_segment(speaker, data);
}

void session_gap(struct session *session, int side, uint64_t size)
{
    session->has_holes = true;
    speaker_gap(&session->speakers[side], size);
}

void session_end(struct session *session, int side)
{
    speaker_end(&session->speakers[side], true);
}

void session_free(struct session *session)
{
    for (int side = 0; side < 2; side++)
        speaker_end(&session->speakers[side], false);
    if (!session->protocol)
        session_skip(session, TALLY_FLOW_UNKNOWN);
    buffer_free(&session->queue);
    free(session);
}

size_t session_memory(const struct session *session)
{
    return sizeof *session + session->queue.capacity + speaker_memory(&session->speakers[0]) +
           speaker_memory(&session->speakers[1]);
}
