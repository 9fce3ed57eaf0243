#include "core/format/framer.h"
#include "tests/unit/support.h"

/* A line for each record: its error code, or its bytes. With no seed the input comes all at once.
 */
static struct buffer transcribe(const struct read_options *read_options, enum origin origin,
                                struct bytes input, uint64_t *seed)
{
    struct framer framer = framer_start((struct layout){read_options}, origin);
    struct buffer held = {0}, transcript = {0};
    for (bool at_end = false; !at_end;) {
        struct bytes piece = bytes_first(input, seed ? random_below(seed, 9) : input.size);
        at_end = input.size == 0;
        input = bytes_after(input, piece.size);
        buffer_add_bytes(&held, piece);
        for (bool found = true; found;) {
            struct frame frame;
            found = framer_next(&framer, buffer_bytes(&held), at_end, &frame);
            if (found)
                buffer_print(&transcript, "%s[%.*s]",
                             frame.rejection ? reject_code_name(frame.rejection->code) : "",
                             frame.rejection ? 0 : (int)frame.record.size, frame.record.at);
            buffer_drop_front(&held, frame.taken);
        }
        assert_true(!framer.layout.format ||
                    held.size <= read_options->max_document_bytes + 64 * KIB);
    }
    buffer_free(&held);
    framer_free(&framer);
    return transcript;
}

static void expect(const char *input, enum origin origin, const char *expected)
{
    const struct read_options read_options = {.max_document_bytes = 40};
    struct buffer transcript = transcribe(&read_options, origin, bytes_of(input), NULL);
    assert_bytes_equal(buffer_bytes(&transcript), bytes_of(expected));
    buffer_free(&transcript);
}

#define FORTY "0123456789012345678901234567890123456789"

static void records_are_found(void **state)
{
    (void)state;
    expect("a\n\nb", ORIGIN_SOCKET, "[a\n][\n][b]");
    expect("a\n\nb", ORIGIN_FILE, "[a\n\nb]");
    expect("", ORIGIN_FILE, "[]");
    expect("", ORIGIN_SOCKET, "");
    expect("[INFO] up\n", ORIGIN_SOCKET, "[[INFO] up\n]");
    expect("\n{\"a\":1}\r\n\n{broken\n{}", ORIGIN_SOCKET, "[{\"a\":1}\r\n][{broken\n][{}]");
    expect("[ {\"a\":\"}\\\"\"},\n{\"b\":[{}]} ]", ORIGIN_FILE,
           "[{\"a\":\"}\\\"\"}][{\"b\":[{}]}]");
    expect("{\n  \"a\": 1\n}\n{}\n", ORIGIN_PIPE, "[{\n  \"a\": 1\n}][{}\n]");
    expect("<?xml?>\n<doc id=1>a</DOC >junk<DOC><DOCNO>b</doc>", ORIGIN_SOCKET,
           "[<doc id=1>a</DOC >][<DOC><DOCNO>b</doc>]");
}

static void a_fault_costs_one_record(void **state)
{
    (void)state;
    expect("<DOC>a<DOC>b</DOC>c</DOC><DOC>d", ORIGIN_SOCKET,
           "truncated[][<DOC>b</DOC>]malformed[]truncated[]");
    expect(FORTY "\r\n" FORTY "!\nb\n", ORIGIN_SOCKET, "[" FORTY "\r\n]too_large[][b\n]");
    expect("<DOC>" FORTY FORTY "<DOC></DOC>", ORIGIN_FILE, "too_large[][<DOC></DOC>]");
    expect("[{},{\"a\":", ORIGIN_FILE, "[{}]truncated[]");
    expect("%PDF-1.7\nwords\n", ORIGIN_SOCKET, "not_text[]");
}

static void any_split_gives_the_same_records(void **state)
{
    static const char *const formats[] = {NULL,  "jsonl",    "trec", "lines", "text",
                                          "csv", "fasttext", "mbox", "warc"};
    static const char *const pieces[] = {
        "text,id\n",
        "a,",
        ",\"",
        "\",",
        "\"\"",
        ";",
        "\nFrom a Aug 1:00:00 x\n",
        "\nFrom ",
        "To: x\n",
        "WARC/1.0\r\nWARC-Type: response\r\nContent-Length: 9\r\n\r\n",
        "WARC/1.0\nContent-Length: 3\n\n",
        "\r\n\r\n",
        "__label__a ",
        "<DOC>",
        "</DOC>",
        "<doc n=1>",
        "</doc >",
        "<DOCNO>",
        "<",
        "</",
        "{",
        "}",
        "[",
        "]",
        ",",
        "\"",
        "\\",
        "\n",
        "\n",
        "\r\n",
        " ",
        "\n ",
        "word",
        "{\"a\":1}",
        "<?x?>",
        "\xef\xbb\xbf",
        FORTY};
    uint64_t seed = 1;
    (void)state;
    for (int round = 0; round < 200000; round++) {
        struct read_options read_options = {RANDOM_ITEM(&seed, formats),
                                            .max_document_bytes = round % 2 ? 50 : 5000};
        enum origin origin = (enum origin)random_below(&seed, 4);
        if (origin == ORIGIN_PIPE &&
            !read_options.format) /* it finds a table by what has arrived */
            origin = ORIGIN_SOCKET;
        struct buffer input = {0};
        for (size_t left = random_below(&seed, 30); left; left--)
            buffer_add_text(&input, RANDOM_ITEM(&seed, pieces));
        struct buffer whole = transcribe(&read_options, origin, buffer_bytes(&input), NULL);
        struct buffer split = transcribe(&read_options, origin, buffer_bytes(&input), &seed);
        if (!bytes_equal(buffer_bytes(&split), buffer_bytes(&whole)))
            print_error("input %s\n", buffer_text(&input));
        assert_bytes_equal(buffer_bytes(&split), buffer_bytes(&whole));
        buffer_free(&input);
        buffer_free(&whole);
        buffer_free(&split);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_are_found),
        cmocka_unit_test(a_fault_costs_one_record),
        cmocka_unit_test(any_split_gives_the_same_records),
    };
    return cmocka_run_group_tests_name("framer", tests, NULL, NULL);
}
