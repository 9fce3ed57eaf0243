/* The reverse of a source: UTF-8 goes in, and is encoded, compressed and written. */
#pragma once

#include <zlib.h>
#include <zstd.h>

#include "core/text/charset.h"
#include "core/text/unpack.h"

struct sink {
    int fd;
    const char *name;
    iconv_t converter;
    z_stream *gzip;
    ZSTD_CCtx *zstd;
    struct buffer waiting, encoded;
};

/* `name` is for messages. The sink does not own the descriptor. */
struct sink sink_start(int fd, const char *name, enum packing packing);

/* For all that is added from now on. */
void sink_set_charset(struct sink *sink, const char *charset);

bool sink_add(struct sink *sink, struct bytes bytes, struct error *error);

/* With `at_end`, it ends the compressed stream too. */
bool sink_flush(struct sink *sink, bool at_end, struct error *error);
void sink_free(struct sink *sink);
