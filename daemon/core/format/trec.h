/* What sniffing needs to know of TREC. */
#pragma once

#include "core/format/format.h"

/* Where the first document's opening tag starts; the size if there is none. */
size_t trec_find_opening(const struct read_options *options, struct bytes text);

/* Whether a stream that starts with `sample` holds TREC documents. */
bool trec_is_likely(const struct read_options *options, struct bytes sample);
