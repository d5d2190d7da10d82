#include "codegen/cuda/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

static void *open_in(const char *root, const char *folder, const char *file) {
    char path[PATH_MAX];
    if (!root || snprintf(path, sizeof path, "%s%s%s", root, folder, file) >= PATH_MAX) return NULL;
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

void *sg_cuda_open_library(const char *file) {
    const char *roots[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"),
                           secure_getenv("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"};
    void *library = open_in("", "", file);
    for (size_t i = 0; !library && i < 2 * SG_COUNT_OF(roots); i++)
        library = open_in(roots[i / 2], i % 2 ? "/lib/" : "/lib64/", file);
    return library;
}

const char *sg_cuda_find_calls(void *library, const sg_cuda_symbol *symbols, size_t count, void *calls) {
    const char *missing = NULL;
    for (const sg_cuda_symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address && !missing) missing = symbol->name;
        memcpy((char *)calls + symbol->offset, &address, sizeof address);
    }
    return missing;
}
