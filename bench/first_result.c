/* PROGRAM MODEL THREADS SHAPE INPUT OUTPUT OUTPUT_BYTES [SETTING]...: runs a model once on raw float32
 * values. Prints the monotonic clock when the runtime was ready and when the result was there, the peak
 * memory by then, and the seconds that a second run takes. */
#include "first_result.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FIRST_SETTING = 7 };

static double ready;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

void mark_ready(void) {
    ready = now();
}

static void transfer(const char *path, const char *mode, void *data, size_t bytes) {
    FILE *file = data ? fopen(path, mode) : NULL;
    if (file && (*mode == 'r' ? fread(data, 1, bytes, file) : fwrite(data, 1, bytes, file)) == bytes &&
        fclose(file) == 0)
        return;
    perror(path);
    exit(EXIT_FAILURE);
}

/* Not from getrusage, which counts the process that this one was forked from. */
static long peak_kilobytes(void) {
    char line[256];
    long peak = 0;
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0) peak = strtol(line + strlen("VmHWM:"), NULL, 10);
    if (status) fclose(status);
    return peak;
}

int main(int argc, char **argv) {
    if (argc < FIRST_SETTING) return 2;
    request r = {argv[1], (int)strtol(argv[2], NULL, 10), .input_bytes = sizeof(float),
                 .settings = argv + FIRST_SETTING};
    for (char *at = argv[3]; *at && r.rank < (int)(sizeof r.dims / sizeof *r.dims); at += *at != '\0') {
        r.dims[r.rank] = strtoll(at, &at, 10);
        r.input_bytes *= (size_t)r.dims[r.rank++];
    }
    r.input = malloc(r.input_bytes);
    transfer(argv[4], "rbe", r.input, r.input_bytes);
    const float *result = first_result(&r);
    double done = now();
    transfer(argv[5], "wbe", (void *)result, strtoull(argv[6], NULL, 10));
    long peak = peak_kilobytes();
    double again = now();
    run_again();
    printf("%.6f %.6f %ld %.6f\n", ready, done, peak, now() - again);
    free(r.input);
    return 0;
}
