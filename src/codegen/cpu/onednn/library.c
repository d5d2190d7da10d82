#include "codegen/cpu/onednn/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/cpu/onednn/onednn.h"

#ifdef SG_ONEDNN_SONAME
#define FILE_NAME SG_ONEDNN_SONAME
#else
#define FILE_NAME "libdnnl.so.3"
#endif

/* Plans keep their own primitives, so oneDNN's cache need only serve the layers of one plan that are alike.
 * At its default size it holds 400 MB. */
enum { CACHED_PRIMITIVES = 64 };

sg_onednn_library sg_dnnl;

/* A fork waits for planning to end, so a child finds it free. */
static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

sg_error *sg_onednn_error(dnnl_status_t status) {
    if (status == dnnl_success) return NULL;
    if (status == dnnl_out_of_memory) return sg_out_of_memory();
    return sg_fail(SG_ERR_DEVICE, "oneDNN failed: %s", sg_dnnl.status2str(status));
}

/* dlopen searches the run path of its caller, which under a sanitizer or a profiler is their wrapper. */
static void *open_on_own_path(void) {
    Dl_info symbol;
    Dl_serinfo size, *folders;
    void *self, *library = NULL;
    if (!dladdr1(&loading, &symbol, &self, RTLD_DL_LINKMAP) || dlinfo(self, RTLD_DI_SERINFOSIZE, &size) ||
        !(folders = malloc(size.dls_size)))
        return NULL;
    *folders = size;
    unsigned count = dlinfo(self, RTLD_DI_SERINFO, folders) ? 0 : size.dls_cnt;
    for (const Dl_serpath *folder = folders->dls_serpath; !library && count-- > 0; folder++) {
        char path[PATH_MAX];
        if (snprintf(path, sizeof path, "%s/" FILE_NAME, folder->dls_name) < PATH_MAX)
            library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
    free(folders);
    return library;
}

static sg_error *load(void) {
    static const struct {
        const char *name;
        size_t offset;
    } calls[] = {
#define CALL(name) {"dnnl_" #name, offsetof(sg_onednn_library, name)},
        SG_ONEDNN_CALLS(CALL)
#undef CALL
    };
    void *library = dlopen(FILE_NAME, RTLD_LAZY | RTLD_NOLOAD);
    bool is_ours_alone = !library;
    if (!library) library = dlopen(FILE_NAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        sg_error *error = sg_fail(SG_ERR_DEVICE, "oneDNN cannot be loaded: %s", dlerror());
        if (!(library = open_on_own_path())) return error;
        sg_error_free(error);
    }
    for (size_t i = 0; i < SG_COUNT_OF(calls); i++) {
        void *address = dlsym(library, calls[i].name);
        if (!address) return sg_fail(SG_ERR_DEVICE, FILE_NAME " lacks %s", calls[i].name);
        memcpy((char *)&sg_dnnl + calls[i].offset, (void *)&address, sizeof address);
    }
    if (is_ours_alone && !getenv("ONEDNN_PRIMITIVE_CACHE_CAPACITY"))
        SG_TRY(sg_onednn_error(sg_dnnl.set_primitive_cache_capacity(CACHED_PRIMITIVES)));
    return sg_onednn_error(sg_dnnl.engine_create(&sg_dnnl.engine, dnnl_cpu, 0));
}

sg_error *sg_onednn_load(void) {
    pthread_mutex_lock(&loading);
    sg_error *error = sg_dnnl.engine ? NULL : load();
    pthread_mutex_unlock(&loading);
    return error;
}

const char *sg_onednn_bf16_lack(void) {
    sg_error *error = sg_onednn_load();
    sg_error_free(error);
    if (error) return "precision bf16 needs oneDNN, and " FILE_NAME " cannot be loaded, so float32 is used";
    /* Each instruction set's number has the bits of those that it includes. */
    if ((sg_dnnl.get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_bf16) == dnnl_cpu_isa_avx512_core_bf16)
        return NULL;
    return "precision bf16 needs a processor with AMX or AVX-512 BF16, so float32 is used";
}
