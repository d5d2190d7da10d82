/* Text from files, made harmless for a terminal. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"
#include "json/utf8.h"

/* C1 controls act as escape sequences do, and the others reorder or break the line. */
static bool steers_terminal(const unsigned char *c, size_t length) {
    if (length == 1) return *c < ' ' || *c == 0x7F;
    if (length == 2) return c[0] == 0xC2 && c[1] < 0xA0;
    return c[0] == 0xE2 &&
           ((c[1] == 0x80 && c[2] >= 0xA8 && c[2] <= 0xAE) || (c[1] == 0x81 && c[2] >= 0xA6 && c[2] <= 0xA9));
}

char *escape_bytes(const char *bytes, size_t size) {
    enum { ESCAPE_CHARS = 4 };
    char *text = allocate(size + 1, ESCAPE_CHARS), *to = text;
    for (size_t at = 0; at < size;) {
        size_t length = utf8_length(bytes + at, bytes + size);
        if (length && !steers_terminal((const unsigned char *)bytes + at, length)) {
            to = mempcpy(to, bytes + at, length);
            at += length;
        } else {
            to += snprintf(to, ESCAPE_CHARS + 1, "\\x%02x", (unsigned char)bytes[at++]);
        }
    }
    return text;
}

void print_bytes(FILE *stream, const char *bytes, size_t size) {
    char *text = escape_bytes(bytes, size);
    fputs(text, stream);
    free(text);
}

int text_width(const char *text) {
    char *shown = escape_bytes(text, strlen(text));
    int width = 0;
    for (const char *c = shown; *c; c++) width += (*c & 0xC0) != 0x80;
    free(shown);
    return width;
}

void print_text(FILE *stream, const char *text, int width) {
    print_bytes(stream, text, strlen(text));
    if (width > 0 && (width -= text_width(text)) > 0) fprintf(stream, "%*s", width, "");
}
