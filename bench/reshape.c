/* Plans and runs an image model at random shapes, and prints what new shapes cost in time and memory.
 * Usage: reshape MODEL SHAPES [THREADS [LARGEST_SIDE]] */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "symgraph/symgraph.h"

enum { ROWS = 10, SMALLEST_SIDE = 32, CHANNELS = 3, MOST_BATCH = 2 };

static void check(sg_error *error) {
    if (!error) return;
    (void)fprintf(stderr, "%s\n", sg_error_message(error));
    exit(1);
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double resident_mib(void) {
    FILE *status = fopen("/proc/self/status", "r");
    double kib = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, "VmRSS:", 6) == 0) kib = strtod(line + 6, NULL);
    if (status) (void)fclose(status);
    return kib / 1024;
}

static int64_t random_between(int64_t least, int64_t most) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return least + (int64_t)((state >> 33) % (uint64_t)(most - least + 1));
}

/* Returns the time of planning. */
static double try_shape(sg_session *session, int64_t batch, int64_t height, int64_t width) {
    sg_tensor *image;
    check(sg_tensor_create(SG_FLOAT32, 4, (int64_t[]){batch, CHANNELS, height, width}, &image));
    const sg_tensor *inputs[] = {image};
    double start = now_ms();
    check(sg_session_prepare(session, inputs, 1));
    double ms = now_ms() - start;
    check(sg_session_run(session, inputs, 1, NULL, 0, NULL));
    sg_tensor_free(image);
    return ms;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static long argument(int argc, char **argv, int index, long fallback) {
    return index < argc ? strtol(argv[index], NULL, 10) : fallback;
}

int main(int argc, char **argv) {
    long per_row = argument(argc, argv, 2, 0) / ROWS, side = argument(argc, argv, 4, 256);
    double *times = per_row > 0 && side >= SMALLEST_SIDE ? calloc((size_t)per_row, sizeof *times) : NULL;
    if (!times) {
        (void)fprintf(stderr, "usage: reshape MODEL SHAPES [THREADS [LARGEST_SIDE]]\n");
        return 2;
    }
    sg_model *model;
    sg_session *session;
    const sg_session_options options = {.size = sizeof options, .threads = (int)argument(argc, argv, 3, 1)};
    check(sg_model_load(argv[1], NULL, &model));
    check(sg_session_create(model, &options, &session));
    printf("| Shapes so far | Median plan, ms | Slowest plan, ms | Resident, MiB |\n|---:|---:|---:|---:|\n");
    double first = try_shape(session, 1, side, side);
    printf("| the first, which packs the weights | %.1f | %.1f | %.1f |\n", first, first, resident_mib());
    for (long row = 1; row <= ROWS; row++) {
        for (long i = 0; i < per_row; i++) {
            int64_t batch = random_between(1, MOST_BATCH), height = random_between(SMALLEST_SIDE, side);
            times[i] = try_shape(session, batch, height, random_between(SMALLEST_SIDE, side));
        }
        qsort(times, (size_t)per_row, sizeof *times, by_value);
        printf("| %ld | %.1f | %.1f | %.1f |\n", row * per_row, times[per_row / 2], times[per_row - 1],
               resident_mib());
        (void)fflush(stdout);
    }
    sg_session_trim(session);
    sg_model_trim(model);
    printf("| after trimming | | | %.1f |\n", resident_mib());
    sg_session_free(session);
    sg_model_free(model);
    free(times);
    return 0;
}
