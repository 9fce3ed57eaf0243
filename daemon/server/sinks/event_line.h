/* Reads and shortens an event that is already rendered. Its line is our own compact JSON, so a
 * short scan will do, and every value that stays keeps its exact bytes. */
#pragma once

#include "core/base/buffer.h"

/* The JSON of a top-level field; empty if there is none. */
struct bytes event_line_field(struct bytes line, const char *name);

/* Takes the largest fields out of the line, which has no line break, until it fits, and lists them
 * under "omitted". False if even the essential ones are too much. */
bool event_line_shorten(struct buffer *line, size_t limit);
