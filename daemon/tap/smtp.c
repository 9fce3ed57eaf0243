/* SMTP and LMTP. Only the client is read, because the server's replies may not be on the tap. The
 * speaker's `head` holds the sender and then the recipients, a line each. */
#include "tap/session.h"

#define MOST_ENVELOPE_BYTES (8 * KIB)

enum state {
    IN_COMMANDS,
    IN_CHUNK,
    IN_LAST_PART, /* DATA, or the last chunk */
};

static bool is_chunk(struct bytes line, uint64_t *size)
{
    return bytes_start_caseless(line, "BDAT ") && take_word(&line).size &&
           bytes_as_count(take_word(&line), 10, size);
}

static enum role recognise(struct bytes line)
{
    uint64_t size;
    bool fits = bytes_start_caseless(line, "EHLO ") || bytes_start_caseless(line, "HELO ") ||
                bytes_start_caseless(line, "LHLO ") || bytes_start_caseless(line, "MAIL FROM:") ||
                bytes_start_caseless(line, "RCPT TO:") || bytes_start_with(line, "DATA\r\n") ||
                is_chunk(line, &size);
    return fits ? ROLE_CLIENT : ROLE_NONE;
}

static bool resumes(enum role role, struct bytes line)
{
    return role == ROLE_CLIENT && (recognise(line) || is_one_of(bytes_chomp(line), "QUIT RSET"));
}

/* Of `MAIL FROM:<a@b> SIZE=9`, the address. */
static void note_address(struct speaker *speaker, struct bytes line)
{
    bytes_cut(&line, ':');
    line = bytes_trim(line);
    struct bytes address = bytes_after(line, 1);
    address = bytes_start_with(line, "<") ? bytes_cut(&address, '>') : take_word(&line);
    if (speaker->head.size + address.size >= MOST_ENVELOPE_BYTES)
        return;
    buffer_add_bytes(&speaker->head, address);
    buffer_add_byte(&speaker->head, '\n');
}

static void open_mail(struct speaker *speaker)
{
    struct parcel parcel = {.envelope.app = APP_SMTP};
    parcel.notes[NOTE_RECIPIENTS] = buffer_bytes(&speaker->head);
    parcel.notes[NOTE_SENDER] = bytes_cut(&parcel.notes[NOTE_RECIPIENTS], '\n');
    document_open(speaker, &parcel);
}

static void start_data(struct speaker *speaker)
{
    speaker->state = IN_LAST_PART;
    speaker_expect_dotted(speaker);
}

static void start_chunk(struct speaker *speaker, struct bytes line, uint64_t size)
{
    if (speaker->state == IN_COMMANDS)
        open_mail(speaker);
    speaker->state = bytes_end_caseless(bytes_trim(line), " LAST") ? IN_LAST_PART : IN_CHUNK;
    speaker_expect_counted(speaker, size);
}

static void end_body(struct speaker *speaker)
{
    if (speaker->state != IN_LAST_PART)
        return;
    document_send(speaker, false);
    speaker->state = IN_COMMANDS;
    speaker->head.size = 0;
}

/* The gap took DATA or BDAT. */
static bool carry_on(struct speaker *speaker, struct bytes line)
{
    if (speaker->state == IN_COMMANDS)
        open_mail(speaker);
    speaker->document.is_partial = true;
    if (speaker->state == IN_COMMANDS) {
        start_data(speaker);
        speaker_hear(speaker, line);
        return true;
    }
    document_add(speaker, line);
    speaker->junk = 0;
    return false;
}

static bool hear_line(struct speaker *speaker, struct bytes line)
{
    if (speaker->role == ROLE_SERVER)
        return ascii_is_digit(line.at[0]);
    struct bytes rest = line, verb = bytes_first(take_word(&rest), speaker->continues ? 0 : 9);
    bool is_data = bytes_are_caseless(verb, "DATA") && bytes_trim(rest).size == 0;
    uint64_t size;
    if (speaker->is_lost && !is_data && !resumes(ROLE_CLIENT, line) &&
        (speaker->head.size || speaker->state))
        return carry_on(speaker, line);
    if (verb.size && is_chunk(line, &size)) {
        start_chunk(speaker, line, size);
    } else if (is_data) {
        open_mail(speaker);
        start_data(speaker);
        speaker->doubts = true; /* the server may refuse */
    } else if (bytes_are_caseless(verb, "RCPT")) {
        buffer_add(&speaker->head, "\n", speaker->head.size == 0);
        note_address(speaker, line);
    } else if (is_one_of(verb, "MAIL RSET QUIT EHLO HELO LHLO")) {
        document_send(speaker, true);
        speaker->state = IN_COMMANDS;
        speaker->head.size = 0;
        if (bytes_are_caseless(verb, "MAIL"))
            note_address(speaker, line);
    } else {
        return is_one_of(verb, "NOOP AUTH STARTTLS VRFY EXPN HELP XCLIENT XFORWARD");
    }
    return true;
}

const struct protocol smtp_protocol = {APP_SMTP, recognise, resumes, hear_line, end_body};
