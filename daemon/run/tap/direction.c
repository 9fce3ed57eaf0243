#include "run/tap/direction.h"

#include "core/format/framer.h"
#include "core/text/binary.h"
#include "run/tap/session.h"

#define LONGEST_LINE (16 * KIB)
#define LINE_TAIL 256 /* of a longer line, kept in one piece because IMAP's meaning is there */
#define DOUBTED_BYTES 512
#define MOST_JUNK (4 * MIB)

struct bytes take_word(struct bytes *line)
{
    size_t size = 0;
    while (size < line->size && size < LONGEST_LINE && !byte_is_space(line->at[size]))
        size++;
    struct bytes word = bytes_first(*line, size);
    *line = bytes_after(*line, size);
    while (bytes_start_with(*line, " "))
        *line = bytes_after(*line, 1);
    return word;
}

bool is_one_of(struct bytes word, const char *list)
{
    for (struct bytes rest = bytes_of(list); rest.size;)
        if (bytes_equal_caseless(word, bytes_cut(&rest, ' ')))
            return true;
    return false;
}

struct speaker *speaker_peer(const struct speaker *speaker)
{
    struct speaker *both = speaker->session->speakers;
    return speaker == both ? both + 1 : both;
}

static void end_body(struct speaker *speaker)
{
    const struct protocol *protocol = speaker->session->protocol;
    speaker->mode = MODE_LINES;
    speaker->doubts = false;
    if (protocol->end_body)
        protocol->end_body(speaker);
}

void speaker_expect_counted(struct speaker *speaker, uint64_t size)
{
    speaker->mode = MODE_COUNTED;
    speaker->remaining = size;
    if (size == 0)
        end_body(speaker);
}

enum {
    DOT_MID_LINE,
    DOT_LINE_START,
    DOT_SEEN,
    DOT_AND_CR_SEEN
};

void speaker_expect_dotted(struct speaker *speaker)
{
    speaker->mode = MODE_DOTTED;
    speaker->dot_state = DOT_LINE_START;
}

static size_t hear_counted(struct speaker *speaker, struct bytes data)
{
    data = bytes_first(data, speaker->remaining);
    document_add(speaker, data);
    if (speaker->remaining != UNTIL_THE_END && (speaker->remaining -= data.size) == 0)
        end_body(speaker);
    return data.size;
}

/* Where the first line that starts with a dot starts, apart from the very first; or the size. */
static size_t find_dotted_line(struct bytes data)
{
    typedef uint8_t block __attribute__((vector_size(16)));
    size_t at = 1;
    for (; at + sizeof(block) <= data.size; at += sizeof(block)) {
        block before, here;
        uint64_t found[2];
        memcpy(&before, data.at + at - 1, sizeof before);
        memcpy(&here, data.at + at, sizeof here);
        here = (block)((before == '\n') & (here == '.'));
        memcpy(found, &here, sizeof found);
        if (found[0] | found[1])
            break;
    }
    while (at < data.size && (data.at[at - 1] != '\n' || data.at[at] != '.'))
        at++;
    return at;
}

/* A dot and a bare line feed end the body only for a peer that ends its commands so. Otherwise the
 * rest of a message could be hidden behind them. */
static size_t hear_dotted(struct speaker *speaker, struct bytes data)
{
    uint8_t state = speaker->dot_state, next = data.at[0];
    if ((state == DOT_LINE_START && next == '.') || (state == DOT_SEEN && next == '\r')) {
        speaker->dot_state++;
        return 1;
    }
    if (next == '\n' &&
        (state == DOT_AND_CR_SEEN || (state == DOT_SEEN && speaker->ends_with_lf))) {
        end_body(speaker);
        return 1;
    }
    data = bytes_first(data, find_dotted_line(data));
    if (state == DOT_AND_CR_SEEN)
        document_add(speaker, bytes_of("\r"));
    document_add(speaker, data);
    speaker->dot_state = bytes_end(data)[-1] == '\n' ? DOT_LINE_START : DOT_MID_LINE;
    return data.size;
}

