/* Runs a fuzz target on the files in some folders, without libFuzzer: replay FOLDER... */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz.h"
#include "support/memory_cap.h"

int main(int argc, char **argv) {
    cap_memory(1024);
    size_t count = 0;
    for (int i = 1; i < argc; i++) {
        char pattern[PATH_MAX];
        snprintf(pattern, sizeof pattern, "%s/*", argv[i]);
        glob_t found;
        if (glob(pattern, 0, NULL, &found) != 0) continue;
        for (size_t f = 0; f < found.gl_pathc; f++, count++) {
            fprintf(stderr, "%s\n", found.gl_pathv[f]);
            input_file input = read_input(found.gl_pathv[f]);
            LLVMFuzzerTestOneInput(input.data, input.size);
            free(input.data);
        }
        globfree(&found);
    }
    printf("replayed %zu inputs\n", count);
    return count == 0;
}
