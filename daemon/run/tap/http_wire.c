/* HTTP/1: where its messages and their bodies lie. The speaker's `head` holds the first line and
 * the fields that matter, and `expected` the sequence number at which they began. */
#include "core/text/header.h"
#include "core/text/http.h"
#include "run/tap/http_queue.h"
#include "run/tap/session.h"

#define MOST_HEAD_BYTES (32 * KIB)

enum state {
    BETWEEN_MESSAGES,
    AFTER_KEPT_FIELD,
    AFTER_OTHER_FIELD,
    IN_BODY,
    BEFORE_CHUNK,
    IN_CHUNK, /* or before the line ending that follows it */
    IN_TRAILER,
    IN_LOOSE_BODY, /* the chunks' sizes were lost, so it runs to the next message */
    IN_HEADLESS_BODY,
    AFTER_CONNECT, /* which the server may not be seen to answer */
};

static bool resumes(enum role role, struct bytes line)
{
    return http_role_of(line) == role;
}

static bool is_whole_range(struct bytes range)
{
    uint64_t last, size;
    take_word(&range);
    return bytes_are(bytes_cut(&range, '-'), "0") &&
           bytes_as_count(bytes_cut(&range, '/'), 10, &last) && bytes_as_count(range, 10, &size) &&
           last + 1 == size;
}

static void open_body(struct speaker *speaker, const struct http_head *head)
{
    char joined[MOST_CODING_FIELDS * 96];
    struct bytes codings = head->codings[0];
    for (size_t i = 0, size = 0; head->coding_fields > 1 && i < head->coding_fields; i++) {
        size +=
            (size_t)sprintf(joined + size, "%s%.*s", i ? "," : "", BYTES_SHOWN(head->codings[i]));
        codings = bytes_of(joined);
    }
    enum http_coding coding = http_coding_of(codings);
    bool starts_late = head->status == 206 && !bytes_start_caseless(head->range, "bytes 0-");
    if (!http_type_is_text(head->type)) {
        document_skip(speaker, TALLY_BODY_NOT_TEXT);
    } else if (coding == CODING_UNKNOWN || (coding == CODING_PACKED && starts_late)) {
        document_skip(speaker, TALLY_BODY_CODING);
    } else {
        struct parcel parcel = {{.app = APP_HTTP, .status = (uint16_t)head->status},
                                {head->host, head->url, head->method, head->type, codings}};
        document_open(speaker, &parcel);
        speaker->document.is_packed = coding == CODING_PACKED;
        speaker->document.is_partial = head->status == 206 && !is_whole_range(head->range);
        speaker->document.scrutiny = coding == CODING_PACKED ? SCRUTINY_NONE
                                     : head->type.size       ? SCRUTINY_CLAIMED
                                                             : SCRUTINY_UNTYPED;
    }
}

static void start_body(struct speaker *speaker, const struct http_head *head, bool in_doubt)
{
    if (!head->is_chunked && head->length == 0)
        return;
    open_body(speaker, head);
    speaker->state = head->is_chunked ? BEFORE_CHUNK : IN_BODY;
    if (head->is_chunked)
        return;
    speaker->doubts = in_doubt;
    speaker_expect_counted(speaker, head->length);
}

static void end_message(struct speaker *speaker, bool is_partial)
{
    if (speaker->document.size)
        document_send(speaker, is_partial);
    document_discard(speaker);
    speaker->state = BETWEEN_MESSAGES;
}

static void start_request(struct speaker *speaker, struct http_head *head)
{
    http_queue_add(speaker, head);
    if (head->length == UNTIL_THE_END && !head->is_chunked)
        head->length = 0;
    start_body(speaker, head, head->expects_consent);
    if (bytes_are(head->method, "CONNECT") && head->length == 0)
        speaker->state = AFTER_CONNECT;
}

/* Without the request, it may have been HEAD. */
static void start_response(struct speaker *speaker, struct http_head *head)
{
    struct session *session = speaker->session;
    if (head->status == 101)
        session_skip(session, TALLY_FLOW_UPGRADED);
    if (head->status < 200)
        return;
    http_queue_match(speaker, (uint32_t)speaker->expected, head);
    if (bytes_are(head->method, "CONNECT") && head->status < 300) {
        session_start_over(session);
        return;
    }
    if (!bytes_are_caseless(head->method, "HEAD") && head->status != 204 && head->status != 304)
        start_body(speaker, head, !head->method.size || session->has_holes);
    if (head->method.size)
        http_queue_drop(session);
}

