/* Text by way of another program. */
#pragma once

#include "core/extract/extractor.h"

enum unread converter_read(struct extractor *extractor, enum converter converter, struct bytes data,
                           struct buffer *out);

enum unread pdf_read(struct extractor *extractor, struct bytes data, struct buffer *out);
