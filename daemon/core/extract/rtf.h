/* The text of an RTF document, with its headers, footers, notes, comments and text boxes. */
#pragma once

#include "core/extract/extractor.h"

enum unread rtf_read(struct extractor *extractor, struct bytes rtf, struct buffer *out);