/* Whoever is lost may be amid a long body, and it is worth reading on for the message after it. */
static size_t junk_weight(const struct speaker *speaker, struct bytes line)
{
    struct rejection unused;
    if (!speaker->is_lost)
        return 256;
    return is_text(line, &unused) ? 1 : speaker->session->protocol ? 16 : 256;
}

static void use_line(struct speaker *speaker, struct bytes line)
{
    struct session *session = speaker->session;
    bool is_whole = bytes_end_caseless(line, "\n");
    if (is_whole)
        speaker->ends_with_lf = !bytes_end_caseless(line, "\r\n");
    if (!session->protocol)
        session_recognise(speaker, line);
    bool makes_sense = session->protocol && session->protocol->hear_line(speaker, line);
    speaker->continues = !is_whole;
    speaker->is_lost &= !makes_sense || speaker->doubts;
    speaker->junk = makes_sense ? 0 : speaker->junk + line.size * junk_weight(speaker, line);
    if (speaker->junk > MOST_JUNK && speaker_peer(speaker)->mode == MODE_LINES)
        session_skip(session, TALLY_FLOW_UNKNOWN);
}

/* Uses all that is held but its last `kept` bytes. A protocol may hold other bytes meanwhile. */
static void use_held(struct speaker *speaker, size_t kept)
{
    struct buffer held = speaker->line;
    speaker->line = (struct buffer){0};
    use_line(speaker, (struct bytes){held.data, held.size - kept});
    speaker_hear(speaker, bytes_after(buffer_bytes(&held), held.size - kept));
    buffer_free(&held);
}

/* Where a command could start, TLS's first record shows that STARTTLS or CONNECT has succeeded. */
static bool starts_handshake(const struct speaker *speaker, struct bytes data)
{
    return data.at[0] == 22 && !speaker->line.size && !speaker->continues && !speaker->is_lost;
}

static size_t hear_lines(struct speaker *speaker, struct bytes data)
{
    struct buffer *held = &speaker->line;
    if (starts_handshake(speaker, data))
        session_skip(speaker->session, TALLY_FLOW_ENCRYPTED);
    data = bytes_first(data, LONGEST_LINE - held->size);
    size_t end = bytes_find(data, 0, '\n');
    struct bytes part = bytes_first(data, end + 1);
    speaker->position += (uint32_t)part.size;
    if (end < data.size && held->size == 0) {
        use_line(speaker, part);
        return part.size;
    }
    buffer_add_bytes(held, part);
    if (end < data.size ||
        (!speaker->session->protocol && trec_protocol.recognise(buffer_bytes(held))))
        use_held(speaker, 0);
    else if (held->size == LONGEST_LINE)
        use_held(speaker, LINE_TAIL);
    return part.size;
}

/* A body that was announced has not come, or its end was lost. */
static void give_up_body(struct speaker *speaker)
{
    if (speaker->document.size) {
        document_send(speaker, true);
        speaker->head.size = 0;
    }
    document_discard(speaker);
    speaker->mode = MODE_LINES;
    speaker->state = 0;
}

static void settle_doubt(struct speaker *speaker)
{
    struct buffer held = speaker->line;
    speaker->line = (struct buffer){0};
    speaker->doubts = false;
    if (speaker->session->protocol->resumes(speaker->role, buffer_bytes(&held)))
        give_up_body(speaker);
    speaker->position -= (uint32_t)held.size;
    speaker_hear(speaker, buffer_bytes(&held));
    buffer_free(&held);
}

static size_t hear_in_doubt(struct speaker *speaker, struct bytes data)
{
    size_t most =
        LESSER(speaker->mode == MODE_COUNTED ? speaker->remaining : SIZE_MAX, DOUBTED_BYTES);
    data = bytes_first(data, most - speaker->line.size);
    data = bytes_first(data, bytes_find(data, 0, '\n') + 1);
    buffer_add_bytes(&speaker->line, data);
    speaker->position += (uint32_t)data.size;
    if (speaker->line.size == most || bytes_end(data)[-1] == '\n')
        settle_doubt(speaker);
    return data.size;
}

