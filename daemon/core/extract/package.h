/* A zip, which may be one document: Office Open XML, OpenDocument or EPUB. */
#pragma once

#include "core/extract/extractor.h"

struct extraction zip_read(struct extractor *extractor, struct bytes data, struct buffer *out);
