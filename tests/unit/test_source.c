/* A source's gzip against zlib's, and what a source holds between reads. */
#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "run/input/source.h"
#include "tests/unit/support.h"

struct peer {
    struct bytes rest;
    size_t step;
    bool stays; /* connected, after the last byte */
};

static ssize_t read_peer(void *context, void *to, size_t size)
{
    struct peer *peer = context;
    struct bytes piece = bytes_first(peer->rest, LESSER(size, peer->step));
    peer->rest = bytes_after(peer->rest, piece.size);
    memcpy(to, piece.at, piece.size);
    errno = EAGAIN;
    return piece.size || !peer->stays ? (ssize_t)piece.size : -1;
}

static struct source source_of(struct peer *peer)
{
    return (struct source){.is_binary = true, .read = read_peer, .read_context = peer};
}

static void read_all(struct source *source, size_t step, struct buffer *out)
{
    do
        out->size += source_read(source, buffer_room(out, step), step);
    while (source->state == SOURCE_FLOWING);
}

static void add_member(uint64_t *seed, struct bytes text, struct buffer *out)
{
    gz_header header = {.extra = random_below(seed, 2) ? (Bytef *)"extra\0field" : NULL,
                        .extra_len = (uInt)random_below(seed, 12),
                        .name = random_below(seed, 2) ? (Bytef *)"name.jsonl" : NULL,
                        .comment = random_below(seed, 2) ? (Bytef *)"" : NULL,
                        .hcrc = (int)random_below(seed, 2)};
    uInt room = (uInt)text.size * 2 + 200;
    z_stream zlib = {(Bytef *)text.at, (uInt)text.size, 0, buffer_room(out, room), room};
    deflateInit2(&zlib, (int)random_below(seed, 7), Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
    deflateSetHeader(&zlib, &header);
    assert_int_equal(deflate(&zlib, Z_FINISH), Z_STREAM_END);
    out->size += zlib.total_out;
    deflateEnd(&zlib);
}

/* Returns what is wrong, or NULL. */
static const char *unpack_by_zlib(struct bytes in, struct buffer *out)
{
    z_stream zlib = {(Bytef *)in.at, (uInt)in.size};
    inflateInit2(&zlib, 31);
    int status;
    do {
        zlib.next_out = buffer_room(out, MIB);
        zlib.avail_out = MIB;
        status = inflate(&zlib, Z_NO_FLUSH);
        out->size += MIB - zlib.avail_out;
        for (; status == Z_STREAM_END && zlib.avail_in && !*zlib.next_in; zlib.avail_in--)
            zlib.next_in++;
        if (status == Z_STREAM_END && zlib.avail_in)
            status = inflateReset(&zlib);
    } while (status == Z_OK);
    const char *fault = status == Z_STREAM_END ? NULL : zlib.msg ? zlib.msg : "truncated";
    inflateEnd(&zlib);
    return fault;
}

static void gzip_agrees_with_zlib_on_sound_and_damaged_members(void **state)
{
    (void)state;
    static const size_t steps[] = {1, 7, 300, MIB}, rooms[] = {64, 1000, MIB};
    for (uint64_t round = 1; round <= 2000; round++) {
        uint64_t seed = round;
        struct buffer packed = {0}, wanted = {0}, got = {0};
        for (size_t members = 1 + random_below(&seed, 3); members--; wanted.size = 0) {
            random_text(&seed, random_below(&seed, round % 50 ? 200 : 30000), false, &wanted);
            add_member(&seed, buffer_bytes(&wanted), &packed);
            buffer_add(&packed, "\0\0\0", random_below(&seed, 4));
        }
        if (round % 3 == 1)
            packed.size = 4 + random_below(&seed, packed.size - 4);
        if (round % 3 == 2)
            buffer_room(&packed, 0)[-1 - (long)random_below(&seed, packed.size - 3)] ^=
                (uint8_t)(1U << random_below(&seed, 8));
        const char *fault = unpack_by_zlib(buffer_bytes(&packed), &wanted);
        struct peer peer = {buffer_bytes(&packed), RANDOM_ITEM(&seed, steps)};
        struct source source = source_of(&peer);
        read_all(&source, RANDOM_ITEM(&seed, rooms), &got);
        assert_int_equal(source.state, fault ? SOURCE_DAMAGED : SOURCE_ENDED);
        size_t common = LESSER(got.size, wanted.size);
        assert_memory_equal(buffer_text(&got), buffer_text(&wanted), common);
        /* ISA-L decodes up to three bytes at once, and finds some faults later than zlib. */
        if (!fault || round % 3 == 1)
            assert_in_range(wanted.size, got.size, got.size + (fault ? 2 : 0));
        else if (strstr(fault, "too far back"))
            assert_in_range(wanted.size, got.size, got.size + 260);
        source_free(&source);
        buffer_free(&packed);
        buffer_free(&wanted);
        buffer_free(&got);
    }
}

static void add_frame(size_t size, struct buffer *out)
{
    void *zeros = memory_new(size, 1);
    out->size += ZSTD_compress(buffer_room(out, KIB), KIB, zeros, size, 3);
    free(zeros);
}

static void a_dry_source_holds_only_what_an_unfinished_frame_needs(void **state)
{
    (void)state;
    uint64_t seed = 1;
    struct buffer packed[2] = {0}, got = {0};
    add_member(&seed, bytes_of("some text"), &packed[0]);
    add_frame(MIB, &packed[1]);
    for (size_t i = 0; i < 2; i++) {
        struct peer peer = {.step = MIB, .stays = true};
        struct source source = source_of(&peer);
        for (int frames = 0; frames < 2; frames++) {
            peer.rest = bytes_first(buffer_bytes(&packed[i]), packed[i].size - 1);
            read_all(&source, 1000, &got);
            assert_in_range(source_memory(&source), i ? MIB : 32 * KIB, 2 * MIB);
            peer.rest.size = 1;
            read_all(&source, 1000, &got);
            assert_int_equal(source.state, SOURCE_DRY);
            assert_int_equal(source_memory(&source), 0);
        }
        source_free(&source);
        buffer_free(&packed[i]);
    }
    assert_int_equal(got.size, 2 * (MIB + strlen("some text")));
    buffer_free(&got);
}

static void a_large_window_waits_while_memory_is_scarce(void **state)
{
    (void)state;
    struct buffer packed = {0}, got = {0};
    add_frame(10, &packed);
    add_frame(128 * KIB, &packed);
    add_frame(4 * MIB, &packed);
    add_frame(128 * KIB + 1, &packed);
    for (size_t step = 1; step <= 1000; step *= 10, got.size = 0) {
        struct peer peer = {buffer_bytes(&packed), step};
        struct source source = source_of(&peer);
        source.memory_is_scarce = true;
        for (int tries = 0; tries < 3; tries++) {
            read_all(&source, 1000, &got);
            assert_true(source_awaits_memory(&source) && !source_is_busy(&source));
            assert_int_equal(got.size, 10 + 128 * KIB);
            assert_in_range(source_memory(&source), 1, 128 * KIB);
        }
        source.memory_is_scarce = false;
        read_all(&source, 1000, &got);
        assert_false(source_awaits_memory(&source));
        assert_int_equal(source.state, SOURCE_ENDED);
        assert_int_equal(got.size, 11 + 256 * KIB + 4 * MIB);
        source_free(&source);
    }
    buffer_free(&packed);
    buffer_free(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_agrees_with_zlib_on_sound_and_damaged_members),
        cmocka_unit_test(a_dry_source_holds_only_what_an_unfinished_frame_needs),
        cmocka_unit_test(a_large_window_waits_while_memory_is_scarce),
    };
    return cmocka_run_group_tests_name("source", tests, NULL, NULL);
}
