#include "formats/json/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 512 };

char *buffer_reserve(byte_buffer *buffer, size_t count) {
    if (buffer->failed) return NULL;
    if (!buffer->bytes || count > buffer->capacity - buffer->size) {
        size_t capacity = buffer->capacity ? 2 * buffer->capacity : FIRST_CAPACITY;
        if (capacity < buffer->size + count) capacity = buffer->size + count;
        char *bytes = count <= SIZE_MAX / 4 - buffer->size ? realloc(buffer->bytes, capacity) : NULL;
        buffer->failed = !bytes;
        if (!bytes) return NULL;
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    return buffer->bytes + buffer->size;
}

void buffer_append(byte_buffer *buffer, const void *bytes, size_t count) {
    char *room = buffer_reserve(buffer, count);
    if (!room || !count) return;
    memcpy(room, bytes, count);
    buffer->size += count;
}

void buffer_print(byte_buffer *buffer, const char *format, ...) {
    char *text;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    buffer->failed |= length < 0;
    if (length < 0) return;
    buffer_append(buffer, text, (size_t)length);
    free(text);
}
