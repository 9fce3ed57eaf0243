/* Archives and compressed files, by way of libarchive. Nothing is ever written to disk. */
#pragma once

#include "core/extract/extractor.h"

enum unread compressed_read(struct extractor *extractor, const struct stored_file *file,
                            struct buffer *out);

/* Each member becomes a part. */
enum unread archive_read(struct extractor *extractor, struct bytes data, struct buffer *out);

/* Goes through an archive's members. */
struct members {
    struct extractor *extractor;
    struct archive *archive;
    struct archive_entry *entry;
    locale_t outer_locale;
    bool can_skip;       /* a member without unpacking it */
    enum unread stopped; /* why the rest cannot be read */
    struct bytes name;
    struct buffer data;
};

/* This one takes only a zip with a sound directory, and is false for any other. Close it even then.
 */
bool members_open_zip(struct members *members, struct extractor *extractor, struct bytes data);

bool members_next(struct members *members);

/* Unpacks the present member, as far as the budget allows. It lasts until the next is unpacked. */
struct stored_file members_unpack(struct members *members);

/* Returns why they were not all seen, if so. */
enum unread members_close(struct members *members);
