/* Each layer reads from the one beneath. A layer with nothing to undo reads straight into the
 * caller's memory, so plain UTF-8 is never copied. */
#include "run/input/source.h"

#include <errno.h>
#include <unistd.h>

#include "core/base/utf8.h"
#include "core/text/binary.h"
#include "run/input/capture_file.h"

#define AHEAD_BYTES (64 * KIB)
#define GUESSED_BYTES (16 * MIB) /* after so much ASCII, the rest is taken for UTF-8 */
#define FILE_WINDOW_BITS 31      /* zstd --long=31 */
#define STRANGER_WINDOW_BITS 25
#define MAGIC_BYTES 4

typedef size_t layer(struct source *source, uint8_t *to, size_t size);

static size_t read_descriptor(struct source *source, uint8_t *to, size_t size)
{
    ssize_t got = source->read ? source->read(source, to, size) : read(source->fd, to, size);
    if (got == 0 && source->was_reset) {
        got = -1;
        errno = ECONNRESET;
    }
    if (got >= 0) {
        source->state = got ? SOURCE_FLOWING : SOURCE_ENDED;
        source->bytes_read += (size_t)got;
        return (size_t)got;
    }
    if (errno == EAGAIN || errno == EINTR) {
        source->state = SOURCE_DRY;
        return 0;
    }
    bool vanished = errno == ECONNRESET || errno == ETIMEDOUT || errno == EHOSTUNREACH ||
                    errno == EPIPE || errno == EPROTO;
    source->state = vanished ? SOURCE_CUT : SOURCE_DAMAGED;
    (void)reject(&source->failure, REJECT_TRUNCATED, "the input broke off: %m");
    return 0;
}

static struct bytes unread(const struct read_ahead *ahead)
{
    return bytes_after(buffer_bytes(&ahead->bytes), ahead->taken);
}

static void top_up(struct source *source, struct read_ahead *ahead, layer *beneath)
{
    if (ahead->beneath >= SOURCE_ENDED)
        return;
    buffer_drop_front(&ahead->bytes, ahead->taken);
    ahead->taken = 0;
    ahead->bytes.size += beneath(source, buffer_room(&ahead->bytes, AHEAD_BYTES), AHEAD_BYTES);
    ahead->beneath = source->state;
}

/* Sets the state that a layer shows, which lags behind the one beneath while it `has_more`. */
static void show_state(struct source *source, struct read_ahead *ahead, bool has_more)
{
    source->state = has_more ? SOURCE_FLOWING : ahead->beneath;
    ahead->has_more = has_more;
}

static size_t pass_through(struct source *source, struct read_ahead *ahead, layer *beneath,
                           uint8_t *to, size_t size)
{
    struct bytes given = bytes_first(unread(ahead), size);
    ahead->has_more = false;
    if (given.size == 0 && ahead->beneath < SOURCE_ENDED)
        return beneath(source, to, size);
    memcpy(to, given.at, given.size);
    ahead->taken += given.size;
    show_state(source, ahead, unread(ahead).size > 0);
    if (unread(ahead).size == 0) {
        buffer_free(&ahead->bytes);
        ahead->taken = 0;
    }
    return given.size;
}

/* No magic number has a line ending in it, so a client that sends one short line is not kept
 * waiting. */
static bool read_start(struct source *source, struct read_ahead *ahead, layer *beneath)
{
    top_up(source, ahead, beneath);
    struct bytes start = unread(ahead);
    return ahead->recognised = start.size >= MAGIC_BYTES || bytes_has(start, '\n') ||
                               ahead->beneath >= SOURCE_ENDED;
}

static size_t unpack(struct source *source, uint8_t *to, size_t size)
{
    struct read_ahead *ahead = &source->packed;
    struct bytes in = unread(ahead);
    size_t made = 0, step = 1, before = in.size;
    bool good = true;
    while (good && made < size && (step || in.size < before)) {
        before = in.size;
        good =
            unpacker_step(source->unpacker, &in, to + made, size - made, &step, &source->failure);
        made += step;
    }
    ahead->taken = ahead->bytes.size - in.size;
    show_state(source, ahead, made == size);
    if (!good ||
        (source->state == SOURCE_ENDED && !unpacker_may_end(source->unpacker, &source->failure)))
        source->state = SOURCE_DAMAGED;
    return made;
}

