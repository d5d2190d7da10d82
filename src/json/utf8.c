#include "utf8.h"

#include "../common/utf8.h"

size_t utf8_length(const char *at, const char *end) {
    uint32_t code;
    return sg_utf8_decode(at, end, &code);
}

bool utf8_is_valid(const char *bytes, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length(bytes + at, bytes + size);
        if (!length) return false;
    }
    return true;
}
