#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_grow(struct buffer *buffer, size_t room)
{
    size_t needed = buffer->size + room + 1;
    const size_t capacity = GREATER(needed, buffer->capacity + buffer->capacity / 2 + 64);
    buffer->data = memory_resize(buffer->data, capacity + KERNEL_PADDING, 1);
    buffer->capacity = capacity;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_reset(struct buffer *buffer, size_t keep)
{
    buffer->size = 0;
    if (buffer->capacity > keep)
        buffer_free(buffer);
}

void buffer_drop_front(struct buffer *buffer, size_t count)
{
    buffer->size -= count;
    if (count && buffer->size)
        memmove(buffer->data, buffer->data + count, buffer->size);
}

void buffer_print(struct buffer *buffer, const char *pattern, ...)
{
    va_list arguments, again;
    va_start(arguments, pattern);
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, pattern, arguments);
    if (size > 0) {
        vsnprintf((char *)buffer_room(buffer, (size_t)size), (size_t)size + 1, pattern, again);
        buffer->size += (size_t)size;
    }
    va_end(again);
    va_end(arguments);
}
