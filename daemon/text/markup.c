#include "text/markup.h"

#include "kernels/glyph.h"
#include "text/entity.h"

static void add_decoding_entities(struct bytes text, struct buffer *out)
{
    while (text.size) {
        size_t plain = bytes_find(text, 0, '&');
        buffer_add(out, text.at, plain);
        text = bytes_after(text, plain);
        if (text.size)
            text = bytes_after(text, entity_decode(text, out));
    }
}

static size_t find_tag(struct bytes markup)
{
    size_t at = bytes_find(markup, 0, '<');
    while (at < markup.size && !(at + 1 < markup.size && tag_opens_with(markup.at[at + 1])))
        at = bytes_find(markup, at + 1, '<');
    return at;
}

void markup_strip(struct bytes markup, struct buffer *out)
{
    while (markup.size) {
        size_t tag = find_tag(markup);
        add_decoding_entities(bytes_first(markup, tag), out);
        markup = bytes_after(markup, bytes_find(markup, tag, '>') + 1);
        if (markup.size && !byte_is_space(markup.at[0]) && out->size &&
            !byte_is_space(out->data[out->size - 1]))
            buffer_add_byte(out, ' ');
    }
}
