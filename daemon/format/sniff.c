/* A file is judged by its first 4 KiB. A socket or pipe may be waiting for an answer, so it is
 * judged by its first line that is not blank, or sooner where the rest cannot change the choice. */
#include "format/sniff.h"

#include "format/trec.h"

#define SAMPLE_BYTES 4096

/* clang-format off */
#define MAGIC(text) {(const uint8_t *)(text), sizeof(text) - 1}
static const struct {
    struct bytes magic;
    const char *kind;
} binary_kinds[] = {
    {MAGIC("%PDF-"),            "a PDF file"},
    {MAGIC("PK\3\4"),           "a ZIP archive or an Office document"},
    {MAGIC("\xd0\xcf\x11\xe0"), "an Office document"},
    {MAGIC("{\\rtf"),           "an RTF document"},
    {MAGIC("\x89PNG"),          "a PNG image"},
    {MAGIC("\xff\xd8\xff"),     "a JPEG image"},
    {MAGIC("GIF87a"),           "a GIF image"},
    {MAGIC("GIF89a"),           "a GIF image"},
    {MAGIC("II*\0"),            "a TIFF image"},
    {MAGIC("\177ELF"),          "a program"},
    {MAGIC("\3757zXZ"),         "xz-compressed data (pipe it through xz -dc)"},
    {MAGIC("BZh91AY"),          "bzip2-compressed data (pipe it through bzip2 -dc)"},
    {MAGIC("\x1f\x8b"),         "gzip-compressed data"},
    {MAGIC("\x28\xb5\x2f\xfd"), "zstd-compressed data"},
    {MAGIC("7z\xbc\xaf"),       "a 7-Zip archive"},
    {MAGIC("PAR1\x15"),         "a Parquet file"},
    {MAGIC("SQLite format 3\0"),"an SQLite database"},
    {MAGIC("\xd4\xc3\xb2\xa1"), "a packet capture"},
    {MAGIC("\n\r\r\n"),         "a packet capture"},
    {MAGIC("\x89GRMSFT\n"),     "a gramsift model"},
};
/* clang-format on */

/* Real text may hold a stray control character, but random bytes are a tenth controls. */
static bool is_full_of_controls(struct bytes sample)
{
    size_t controls = 0;
    for (size_t i = 0; i < sample.size; i++)
        controls += sample.at[i] < ' ' && !byte_is_space(sample.at[i]) && sample.at[i] != '\033';
    return controls >= 4 && controls > sample.size / 20;
}

bool sniff_is_text(struct bytes start, struct rejection *rejection)
{
    for (size_t i = 0; i < COUNT_OF(binary_kinds); i++) {
        struct bytes magic = binary_kinds[i].magic;
        if (bytes_equal(bytes_first(start, magic.size), magic))
            return reject(rejection, REJECT_NOT_TEXT, "this is %s, not text", binary_kinds[i].kind);
    }
    return !is_full_of_controls(bytes_first(start, SAMPLE_BYTES)) ||
           reject(rejection, REJECT_NOT_TEXT, "this is binary data, not text");
}

/* "[INFO] started" is a log line. */
static bool opens_json_array(struct bytes content)
{
    struct bytes inside = bytes_trim(bytes_after(content, 1));
    return bytes_start_with(content, "[") &&
           (inside.size == 0 || inside.at[0] == '{' || bytes_are(inside, "]"));
}

/* An XML declaration, a doctype or a comment says nothing yet. */
static bool is_prologue(struct bytes content)
{
    return bytes_start_with(content, "<?") || bytes_start_with(content, "<!");
}

static const struct format *choose(const struct framer *framer, struct bytes content)
{
    if (bytes_start_with(content, "{") || opens_json_array(content))
        return &jsonl_format;
    if (framer->layout.reading->doc_tag || trec_is_likely(framer->layout.reading, content))
        return &trec_format;
    return framer->origin == ORIGIN_FILE ? &text_format : &lines_format;
}

/* Cuts a live stream's sample to what decides its format. False if that has not all come. */
static bool cut_live_sample(const struct framer *framer, struct bytes *sample)
{
    struct bytes content = bytes_trim_start(*sample);
    size_t lead = sample->size - content.size, line = bytes_find(content, 0, '\n');
    size_t opening = trec_find_opening(framer->layout.reading, content);
    if (opening < content.size && (opening == 0 || is_prologue(content))) {
        line = bytes_find(content, opening, '>');
    } else if (is_prologue(content)) {
        return false;
    }
    sample->size = LESSER(lead + line + 1, sample->size);
    return line < content.size;
}

bool sniff(struct framer *framer, struct bytes start, bool at_end)
{
    struct bytes sample = bytes_first(start, SAMPLE_BYTES);
    bool complete = at_end || sample.size == SAMPLE_BYTES;
    if (framer->origin != ORIGIN_FILE)
        complete |= cut_live_sample(framer, &sample);
    if (!complete)
        return false;
    const struct format *format = choose(framer, bytes_trim_start(sample));
    bool structured = format != &text_format && format != &lines_format;
    framer->layout.format = format;
    if (!structured || bytes_start_with(sample, "{\\rtf"))
        sniff_is_text(sample, &framer->rejection);
    return true;
}
