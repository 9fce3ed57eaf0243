/* Framing that other formats borrow. */
#pragma once

#include "format/framer.h"

/* Every line is a record, with its line ending. */
size_t line_find_start(struct framer *framer, struct bytes input, bool at_end);
size_t line_find_end(struct framer *framer, struct bytes input, bool at_end);

/* The whole input is one record, even if it is empty. */
size_t whole_find_start(struct framer *framer, struct bytes input, bool at_end);
size_t whole_find_end(struct framer *framer, struct bytes input, bool at_end);
