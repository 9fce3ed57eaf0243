/* Outlook's winmail.dat: a message's body and its attachments. */
#pragma once

#include "core/extract/extractor.h"

enum unread tnef_read(struct extractor *extractor, struct bytes data, struct buffer *out);
