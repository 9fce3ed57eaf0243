/* Which format is this? */
#pragma once

#include "core/format/framer.h"

/* Sets the framer's format from the start of its stream, and its rejection too if the stream is no
 * text. False when it needs more of the stream, which it never does `at_end`. */
bool sniff(struct framer *framer, struct bytes start, bool at_end);
