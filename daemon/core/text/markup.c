#include "core/text/markup.h"

#include "core/text/entity.h"
#include "kernels/glyph.h"

static void add_decoding_entities(struct bytes text, bool lenient, struct buffer *out)
{
    while (text.size) {
        size_t plain = bytes_find(text, 0, '&');
        buffer_add(out, text.at, plain);
        text = bytes_after(text, plain);
        if (text.size)
            text = bytes_after(text, entity_decode(text, lenient, out));
    }
}

static size_t find_tag(struct bytes markup)
{
    size_t at = bytes_start_with(markup, "<") ? 0 : bytes_find(markup, 0, '<');
    while (at < markup.size && !(at + 1 < markup.size && tag_opens_with(markup.at[at + 1])))
        at = bytes_find(markup, at + 1, '<');
    return at;
}

static bool starts_with_name(struct bytes text, const char *name)
{
    struct bytes after = bytes_after(text, strlen(name));
    return bytes_start_caseless(text, name) && (after.size == 0 || after.at[0] == '>' ||
                                                after.at[0] == '/' || byte_is_space(after.at[0]));
}

/* `tag` starts with one. If that opens something unseen, returns a place in the tag that closes it.
 */
static size_t skip_unseen(struct bytes tag, bool *comments_close)
{
    static const char *const unseen[] = {"script", "style", "template"};
    if (bytes_start_with(tag, "<!--") && *comments_close) {
        size_t end = bytes_search(tag, 2, "-->");
        *comments_close = end < tag.size; /* if not, it is a tag, and we need never look again */
        return *comments_close ? end : 0;
    }
    for (size_t i = 0; tag.size > 1 && i < COUNT_OF(unseen); i++) {
        if (byte_lower(tag.at[1]) != (uint8_t)unseen[i][0] ||
            !starts_with_name(bytes_after(tag, 1), unseen[i]))
            continue;
        size_t at = bytes_find(tag, 0, '>');
        bool after_bare_value = memchr(tag.at, '=', at) && !strchr("\"' ", tag.at[at - 2]);
        if (tag.at[at - 1] == '/' && !after_bare_value) /* XHTML's empty element */
            return 0;
        while ((at = bytes_search(tag, at, "</")) < tag.size &&
               !starts_with_name(bytes_after(tag, at + 2), unseen[i]))
            at += 2;
        return at;
    }
    return 0;
}

static void strip(struct bytes markup, bool is_html, struct buffer *out)
{
    for (bool comments_close = true; markup.size;) {
        size_t tag = find_tag(markup);
        add_decoding_entities(bytes_first(markup, tag), is_html, out);
        markup = bytes_after(markup, tag);
        markup = bytes_after(
            markup,
            bytes_find(markup, is_html ? skip_unseen(markup, &comments_close) : 0, '>') + 1);
        if (markup.size && !byte_is_space(markup.at[0]) && out->size &&
            !byte_is_space(out->data[out->size - 1]))
            buffer_add_byte(out, ' ');
    }
}

void markup_strip(struct bytes markup, struct buffer *out)
{
    strip(markup, false, out);
}

void html_visible_text(struct bytes html, struct buffer *out)
{
    strip(html, true, out);
}
