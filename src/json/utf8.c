#include "utf8.h"

static const uint32_t first_of_length[] = {0, 0, 0x80, 0x800, 0x10000};

size_t utf8_length(const char *at, const char *end) {
    const unsigned char *bytes = (const unsigned char *)at;
    if (bytes[0] < 0x80) return 1;
    size_t length = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8 || length > (size_t)(end - at)) return 0;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < first_of_length[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

bool utf8_is_valid(const char *bytes, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_length(bytes + at, bytes + size);
        if (!length) return false;
    }
    return true;
}

size_t utf8_encode(uint32_t code, char *out) {
    size_t length = 4;
    while (code < first_of_length[length]) length--;
    for (size_t i = length - 1; i > 0; i--, code >>= 6) out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(length == 1 ? code : (0xFF00U >> length) | code);
    return length;
}
