/* Runs a fuzz target on the files in two folders, without libFuzzer: replay SEEDS FINDINGS */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz.h"
#include "support/memory_cap.h"

/* Some findings were hangs. */
enum { PATIENCE_SECONDS = 120 };

typedef struct tally {
    size_t inputs, taken;
} tally;

static tally replay(const char *folder) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*", folder);
    tally sum = {0};
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) return sum;
    for (; sum.inputs < found.gl_pathc; sum.inputs++) {
        fprintf(stderr, "%s\n", found.gl_pathv[sum.inputs]);
        input_file input = read_input(found.gl_pathv[sum.inputs]);
        alarm(PATIENCE_SECONDS);
        sum.taken += fuzz_target(input.data, input.size);
        free(input.data);
    }
    globfree(&found);
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    cap_memory(1024);
    prints_refusals = true;
    tally findings = replay(argv[2]), seeds = replay(argv[1]);
    printf("replayed %zu findings and %zu seeds, of which %zu were taken\n", findings.inputs, seeds.inputs,
           seeds.taken);
    /* Seeds that are refused at the door would leave the fuzzer nothing to explore. */
    return seeds.taken * 3 > seeds.inputs * 2 ? 0 : 1;
}
