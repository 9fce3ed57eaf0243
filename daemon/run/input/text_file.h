#pragma once

#include "core/base/buffer.h"

/* Reads all of a file that a person wrote, or "-", as UTF-8, however it was saved. `charset` may be
 * NULL. Free the text even on failure. */
bool text_file_read(const char *path, const char *charset, size_t limit, struct buffer *text,
                    struct error *error);
