#ifndef SG_JSON_UTF8_H
#define SG_JSON_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the character that starts at `at`, which lies before `end`; 0 if it is not valid UTF-8. */
size_t utf8_length(const char *at, const char *end);
bool utf8_is_valid(const char *bytes, size_t size);

#endif
