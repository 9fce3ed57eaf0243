/* Which format is this? */
#pragma once

#include "format/framer.h"

/* Sets the framer's format from the start of its stream, and its rejection too if the stream is no
 * text. False when it needs more of the stream, which it never does `at_end`. */
bool sniff(struct framer *framer, struct bytes start, bool at_end);

/* False with a rejection that names the kind of file, if `start` begins a binary one. */
bool sniff_is_text(struct bytes start, struct rejection *rejection);
