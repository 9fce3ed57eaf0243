/* What sniffing needs to know of mail. */
#pragma once

#include "core/base/bytes.h"

/* Whether `text` starts with the line that opens a message in an mbox. */
bool mbox_is_separator(struct bytes text);

/* Whether a message's header might start with this line. */
bool mail_may_start(struct bytes line);

/* Of a stream's start, which may be all that a sample holds, and may be that of a named file. */
bool mail_is_likely(struct bytes start, bool is_whole_sample, bool is_named);
