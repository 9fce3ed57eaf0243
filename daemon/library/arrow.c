#include "library/arrow.h"

#include "kernels/portable.h"

#define INLINE_BYTES 12

struct view {
    int32_t size;
    uint8_t start[4]; /* a short string goes on from here */
    int32_t buffer, offset;
};

static bool is_any_of(const char *format, const char *letters)
{
    return format[0] && !format[1] && strchr(letters, format[0]);
}

bool strings_open(struct strings *strings, const struct ArrowSchema *schema,
                  const struct ArrowArray *array, struct error *error)
{
    static const char integers[] = "cCsSiIlL";
    *strings = (struct strings){array};
    if (!schema->release || !array->release)
        return fail(error, "the array has been released");
    if (array->null_count == array->length) /* a data frame gives such a column any type */
        return true;
    if (schema->dictionary && is_any_of(schema->format, integers)) {
        *strings =
            (struct strings){array->dictionary, array,
                             (size_t)1 << (strchr(integers, *schema->format) - integers) / 2};
        schema = schema->dictionary;
    }
    const char *format = schema->format;
    strings->layout = is_any_of(format, "uz")                         ? STRINGS_SMALL
                      : is_any_of(format, "UZ")                       ? STRINGS_LARGE
                      : *format == 'v' && is_any_of(format + 1, "uz") ? STRINGS_VIEWS
                                                                      : STRINGS_NULL;
    if (strcmp(format, "+s") == 0)
        return fail(error, "expected one column of strings, and not a table or a struct");
    return strings->layout != STRINGS_NULL || strcmp(format, "n") == 0 ||
           fail(error, "expected a column of strings, and not of the Arrow type \"%.20s\"", format);
}

static bool is_null(const struct ArrowArray *array, size_t place)
{
    const uint8_t *valid = array->buffers[0];
    return valid && !(valid[place / 8] >> place % 8 & 1);
}

/* Offsets and indexes are never negative. */
static inline size_t number_at(const struct ArrowArray *array, size_t place, size_t width)
{
    uint64_t number = 0;
    memcpy(&number, (const uint8_t *)array->buffers[1] + place * width, width);
    return number;
}

static struct string string_within(const void *data, size_t start, size_t end, size_t limit)
{
    if (start == end) /* and there may be no data */
        return (struct string){bytes_of("")};
    return (struct string){
        {(const uint8_t *)data + start, end - start}, false, end + KERNEL_PADDING <= limit};
}

static inline struct string between_offsets(const struct ArrowArray *array, size_t place,
                                            size_t width)
{
    return string_within(array->buffers[2], number_at(array, place, width),
                         number_at(array, place + 1, width),
                         number_at(array, (size_t)(array->offset + array->length), width));
}

/* The last buffer has the sizes of those that hold text. */
static struct string viewed(const struct ArrowArray *array, size_t place)
{
    const struct view *view = (const struct view *)array->buffers[1] + place;
    const int64_t *sizes = array->buffers[array->n_buffers - 1];
    if (view->size <= INLINE_BYTES)
        return string_within(view, sizeof view->size, sizeof view->size + (size_t)view->size, 0);
    return string_within(array->buffers[2 + view->buffer], (size_t)view->offset,
                         (size_t)view->offset + (size_t)view->size, (size_t)sizes[view->buffer]);
}

struct string strings_at(const struct strings *strings, size_t row)
{
    const struct ArrowArray *values = strings->values, *indexes = strings->indexes;
    if (strings->layout == STRINGS_NULL ||
        (indexes && is_null(indexes, (size_t)indexes->offset + row)))
        return (struct string){.is_null = true};
    if (indexes)
        row = number_at(indexes, (size_t)indexes->offset + row, strings->index_bytes);
    row += (size_t)values->offset;
    return is_null(values, row)               ? (struct string){.is_null = true}
           : strings->layout == STRINGS_SMALL ? between_offsets(values, row, sizeof(int32_t))
           : strings->layout == STRINGS_LARGE ? between_offsets(values, row, sizeof(int64_t))
                                              : viewed(values, row);
}