static size_t read_unpacked(struct source *source, uint8_t *to, size_t size)
{
    struct read_ahead *ahead = &source->packed;
    if (!ahead->recognised) {
        if (!read_start(source, ahead, read_descriptor))
            return 0;
        if ((source->packing = packing_of(unread(ahead))))
            source->unpacker = unpacker_new(
                source->packing, source->from_stranger ? STRANGER_WINDOW_BITS : FILE_WINDOW_BITS);
    } else if (source->unpacker && !ahead->has_more) {
        top_up(source, ahead, read_descriptor);
    }
    return source->unpacker ? unpack(source, to, size)
                            : pass_through(source, ahead, read_descriptor, to, size);
}

static void start_converting(struct source *source, const char *charset)
{
    source->may_guess = NULL;
    source->charset = charset;
    if (strcmp(charset, "UTF-8") == 0 || (source->converter = charset_open("UTF-8", charset)))
        return;
    source->encoded = (struct read_ahead){source->encoded.bytes, source->encoded.bytes.size,
                                          SOURCE_DAMAGED, true};
    (void)reject(&source->failure, REJECT_MALFORMED, "this system cannot convert from %s", charset);
}

static size_t convert(struct source *source, uint8_t *to, size_t size)
{
    struct read_ahead *ahead = &source->encoded;
    struct bytes in = unread(ahead);
    size_t made = charset_convert(source->converter, charset_unit(source->charset), &in,
                                  ahead->beneath >= SOURCE_ENDED, to, size);
    ahead->taken = ahead->bytes.size - in.size;
    show_state(source, ahead,
               in.size >= MAGIC_BYTES || (in.size && size - made < SOURCE_LEAST_READ));
    return made;
}

/* `text` has just been read. Returns how much of it stands as it is, and puts the rest back. */
static size_t watch_for_windows(struct source *source, struct bytes text)
{
    size_t ascii = ascii_prefix(text);
    if (ascii == text.size) {
        if (source->bytes_given > GUESSED_BYTES)
            source->may_guess = NULL;
        return ascii;
    }
    struct read_ahead *ahead = &source->encoded;
    struct buffer back = {0};
    size_t kept = ascii - (ascii > 0); /* what comes before a byte is evidence too */
    buffer_add_bytes(&back, bytes_after(text, kept));
    buffer_add_bytes(&back, unread(ahead));
    buffer_free(&ahead->bytes);
    *ahead = (struct read_ahead){back, 0, GREATER(ahead->beneath, source->state), true};
    source->must_guess = true;
    show_state(source, ahead, true);
    return kept;
}

/* A UTF-8 character may be cut short. */
static bool has_evidence(const struct read_ahead *ahead)
{
    struct bytes text = unread(ahead);
    return text.size >= 2 * MAGIC_BYTES || bytes_end_caseless(text, "\n") ||
           ahead->beneath >= SOURCE_ENDED;
}

static bool guess_charset(struct source *source)
{
    struct read_ahead *ahead = &source->encoded;
    if (!has_evidence(ahead))
        top_up(source, ahead, read_unpacked);
    if (!has_evidence(ahead)) {
        show_state(source, ahead, false);
        return false;
    }
    source->must_guess = false;
    source->may_guess = NULL;
    struct bytes sample = bytes_first(unread(ahead), AHEAD_BYTES);
    source->guess = charset_is_likely_windows_1252(sample) ? GUESS_WINDOWS
                    : charset_is_far_from_utf8(sample)     ? GUESS_UNKNOWN
                                                           : GUESS_UTF8;
    return true;
}

/* As the old Mac OS wrote them, and Excel for the Mac still can. */
static bool has_only_carriage_returns(struct bytes start)
{
    size_t second = bytes_find(start, bytes_find(start, 0, '\r') + 1, '\r');
    return second < start.size && !bytes_has(start, '\n') && is_text(start, &(struct rejection){0});
}

