#include "serve/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text/utf8.h"

bool log_line(const char *format, ...) {
    char text[2048];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    flockfile(stderr);
    fputs("symgraph: ", stderr);
    for (const char *at = text, *end = text + strlen(text); at < end;) {
        size_t length = sg_utf8_harmless_length(at, end);
        if (length)
            fwrite(at, 1, length, stderr);
        else
            fprintf(stderr, "\\x%02x", (unsigned char)*at);
        at += length ? length : 1;
    }
    fputc('\n', stderr);
    funlockfile(stderr);
    return false;
}

bool log_check(const char *model, sg_error *error) {
    if (!error) return true;
    log_line("model '%s': %s", model, sg_error_message(error));
    sg_error_free(error);
    return false;
}
