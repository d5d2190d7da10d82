/* A growing string. A zeroed one is empty; running out of memory sticks, so check once at the end.
 * One thread at a time. */
#ifndef SG_BASE_TEXT_TEXT_H
#define SG_BASE_TEXT_TEXT_H

#include "base/dtype.h"
#include "base/error.h"

typedef struct sg_text {
    char *chars;
    size_t length, capacity;
    bool failed;
} sg_text;

void sg_text_append(sg_text *text, const char *chars, size_t length);
void sg_text_add(sg_text *text, const char *format, ...) SG_PRINTF(2, 3);
/* Whatever the locale. A real gets at most `digits` significant ones, up to 17. */
void sg_text_add_number(sg_text *text, sg_dtype dtype, sg_number number, int digits);
/* Never NULL; valid until the text changes. */
const char *sg_text_chars(const sg_text *text);
sg_error *sg_text_error(const sg_text *text);
void sg_text_release(sg_text *text);

bool sg_ends_with(const char *chars, const char *suffix);

#endif
