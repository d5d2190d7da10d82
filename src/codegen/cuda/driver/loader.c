#include "codegen/cuda/driver/loader.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text/text.h"

typedef struct search {
    const char *file;
    bool (*visit)(void *context, void *library);
    void *context;
} search;

static bool try_path(const search *s, const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return library && s->visit(s->context, library);
}

/* `folders` is a pattern for those under `root`. A relative root would depend on the working folder. */
static bool try_under(const search *s, const char *root, size_t root_length, const char *folders) {
    if (root_length == 0 || root[0] != '/') return false;
    sg_text pattern = {0};
    for (size_t i = 0; i < root_length; i++)
        sg_text_add(&pattern, "%s%c", strchr("*?[]{}\\", root[i]) ? "\\" : "", root[i]);
    sg_text_add(&pattern, "/%s/%s", folders, s->file);
    glob_t found = {0};
    bool done = false;
    if (!pattern.failed && glob(pattern.chars, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; !done && i < found.gl_pathc; i++) done = try_path(s, found.gl_pathv[i]);
    globfree(&found);
    sg_text_release(&pattern);
    return done;
}

static bool try_root(const search *s, const char *root, const char *folders) {
    return root && try_under(s, root, strlen(root), folders);
}

/* The wheels for CUDA 12 have a folder each, such as nvidia/cublas; most for CUDA 13 share nvidia/cu13. */
#define IN_WHEELS "nvidia/*/lib"
#define IN_PYTHON_PREFIX "lib{,64}/python3*/{site,dist}-packages/" IN_WHEELS

/* If this code is part of the Python package, whose neighbours are then packages too. */
static bool try_own_site(const search *s) {
    static const char marker[] = "/__init__.py";
    struct link_map *own;
    char path[PATH_MAX + sizeof marker];
    if (!dladdr1(marker, &(Dl_info){0}, (void **)&own, RTLD_DL_LINKMAP) ||
        !realpath(*own->l_name ? own->l_name : "/proc/self/exe", path))
        return false;
    char *name = strrchr(path, '/');
    memcpy(name, marker, sizeof marker);
    return access(path, F_OK) == 0 && try_under(s, path, (size_t)(name - path), "../" IN_WHEELS);
}

static bool try_python_path(const search *s) {
    for (const char *entry = secure_getenv("PYTHONPATH"); entry && *entry; entry += strspn(entry, ":")) {
        size_t length = strcspn(entry, ":");
        if (try_under(s, entry, length, IN_WHEELS)) return true;
        entry += length;
    }
    return false;
}

bool sg_cuda_visit_libraries(const char *file, bool (*visit)(void *context, void *library), void *context) {
    const search s = {file, visit, context};
    const char *toolkits[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"),
                              secure_getenv("CONDA_PREFIX"), "/usr/local/cuda", "/opt/cuda"};
    const char *prefixes[] = {secure_getenv("VIRTUAL_ENV"), secure_getenv("CONDA_PREFIX"), "/usr/local",
                              "/usr"};
    bool done = try_path(&s, file);
    for (size_t i = 0; !done && i < SG_COUNT_OF(toolkits); i++)
        done = try_root(&s, toolkits[i], "{lib64,lib}");
    done = done || try_own_site(&s) || try_python_path(&s);
    for (size_t i = 0; !done && i < SG_COUNT_OF(prefixes); i++)
        done = try_root(&s, prefixes[i], IN_PYTHON_PREFIX);
    return done || try_root(&s, secure_getenv("HOME"), ".local/" IN_PYTHON_PREFIX) ||
           try_root(&s, "/usr/local", "cuda-*/lib64");
}

static bool take_first(void *first, void *library) {
    *(void **)first = library;
    return true;
}

void *sg_cuda_open_library(const char *file) {
    void *first = NULL;
    sg_cuda_visit_libraries(file, take_first, &first);
    return first;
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
