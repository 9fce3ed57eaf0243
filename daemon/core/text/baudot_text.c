#include "core/text/baudot_text.h"

void baudot_spell(struct bytes text, enum text_syntax syntax, struct buffer *out)
{
    uint8_t *start = buffer_room(out, text.size + 1), *to = start;
    for (size_t at = 0; at <= text.size; at++) {
        uint8_t byte = at < text.size ? text.at[at] : ' ';
        if (ascii_is_word(byte))
            *to++ = byte_lower(byte);
        else if (byte_is_space(byte) && to > start && to[-1] != ' ')
            *to++ = ' ';
        else if (byte == '<' && syntax == SYNTAX_MARKUP)
            at = LESSER(bytes_find(text, at, '>'), text.size - 1);
    }
    out->size += (size_t)(to - start);
}

uint64_t baudot_term_of(struct bytes text, size_t most_words)
{
    struct baudot_reader reader = baudot_start(text.at, text.size, SYNTAX_PLAIN);
    uint64_t term = 0;
    for (; most_words && reader.at < reader.end; most_words--)
        term = baudot_join(term, baudot_next_word(&reader));
    return term;
}
