/* What sniffing needs to know of mail. */
#pragma once

#include "core/base/bytes.h"

/* Whether `text` starts with the line that opens a message in an mbox. */
bool mbox_is_separator(struct bytes text);

/* How many of the fields that start `text` are ones that mail has. */
size_t mail_count_known_fields(struct bytes text);

/* Whether a blank line follows those fields. */
bool mail_has_body(struct bytes text);
