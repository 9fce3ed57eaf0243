/* A JSON object becomes a document. These are jsonl_format's decoders. */
#pragma once

#include "core/format/format.h"

bool json_decode(const struct layout *layout, struct bytes record, struct decoder *decoder,
                 struct document *document);
bool json_decode_alike(const struct layout *layout, struct bytes record, struct decoder *decoder,
                       struct document *document);
