#include "core/text/unpack.h"

#include <brotli/decode.h>
#include <zstd.h>
#include <zstd_errors.h>
#define ZLIB_CONST
#include <zlib.h>

#include "core/base/option.h"
#include "kernels/glyph.h"

#define BODY_WINDOW_BITS 25

struct unpacker {
    enum packing packing;
    bool within; /* a member or frame */
    bool ended_one;
    z_stream zlib;
    ZSTD_DCtx *zstd;
    BrotliDecoderState *brotli;
};

static const char *const names[] = {"plain", "gzip", "zstd", "deflate", "deflate", "brotli"};

enum packing packing_of(struct bytes start)
{
    uint32_t magic = (uint32_t)text_peek(start.at, bytes_end(start), 4);
    if ((magic & 0xffffff) == 0x088b1f)
        return PACKING_GZIP;
    bool skippable = (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    return magic == ZSTD_MAGICNUMBER || skippable ? PACKING_ZSTD : PACKING_NONE;
}

struct unpacker *unpacker_new(enum packing packing, int window_bits)
{
    struct unpacker *unpacker = memory_new(1, sizeof *unpacker);
    unpacker->packing = packing;
    if (packing == PACKING_ZSTD) {
        unpacker->zstd = memory_check(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(unpacker->zstd, ZSTD_d_windowLogMax, window_bits);
    } else if (packing == PACKING_BROTLI) {
        unpacker->brotli = memory_check(BrotliDecoderCreateInstance(NULL, NULL, NULL));
    } else {
        int header = packing == PACKING_GZIP   ? MAX_WBITS + 16
                     : packing == PACKING_ZLIB ? MAX_WBITS
                                               : -MAX_WBITS;
        memory_check(inflateInit2(&unpacker->zlib, header) == Z_OK ? unpacker : NULL);
    }
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    ZSTD_freeDCtx(unpacker->zstd);
    BrotliDecoderDestroyInstance(unpacker->brotli);
    inflateEnd(&unpacker->zlib);
    free(unpacker);
}

/* Otherwise the data would get the blame. */
static void exit_if(bool is_out_of_memory)
{
    if (is_out_of_memory)
        memory_check(NULL);
}

/* Each step returns what is wrong, or NULL. */
static const char *step_zlib(struct unpacker *unpacker, struct bytes *in, uint8_t *out, size_t room,
                             size_t *made)
{
    z_stream *zlib = &unpacker->zlib;
    while (unpacker->ended_one && !unpacker->within && in->size && in->at[0] == 0) /* padding */
        *in = bytes_after(*in, 1);
    if (!unpacker->within && in->size == 0)
        return NULL;
    zlib->next_in = in->at;
    zlib->avail_in = (uInt)LESSER(in->size, GIB);
    zlib->next_out = out;
    zlib->avail_out = (uInt)LESSER(room, GIB);
    int status = inflate(zlib, Z_NO_FLUSH);
    exit_if(status == Z_MEM_ERROR);
    *in = bytes_between(zlib->next_in, bytes_end(*in));
    *made = (size_t)(zlib->next_out - out);
    unpacker->within = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(zlib);
    if (status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR)
        return NULL;
    return zlib->msg ? zlib->msg : zError(status);
}

static const char *step_zstd(struct unpacker *unpacker, struct bytes *in, void *out, size_t room,
                             size_t *made)
{
    if (!unpacker->within && in->size == 0)
        return NULL;
    ZSTD_inBuffer from = {in->at, in->size, 0};
    ZSTD_outBuffer to = {out, room, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &to, &from);
    exit_if(ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation);
    *in = bytes_after(*in, from.pos);
    *made = to.pos;
    unpacker->within = status != 0;
    /* It takes many calls without input as a fault, but ours only come from waiting for a peer. */
    bool idle = from.size == 0 && to.pos == 0;
    return ZSTD_isError(status) && !idle ? ZSTD_getErrorName(status) : NULL;
}

static const char *step_brotli(struct unpacker *unpacker, struct bytes *in, uint8_t *out,
                               size_t room, size_t *made)
{
    size_t left = room;
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(unpacker->brotli, &in->size, &in->at, &left, &out, NULL);
    *made = room - left;
    unpacker->within = result != BROTLI_DECODER_RESULT_SUCCESS;
    BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(unpacker->brotli);
    exit_if(code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES &&
            code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES);
    return result == BROTLI_DECODER_RESULT_ERROR ? BrotliDecoderErrorString(code) : NULL;
}

bool unpacker_step(struct unpacker *unpacker, struct bytes *in, uint8_t *out, size_t room,
                   size_t *made, struct rejection *rejection)
{
    size_t before = in->size;
    *made = 0;
    const char *fault = unpacker->zstd     ? step_zstd(unpacker, in, out, room, made)
                        : unpacker->brotli ? step_brotli(unpacker, in, out, room, made)
                                           : step_zlib(unpacker, in, out, room, made);
    unpacker->ended_one |= !unpacker->within && (in->size < before || *made);
    return !fault || reject(rejection, REJECT_MALFORMED, "the %s data cannot be unpacked: %s",
                            names[unpacker->packing], fault);
}

bool unpacker_may_end(const struct unpacker *unpacker, struct rejection *rejection)
{
    return !unpacker->within || reject(rejection, REJECT_TRUNCATED, "the %s data is truncated",
                                       names[unpacker->packing]);
}

bool unpack_all(enum packing packing, struct bytes in, size_t limit, struct buffer *out,
                struct rejection *rejection)
{
    struct unpacker *unpacker = unpacker_new(packing, BODY_WINDOW_BITS);
    const size_t start = out->size, step = 256 * KIB;
    bool good = true;
    for (size_t made = 1, before = 0;
         good && (made || in.size != before) && out->size - start <= limit;) {
        before = in.size;
        good = unpacker_step(unpacker, &in, buffer_room(out, step), step, &made, rejection);
        out->size += made;
    }
    good |= unpacker->ended_one; /* servers append junk */
    good = good && (out->size > start || unpacker_may_end(unpacker, rejection));
    unpacker_free(unpacker);
    return good && (out->size - start <= limit ||
                    reject(rejection, REJECT_TOO_LARGE,
                           "unpacked, the document exceeds max_document_bytes (%s)",
                           size_text(limit).text));
}
