/* Text from files, made harmless for a terminal. */
#include <stdlib.h>
#include <string.h>

#include "base/text/utf8.h"
#include "cli/cli.h"

char *escape_bytes(const char *bytes, size_t size) {
    return sg_utf8_escape(bytes, size, allocate(size + 1, SG_ESCAPE_CHARS));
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
