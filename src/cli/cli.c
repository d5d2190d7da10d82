#include "cli/cli.h"
#include "base/system/deadline.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

_Noreturn void out_of_memory(void) {
    fputs("symgraph: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *or_exit(void *allocated) {
    if (!allocated) out_of_memory();
    return allocated;
}

void *allocate(size_t count, size_t size) {
    return or_exit(calloc(count ? count : 1, size));
}

void *reallocate(void *items, size_t count, size_t size) {
    return or_exit(reallocarray(items, count, size));
}

void *grow(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : reallocate(items, 2 * count + 1, size);
}

char *format_text(const char *format, ...) {
    char *text;
    va_list values;
    va_start(values, format);
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length < 0) out_of_memory();
    return text;
}

static int status_width;

void clear_status(void) {
    if (!status_width) return;
    fprintf(stderr, "\r%*s\r", status_width, "");
    fflush(stderr);
    status_width = 0;
}

void show_status(const char *format, ...) {
    if (status_width) fprintf(stderr, "\r%*s\r", status_width, "");
    va_list values;
    va_start(values, format);
    status_width = vfprintf(stderr, format, values);
    va_end(values);
    fflush(stderr);
}

static void report(const char *kind, const char *format, va_list values) {
    char *text;
    if (vasprintf(&text, format, values) < 0) out_of_memory();
    flockfile(stderr);
    clear_status();
    fprintf(stderr, "symgraph: %s", kind);
    print_text(stderr, text, 0);
    fputc('\n', stderr);
    funlockfile(stderr);
    free(text);
}

void note(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report("note: ", format, values);
    va_end(values);
}

bool fail(const char *format, ...) {
    va_list values;
    va_start(values, format);
    report("", format, values);
    va_end(values);
    return false;
}

bool check(sg_error *error) {
    if (!error) return true;
    fail("%s", sg_error_message(error));
    sg_error_free(error);
    return false;
}

bool succeeds(sg_error *error) {
    bool ok = !error;
    sg_error_free(error);
    return ok;
}

double printable(double value) {
    return isnan(value) ? NAN : value;
}

const char *describe_dtype(sg_dtype dtype) {
    return dtype == SG_DTYPE_UNKNOWN ? "?" : sg_dtype_name(dtype);
}

sg_fact fact_of(const char *name, const sg_tensor *tensor) {
    return (sg_fact){name, sg_tensor_dtype(tensor), sg_tensor_rank(tensor), sg_tensor_dims(tensor)};
}

double elapsed_ms(void) {
    static double start;
    /* The CPU time used so far approximates how long the dynamic loader took before main. */
    if (start == 0) start = sg_now_ms() - 1e3 * (double)clock() / CLOCKS_PER_SEC;
    return sg_now_ms() - start;
}