static void recognise_charset(struct source *source)
{
    struct bytes start = unread(&source->encoded);
    const char *wide = charset_of_wide_text(start);
    source->ends_lines_with_cr = !source->from_stranger && has_only_carriage_returns(start);
    if (bytes_start_with(start, UTF8_BYTE_ORDER_MARK))
        start_converting(source, charset_named(bytes_of("utf8")));
    else if (source->charset && (!wide || charset_unit(source->charset) == 1))
        start_converting(source, source->charset);
    else if (wide)
        start_converting(source, wide);
    else if (source->may_guess && !source->may_guess(source, start))
        source->may_guess = NULL;
}

static size_t read_spool(struct source *source, uint8_t *to, size_t size)
{
    size_t got = spool_read(source->spool, to, size);
    source->bytes_read += got;
    source->state = got                                                 ? SOURCE_FLOWING
                    : !spool_has_ended(source->spool, &source->failure) ? SOURCE_DRY
                    : source->failure.code                              ? SOURCE_DAMAGED
                                                                        : SOURCE_ENDED;
    return got;
}

static bool is_capture(const struct source *source)
{
    const struct read_options *read_options = source->tap ? source->tap->read_options : NULL;
    return read_options && !format_named(read_options->format) &&
           (read_options_ask_for_packets(read_options) ||
            capture_file_has_magic(unread(&source->encoded)));
}

/* All that has been read goes to the capture's thread, and its spool takes the descriptor's place.
 */
static void hand_over_to_tap(struct source *source)
{
    struct spool *spool = spool_new(SPOOL_WAITS, FILE_SPOOL_BYTES, &source->failure.why);
    if (!spool) {
        source->failure.code = REJECT_TRUNCATED;
        source->state = SOURCE_DAMAGED;
        return;
    }
    show_state(source, &source->encoded, true);
    *source =
        (struct source){spool_fd(spool), .spool = spool, .bytes_read = source->bytes_read,
                        .packing = source->packing, .capture = capture_file_start(source, spool)};
}

static size_t read_utf8(struct source *source, uint8_t *to, size_t size)
{
    struct read_ahead *ahead = &source->encoded;
    if (!ahead->recognised) {
        if (!read_start(source, ahead, read_unpacked))
            return 0;
        if (is_capture(source)) {
            hand_over_to_tap(source);
            return 0;
        }
        recognise_charset(source);
    } else if (source->must_guess) {
        if (!guess_charset(source))
            return 0;
    } else if (source->converter && !ahead->has_more) {
        top_up(source, ahead, read_unpacked);
    }
    if (source->converter)
        return convert(source, to, size);
    size_t got = pass_through(source, ahead, read_unpacked, to, size);
    return source->may_guess ? watch_for_windows(source, (struct bytes){to, got}) : got;
}

size_t source_read(struct source *source, uint8_t *to, size_t size)
{
    if (source->spool)
        return read_spool(source, to, size);
    if (source->is_binary)
        return pass_through(source, &source->encoded, read_unpacked, to, size);
    struct bytes got = {to, read_utf8(source, to, size)};
    bool is_start = source->bytes_given == 0;
    source->bytes_given += got.size;
    for (size_t at = 0; source->ends_lines_with_cr && (at = bytes_find(got, at, '\r')) < got.size;)
        to[at] = '\n';
    if (!is_start || !bytes_start_with(got, UTF8_BYTE_ORDER_MARK))
        return got.size;
    source->has_mark = true;
    got = bytes_after(got, strlen(UTF8_BYTE_ORDER_MARK));
    memmove(to, got.at, got.size);
    return got.size;
}

const char *source_guess_warning(const struct source *source)
{
    return source->guess == GUESS_WINDOWS
               ? "is not UTF-8, and was read as Windows-1252; --encoding names another"
               : "is not UTF-8, so words were lost; name its encoding with --encoding";
}

void source_free(struct source *source)
{
    capture_file_free(source->capture);
    spool_free(source->capture ? source->spool : NULL);
    unpacker_free(source->unpacker);
    if (source->converter)
        iconv_close(source->converter);
    buffer_free(&source->packed.bytes);
    buffer_free(&source->encoded.bytes);
    source->capture = NULL;
    source->unpacker = NULL;
    source->converter = NULL;
}
