#include "server/net/answer.h"

#include "core/base/utf8.h"

json_t *answer_refusal(const struct error *error)
{
    struct error shown = *error;
    utf8_make_printable(shown.text);
    return json_pack("{s:b,s:s}", "ok", false, "error", shown.text);
}

void answer_write(json_t *value, struct buffer *out)
{
    char *text =
        json_dumps(memory_check(value), JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    buffer_print(out, "%s\n", (char *)memory_check(text));
    free(text);
    json_decref(value);
}