void speaker_hear(struct speaker *speaker, struct bytes data)
{
    for (size_t taken; data.size && !speaker->session->is_skipped;
         data = bytes_after(data, taken)) {
        if (speaker->mode == MODE_LINES) {
            taken = hear_lines(speaker, data);
        } else if (speaker->mode == MODE_TREC) {
            trec_hear(speaker, data, false);
            taken = data.size;
        } else if (speaker->doubts) {
            taken = hear_in_doubt(speaker, data);
        } else {
            taken = (speaker->mode == MODE_COUNTED ? hear_counted : hear_dotted)(speaker, data);
            speaker->position += (uint32_t)taken;
        }
    }
}

static void use_leftovers(struct speaker *speaker)
{
    if (speaker->mode == MODE_LINES && speaker->line.size)
        use_held(speaker, 0);
    else if (speaker->doubts && speaker->line.size)
        settle_doubt(speaker);
}

/* Such as SOCKS or the second PROXY protocol, whose binary messages end no line. */
static bool is_prelude(struct bytes start)
{
    return start.at[0] < '\t' || bytes_start_with(start, "\r\n\r\n");
}

/* Whoever has lost their place can find it at the start of a segment, even in mid-line. */
void speaker_hear_segment(struct speaker *speaker, struct bytes data)
{
    const struct protocol *protocol = speaker->session->protocol;
    speaker->is_lost |= !speaker->has_spoken && is_prelude(data);
    speaker->has_spoken = true;
    if (speaker->mode == MODE_LINES && speaker->is_lost &&
        (protocol ? protocol->resumes(speaker->role, data) : session_may_start(data))) {
        use_leftovers(speaker);
        speaker->continues = false;
    }
    speaker_hear(speaker, data);
}

void speaker_gap(struct speaker *speaker, uint64_t size)
{
    const struct protocol *protocol = speaker->session->protocol;
    if (speaker->mode != MODE_LINES)
        use_leftovers(speaker);
    document_note_gap(speaker);
    if (speaker->mode == MODE_TREC) {
        trec_gap(speaker);
    } else if (speaker->mode == MODE_COUNTED && size <= speaker->remaining) {
        speaker->doubts = false;
        if (speaker->remaining != UNTIL_THE_END)
            speaker_expect_counted(speaker, speaker->remaining - size);
    } else if (speaker->mode == MODE_DOTTED) {
        speaker->dot_state = DOT_LINE_START;
        speaker->doubts = true;
    } else {
        speaker->mode = MODE_LINES;
        speaker->line.size = 0;
        speaker->is_lost = true;
        speaker->doubts = speaker->continues = false;
        if (protocol && protocol->lose_place)
            protocol->lose_place(speaker);
    }
}

void speaker_end(struct speaker *speaker, bool properly)
{
    if (!speaker->session->is_skipped)
        use_leftovers(speaker);
    if (speaker->mode == MODE_TREC)
        trec_hear(speaker, bytes_of(""), true);
    bool is_whole =
        properly && speaker->mode == MODE_COUNTED && speaker->remaining == UNTIL_THE_END;
    if (speaker->document.size)
        document_send(speaker, !is_whole);
    document_discard(speaker);
    speaker->mode = MODE_LINES;
    buffer_free(&speaker->line);
    buffer_free(&speaker->head);
    free(speaker->framer);
    speaker->framer = NULL;
}

void speaker_start_over(struct speaker *speaker)
{
    if (speaker->mode == MODE_TREC)
        buffer_free(&speaker->line);
    document_send(speaker, true);
    free(speaker->framer);
    speaker->framer = NULL;
    speaker->mode = MODE_LINES;
    speaker->role = ROLE_NONE;
    speaker->state = 0;
    speaker->doubts = false;
    speaker->head.size = 0;
}

size_t speaker_memory(const struct speaker *speaker)
{
    return speaker->line.capacity + speaker->head.capacity + speaker->document.parcel.capacity +
           (speaker->framer ? sizeof *speaker->framer : 0);
}
