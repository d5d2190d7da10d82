/* Times loading a graph from memory and inferring its shapes and dtypes, through the public API.
 * Usage: time_inference GRAPH RUNS [NAME SHAPE]...   where a shape is like 1x3x224x224.
 * Prints the best seconds for each of the two, and 1 if the result was complete. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <symgraph/symgraph.h>

enum { MAX_FACTS = 16, MAX_RANK = 8 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void must(sg_error *error) {
    if (!error) return;
    fprintf(stderr, "%s\n", sg_error_message(error));
    exit(1);
}

static char *read_whole(const char *path, size_t *length) {
    FILE *file = fopen(path, "rb");
    long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    char *bytes = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)size) : NULL;
    if (!bytes) {
        perror(path);
        exit(1);
    }
    *length = fread(bytes, 1, (size_t)size, file);
    fclose(file);
    return bytes;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc % 2 == 0 || argc > 3 + 2 * MAX_FACTS) {
        fputs("usage: time_inference GRAPH RUNS [NAME SHAPE]...\n", stderr);
        return 2;
    }
    sg_fact facts[MAX_FACTS] = {0};
    int64_t dims[MAX_FACTS][MAX_RANK];
    size_t count = (size_t)(argc - 3) / 2, length;
    for (size_t i = 0; i < count; i++) {
        facts[i] = (sg_fact){.name = argv[3 + 2 * i], .dims = dims[i]};
        for (char *at = argv[4 + 2 * i]; *at && facts[i].rank < MAX_RANK; at += *at == 'x')
            dims[i][facts[i].rank++] = strtoll(at, &at, 10);
    }
    char *json = read_whole(argv[1], &length);
    double best_load = INFINITY, best_infer = INFINITY;
    bool complete = false;
    for (long run = strtol(argv[2], NULL, 10); run > 0; run--) {
        sg_model *model;
        sg_inference *inference;
        double start = now();
        must(sg_model_load_memory(json, length, NULL, 0, NULL, &model));
        double loaded = now();
        must(sg_model_infer(model, facts, count, &inference));
        complete = sg_inference_complete(inference);
        best_infer = fmin(best_infer, now() - loaded);
        best_load = fmin(best_load, loaded - start);
        sg_inference_free(inference);
        sg_model_free(model);
    }
    free(json);
    printf("%.9f %.9f %d\n", best_load, best_infer, complete);
    return 0;
}
