#include "server/doors/requests/block_page.h"

#include "core/base/utf8.h"

#define LONGEST_SHOWN 2000

/* Whatever is not plain ASCII text becomes a character reference. */
static void add_escaped(struct bytes text, struct buffer *page)
{
    for (text = utf8_first(text, LONGEST_SHOWN); text.size;) {
        uint32_t code;
        const size_t width = utf8_read(text, &code);
        code = width && code >= ' ' ? code : UTF8_REPLACEMENT;
        buffer_print(page, code > '~' || strchr("<>&\"'", (int)code) ? "&#%u;" : "%c", code);
        text = bytes_after(text, GREATER(width, 1));
    }
}

void block_page_write(const struct decision *decision, struct bytes url, struct buffer *head,
                      struct buffer *page)
{
    const bool defers = decision->action == ACTION_DEFER;
    const char *title = defers ? "Try again later" : "Blocked";
    buffer_print(page,
                 "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                 "<title>%s</title>\n<h1>%s</h1>\n<p>The content filter has %s this transfer.\n"
                 "<p>Address: <code>",
                 title, title, defers ? "put off" : "stopped");
    add_escaped(url, page);
    buffer_add_text(page, "</code>\n<p>Reason: <code>");
    add_escaped(bytes_of(decision->cause), page);
    buffer_add_text(page, "</code>\n</html>\n");
    buffer_print(head,
                 "HTTP/1.1 %s\r\nContent-Type: text/html; charset=utf-8\r\nContent-Length: %zu\r\n"
                 "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
                 "Content-Security-Policy: default-src 'none'\r\n\r\n",
                 defers ? "503 Service Unavailable\r\nRetry-After: 30" : "403 Forbidden",
                 page->size);
}
