/* Growing bytes. A zeroed buffer is empty; running out of memory sticks, so check once at the end. One thread
 * at a time. */
#ifndef SG_FORMATS_JSON_BUFFER_H
#define SG_FORMATS_JSON_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

typedef struct byte_buffer {
    char *bytes; /* from malloc; the owner frees it */
    size_t size, capacity;
    bool failed;
} byte_buffer;

/* Room for `count` more bytes, which `size` does not yet include; NULL after a failure. */
char *buffer_reserve(byte_buffer *buffer, size_t count);
void buffer_append(byte_buffer *buffer, const void *bytes, size_t count);
void buffer_print(byte_buffer *buffer, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