static void hear_field(struct speaker *speaker, struct bytes line)
{
    if (!speaker->continues && bytes_chomp(line).size == 0) {
        struct http_head head = http_head_parse(buffer_bytes(&speaker->head));
        speaker->state = BETWEEN_MESSAGES;
        (head.status ? start_response : start_request)(speaker, &head);
        return;
    }
    if (!speaker->continues && line.at[0] != ' ' && line.at[0] != '\t')
        speaker->state = http_field_matters(line) ? AFTER_KEPT_FIELD : AFTER_OTHER_FIELD;
    if (speaker->state == AFTER_KEPT_FIELD && speaker->head.size < MOST_HEAD_BYTES)
        buffer_add_bytes(&speaker->head, line);
}

static bool hear_first_line(struct speaker *speaker, struct bytes line)
{
    size_t start =
        !speaker->continues && resumes(speaker->role, line) ? 0 : http_find_first_line(line);
    if (start == line.size || !resumes(speaker->role, bytes_after(line, start)))
        return false;
    document_add(speaker, bytes_first(line, start));
    end_message(speaker, true);
    line = bytes_after(line, start);
    speaker->is_out_of_step |= speaker->is_lost;
    speaker->expected = speaker->position - (uint32_t)line.size;
    speaker->head.size = 0;
    buffer_add_bytes(&speaker->head, line);
    buffer_add(&speaker->head, "\n", !bytes_end_caseless(line, "\n"));
    speaker->state = AFTER_OTHER_FIELD;
    return true;
}

static bool is_chunk_size(struct bytes line, uint64_t *size)
{
    return bytes_as_count(header_token(line), 16, size);
}

static void lose_chunks(struct speaker *speaker)
{
    speaker->state = IN_LOOSE_BODY;
    speaker->is_lost = true;
    speaker->document.is_partial = document_is_open(&speaker->document);
}

/* The lines that look like the sizes of chunks are left out. */
static bool hear_loose(struct speaker *speaker, struct bytes line)
{
    uint64_t size;
    if (hear_first_line(speaker, line))
        return true;
    if (bytes_are(line, "0\r\n"))
        end_message(speaker, true);
    else if (line.size > 10 || !bytes_end_caseless(line, "\r\n") ||
             !bytes_as_count(bytes_chomp(line), 16, &size))
        document_add(speaker, line);
    speaker->junk = 0;
    return false;
}

static bool hear_chunk_line(struct speaker *speaker, struct bytes line)
{
    uint64_t size;
    if (bytes_trim(line).size == 0) {
        speaker->state = BEFORE_CHUNK;
    } else if (!is_chunk_size(line, &size)) {
        lose_chunks(speaker);
        return hear_loose(speaker, line);
    } else if (size == 0) {
        end_message(speaker, false);
        speaker->state = IN_TRAILER;
    } else {
        speaker->state = IN_CHUNK;
        speaker_expect_counted(speaker, size);
    }
    return true;
}

static bool hear_line(struct speaker *speaker, struct bytes line)
{
    switch (speaker->state) {
    case AFTER_KEPT_FIELD:
    case AFTER_OTHER_FIELD:
        hear_field(speaker, line);
        return true;
    case BEFORE_CHUNK:
    case IN_CHUNK:
        return hear_chunk_line(speaker, line);
    case IN_LOOSE_BODY:
        return hear_loose(speaker, line);
    default:
        if (hear_first_line(speaker, line))
            return true;
        if (speaker->state == AFTER_CONNECT) {
            session_start_over(speaker->session);
            return session_recognise(speaker, line) &&
                   speaker->session->protocol->hear_line(speaker, line);
        }
        if (speaker->state == BETWEEN_MESSAGES && bytes_trim(line).size) {
            document_skip(speaker, TALLY_BODY_HEADLESS);
            speaker->state = IN_HEADLESS_BODY;
            speaker->is_lost = true;
        }
        return speaker->state == IN_TRAILER && header_name_size(line);
    }
}

static void end_body(struct speaker *speaker)
{
    if (speaker->state == IN_BODY)
        end_message(speaker, false);
}

/* A header that lost its end still says what kind of body follows, if it had come that far. */
static void lose_place(struct speaker *speaker)
{
    if (speaker->state == AFTER_KEPT_FIELD || speaker->state == AFTER_OTHER_FIELD) {
        struct http_head head = http_head_parse(buffer_bytes(&speaker->head));
        speaker->state = BETWEEN_MESSAGES;
        head.is_chunked = true;
        if (head.type.size) {
            (head.status ? start_response : start_request)(speaker, &head);
            document_note_gap(speaker);
        }
    }
    if (speaker->state == BETWEEN_MESSAGES && speaker->role == ROLE_SERVER)
        http_queue_pass_over(speaker);
    if (speaker->state == BEFORE_CHUNK || speaker->state == IN_CHUNK)
        lose_chunks(speaker);
    else if (speaker->state != IN_LOOSE_BODY && speaker->state != IN_HEADLESS_BODY)
        end_message(speaker, true);
}

const struct protocol http_protocol = {APP_HTTP,  http_role_of, resumes,
                                       hear_line, end_body,     lose_place};
