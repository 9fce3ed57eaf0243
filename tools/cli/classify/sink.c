#include "tools/cli/classify/sink.h"

#include <unistd.h>

#include "core/base/file.h"
#include "run/process/console.h"

#define BLOCK_BYTES (128 * KIB)
#define GZIP_LEVEL 4 /* twice as fast as gzip's usual 6, for files a few per cent larger */

struct sink sink_start(int fd, const char *name, enum packing packing)
{
    struct sink sink = {fd, name};
    if (packing == PACKING_GZIP) {
        sink.gzip = memory_new(1, sizeof *sink.gzip);
        int status =
            deflateInit2(sink.gzip, GZIP_LEVEL, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
        memory_check(status == Z_OK ? sink.gzip : NULL);
    } else if (packing == PACKING_ZSTD) {
        sink.zstd = memory_check(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(sink.zstd, ZSTD_c_checksumFlag, 1);
    }
    return sink;
}

void sink_set_charset(struct sink *sink, const char *charset)
{
    if (charset && !sink->converter && strcmp(charset, "UTF-8") != 0)
        sink->converter = charset_open(charset, "UTF-8");
}

static bool write_out(const struct sink *sink, struct bytes bytes, struct error *error)
{
    if (sink->fd == STDOUT_FILENO)
        log_progress_end();
    return file_write(sink->fd, bytes) || fail(error, "cannot write %s: %m", sink->name);
}

static bool write_packed(struct sink *sink, struct bytes in, bool at_end, struct error *error)
{
    static uint8_t block[BLOCK_BYTES];
    ZSTD_inBuffer from = {in.at, in.size, 0};
    if (sink->gzip) {
        sink->gzip->next_in = (Bytef *)in.at;
        sink->gzip->avail_in = (uInt)in.size;
    }
    for (bool more = true; more;) {
        ZSTD_outBuffer to = {block, sizeof block, 0};
        if (sink->gzip) {
            sink->gzip->next_out = block;
            sink->gzip->avail_out = sizeof block;
            deflate(sink->gzip, at_end ? Z_FINISH : Z_NO_FLUSH);
            to.pos = sizeof block - sink->gzip->avail_out;
            more = to.pos == sizeof block;
        } else {
            size_t left =
                ZSTD_compressStream2(sink->zstd, &to, &from, at_end ? ZSTD_e_end : ZSTD_e_continue);
            if (ZSTD_isError(left))
                return fail(error, "cannot compress %s: %s", sink->name, ZSTD_getErrorName(left));
            more = at_end ? left > 0 : from.pos < from.size;
        }
        if (!write_out(sink, (struct bytes){block, to.pos}, error))
            return false;
    }
    return true;
}

/* What could not be read in the encoding cannot be written in it, and is left out. */
static struct bytes encode(struct sink *sink, struct bytes text, bool at_end)
{
    size_t room = 4 * text.size + 16;
    char *from = (char *)text.at, *start = (char *)buffer_room(&sink->encoded, room), *to = start;
    while (text.size && iconv(sink->converter, &from, &text.size, &to, &room) == (size_t)-1 &&
           text.size) {
        from++;
        text.size--;
    }
    if (at_end)
        iconv(sink->converter, NULL, NULL, &to, &room);
    return bytes_between((uint8_t *)start, (uint8_t *)to);
}

bool sink_flush(struct sink *sink, bool at_end, struct error *error)
{
    struct bytes bytes = buffer_bytes(&sink->waiting);
    sink->waiting.size = 0;
    if (sink->converter)
        bytes = encode(sink, bytes, at_end);
    if (sink->gzip || sink->zstd)
        return write_packed(sink, bytes, at_end, error);
    return bytes.size == 0 || write_out(sink, bytes, error);
}

bool sink_add(struct sink *sink, struct bytes bytes, struct error *error)
{
    buffer_add_bytes(&sink->waiting, bytes);
    return sink->waiting.size < BLOCK_BYTES || sink_flush(sink, false, error);
}

void sink_free(struct sink *sink)
{
    if (sink->converter)
        iconv_close(sink->converter);
    if (sink->gzip)
        deflateEnd(sink->gzip);
    free(sink->gzip);
    ZSTD_freeCCtx(sink->zstd);
    buffer_free(&sink->waiting);
    buffer_free(&sink->encoded);
    *sink = (struct sink){0};
}
