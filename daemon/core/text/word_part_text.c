#include "core/text/word_part_text.h"

/* For the top three bits of a byte: a digit, a letter, or some byte of a longer character. */
static const char shape_signs[] = "?#?auvwx";

struct stem stem_of(struct bytes token)
{
    struct stem stem = {0};
    if (token.size)
        memcpy(&stem, token.at, LESSER(token.size, sizeof stem));
    return stem;
}

void word_part_spell(struct word_part part, struct buffer *out)
{
    const uint8_t *bytes = (const uint8_t *)&part.bytes;
    buffer_add(out, "-", part.seed == SEED_OF_RUN);
    for (size_t i = 0; i < sizeof part.bytes && bytes[i]; i++)
        buffer_add_byte(out, part.seed == SEED_OF_SHAPE ? (uint8_t)shape_signs[bytes[i] >> 5]
                                                        : bytes[i]);
    buffer_add(out, "-", part.seed != SEED_OF_SHAPE);
}

bool word_part_parse(struct bytes spelling, struct word_part *part)
{
    if (bytes_start_with(spelling, "#")) {
        *part = (struct word_part){SEED_OF_SHAPE};
        for (size_t i = 0; i < LESSER(spelling.size, sizeof part->bytes); i++)
            ((uint8_t *)&part->bytes)[i] =
                (uint8_t)(bytes_find(bytes_of(shape_signs), 0, spelling.at[i]) << 5);
        return true;
    }
    if (!bytes_end_caseless(spelling, "-"))
        return false;
    const bool is_run = bytes_start_with(spelling, "-");
    *part =
        (struct word_part){is_run ? SEED_OF_RUN : SEED_OF_PREFIX,
                           stem_of(bytes_after(bytes_first(spelling, spelling.size - 1), is_run))};
    return true;
}
