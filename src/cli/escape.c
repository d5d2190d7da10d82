/* Text from files, made harmless for a terminal. */
#include <stdlib.h>
#include <string.h>

#include "base/text/utf8.h"
#include "cli/cli.h"

char *escape_bytes(const char *bytes, size_t size) {
    enum { ESCAPE_CHARS = 4 };
    char *text = allocate(size + 1, ESCAPE_CHARS), *to = text;
    for (size_t at = 0; at < size;) {
        size_t length = sg_utf8_harmless_length(bytes + at, bytes + size);
        if (length) {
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
