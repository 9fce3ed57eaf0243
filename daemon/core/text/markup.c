#include "core/text/markup.h"

#include "core/text/entity.h"
#include "kernels/glyph.h"

#define CDATA_START "<![CDATA["
#define CDATA_END "]]>"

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

/* Each has its first eight letters. The commonest come first. */
typedef char tag_name[8];
static const tag_name inline_tags[] = {
    "font", "a",   "b",   "span", "i",      "strong", "u",    "em",   "o:p",  "small", "big",
    "sup",  "sub", "wbr", "s",    "strike", "tt",     "nobr", "code", "abbr", "cite",  "mark",
    "time", "del", "ins", "bdi",  "bdo",    "dfn",    "kbd",  "samp", "var",  "q",     "blink"};
static const tag_name breaking_tags[] = {
    "td",      "tr",       "br",       "p",        "div",      "table",  "img",    "li",
    "option",  "center",   "input",    "tbody",    "ul",       "hr",     "title",  "h1",
    "h2",      "h3",       "h4",       "h5",       "h6",       "th",     "ol",     "dd",
    "dl",      "dt",       "body",     "head",     "html",     "form",   "pre",    "blockquo",
    "select",  "button",   "label",    "textarea", "thead",    "tfoot",  "nav",    "header",
    "footer",  "section",  "article",  "aside",    "main",     "figure", "menu",   "figcapti",
    "caption", "address",  "details",  "summary",  "fieldset", "legend", "iframe", "optgroup",
    "dialog",  "noscript", "noframes", "marquee",  "svg",      "text",   "video",  "audio",
    "object",  "script",   "style",    "template", "rt",       "xmp",    "dir",    "hgroup"};

static bool is_among(const tag_name name, const tag_name *names, size_t count)
{
    size_t i = 0;
    while (i < count && memcmp(name, names[i], sizeof(tag_name)) != 0)
        i++;
    return i < count;
}

static bool separates_words(struct bytes tag, bool is_html)
{
    tag_name name = {0};
    if (bytes_start_with(tag, "<!--"))
        return false;
    tag = bytes_first(bytes_after(tag, bytes_start_with(tag, "</") ? 2 : 1), sizeof name);
    for (size_t i = 0; i < tag.size && tag.at[i] > ' ' && tag.at[i] != '>' && tag.at[i] != '/'; i++)
        name[i] = (char)byte_lower(tag.at[i]);
    return !is_among(name, inline_tags, COUNT_OF(inline_tags)) &&
           (!is_html || is_among(name, breaking_tags, COUNT_OF(breaking_tags)));
}

/* Only if the last quotation mark of some kind might open a value. */
static bool may_end_in_quotes(struct bytes start)
{
    for (const char *quote = "\"'"; *quote && start.size > strlen("<a="); quote++) {
        const uint8_t *last = memrchr(start.at, *quote, start.size);
        if (last && (last[-1] == '=' || byte_is_space(last[-1])))
            return true;
    }
    return false;
}

/* The place of the '>' that ends a tag. A quoted value may hold one, but a quote that is not closed
 * where a value could end must not swallow the text after it. */
static size_t find_tag_end(struct bytes tag)
{
    size_t end = bytes_find(tag, 0, '>');
    if (!may_end_in_quotes(bytes_first(tag, end)))
        return end;
    for (size_t at = 0; (at = bytes_find(bytes_first(tag, end), at, '=')) < end;) {
        struct bytes value = bytes_trim_start(bytes_after(tag, ++at));
        if (value.size == 0 || (value.at[0] != '"' && value.at[0] != '\''))
            continue;
        at = tag.size - value.size + bytes_find(value, 1, value.at[0]) + 1;
        if (at <= end)
            continue;
        if (at >= tag.size ||
            !(byte_is_space(tag.at[at]) || tag.at[at] == '>' || tag.at[at] == '/'))
            break;
        end = bytes_find(tag, at, '>');
    }
    return end;
}

struct stripper {
    bool is_html;
    bool comments_close; /* once one does not, it is a tag, and we need never look again */
    struct buffer *out;
};

/* The size of the tag that starts `tag`, with whatever it hides. */
static size_t measure_tag(struct stripper *stripper, struct bytes tag)
{
    static const char *const unseen[] = {"script", "style", "template"};
    if (bytes_start_with(tag, "<!--") && stripper->comments_close) {
        size_t end = bytes_search(tag, 2, "-->");
        if ((stripper->comments_close = end < tag.size))
            return end + strlen("-->");
    }
    size_t at = find_tag_end(tag);
    for (size_t i = 0; stripper->is_html && i < COUNT_OF(unseen); i++) {
        if (byte_lower(tag.at[1]) != (uint8_t)unseen[i][0] ||
            !starts_with_name(bytes_after(tag, 1), unseen[i]))
            continue;
        bool after_bare_value = memchr(tag.at, '=', at) && !strchr("\"' ", tag.at[at - 2]);
        if (tag.at[at - 1] == '/' && !after_bare_value) /* XHTML's empty element */
            break;
        while ((at = bytes_search(tag, at, "</")) < tag.size &&
               !starts_with_name(bytes_after(tag, at + 2), unseen[i]))
            at += 2;
        return bytes_find(tag, at, '>') + 1;
    }
    return at + 1;
}

static void strip(struct stripper stripper, struct bytes markup, bool in_cdata);

/* Feeds wrap HTML in it. Anything else is text, whatever brackets it has. Returns its size. */
static size_t add_cdata(struct bytes section, struct buffer *out)
{
    size_t end = bytes_search(section, strlen(CDATA_START), CDATA_END);
    struct bytes content = bytes_after(bytes_first(section, end), strlen(CDATA_START));
    static const char *const signs_of_html[] = {"</", "<br", "<p>", "<img "};
    bool is_html = false;
    for (size_t i = 0; i < COUNT_OF(signs_of_html); i++)
        is_html |= bytes_search(content, 0, signs_of_html[i]) < content.size;
    if (is_html)
        strip((struct stripper){true, true, out}, content, true);
    else
        buffer_add_bytes(out, content);
    return end + strlen(CDATA_END);
}

static void strip(struct stripper stripper, struct bytes markup, bool in_cdata)
{
    struct buffer *out = stripper.out;
    while (markup.size) {
        size_t text = find_tag(markup);
        add_decoding_entities(bytes_first(markup, text), stripper.is_html, out);
        struct bytes tag = bytes_after(markup, text);
        if (tag.size == 0)
            break;
        if (!in_cdata && bytes_start_with(tag, CDATA_START)) {
            markup = bytes_after(tag, add_cdata(tag, out));
            continue;
        }
        markup = bytes_after(tag, measure_tag(&stripper, tag));
        if (markup.size && !byte_is_space(markup.at[0]) && out->size &&
            !byte_is_space(out->data[out->size - 1]) && separates_words(tag, stripper.is_html))
            buffer_add_byte(out, ' ');
    }
}

void markup_strip(struct bytes markup, struct buffer *out)
{
    strip((struct stripper){false, true, out}, markup, false);
}

void html_visible_text(struct bytes html, struct buffer *out)
{
    strip((struct stripper){true, true, out}, html, false);
}
