#include "core/model/findings.h"

#include "core/base/json_write.h"
#include "core/base/utf8.h"

#define CONTEXT_BYTES 40 /* on either side */
#define LONGEST_SNIPPET 240

struct findings findings_start(const struct model_input *input, const struct result_style *style,
                               struct buffer *out)
{
    buffer_add_text(out, ",\"findings\":[");
    return (struct findings){
        input, style, out,
        plain_text(input->normaliser, input->document->text, input->document->syntax)};
}

bool finding_open(struct findings *findings, const char *key)
{
    if (++findings->count > MOST_FINDINGS)
        return false;
    buffer_print(findings->out, "%s{\"%s\":", findings->count > 1 ? "," : "", key);
    return true;
}

static void write_part(const struct findings *findings, size_t offset)
{
    const struct parts *parts = &findings->input->document->parts;
    const size_t number = parts_find(parts, offset), start = findings->out->size;
    if (number == NO_PART)
        buffer_add_text(findings->out, "null");
    else
        json_write_string(findings->out, part_name(parts, parts_at(parts, number)));
    secrets_mask_copies(findings->input->secrets, findings->text, findings->out, start);
}

static void write_snippet(const struct findings *findings, struct extent extent)
{
    const struct bytes text = findings->text;
    const size_t start = utf8_first(text, extent.start - LESSER(extent.start, CONTEXT_BYTES)).size;
    const size_t end =
        utf8_first(text, LESSER(extent.end + CONTEXT_BYTES, start + LONGEST_SNIPPET)).size;
    buffer_add_text(findings->out, ",\"snippet\":");
    json_write_string(findings->out, secrets_mask(findings->input->secrets, text, start, end));
}

void finding_close(struct findings *findings, struct extent extent)
{
    buffer_add_text(findings->out, ",\"part\":");
    write_part(findings, extent.start);
    buffer_print(findings->out, ",\"offset\":%zu,\"length\":%zu", extent.start,
                 extent.end - extent.start);
    if (findings->style->snippets)
        write_snippet(findings, extent);
    buffer_add_byte(findings->out, '}');
}

void findings_end(struct findings *findings)
{
    buffer_add_byte(findings->out, ']');
    if (findings->count > MOST_FINDINGS)
        buffer_print(findings->out, ",\"more_findings\":%zu", findings->count - MOST_FINDINGS);
}
