#include "serve/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text/utf8.h"

bool log_line(const char *format, ...) {
    char text[2048], shown[SG_ESCAPE_CHARS * sizeof text];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    fprintf(stderr, "symgraph: %s\n", sg_utf8_escape(text, strlen(text), shown));
    return false;
}

bool log_check(const char *model, sg_error *error) {
    if (!error) return true;
    log_line("model '%s': %s", model, sg_error_message(error));
    sg_error_free(error);
    return false;
}
