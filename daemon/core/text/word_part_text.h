/* Parts of words as people read them: "wir-" starts a word, "-ire-" lies anywhere in one, and "##a"
 * is the shape of two digits and a letter. No token has those signs, so a spelling gives its key.
 */
#pragma once

#include "core/base/buffer.h"
#include "kernels/word_parts.h"

/* Of a token as spelled. */
struct stem stem_of(struct bytes token);

/* A part may end or start within an accented letter, and then this is not UTF-8. */
void word_part_spell(struct word_part part, struct buffer *out);

/* False if it is the spelling of whole tokens. */
bool word_part_parse(struct bytes spelling, struct word_part *part);
