/* The findings of an index whose method can locate its matches. */
#pragma once

#include "core/model/index/method.h"
#include "core/model/kind.h"

/* For the document that was searched for last. The longest come first. */
void passages_write(struct searcher *searcher, const struct model_input *input,
                    const struct result_style *style, struct buffer *out);
