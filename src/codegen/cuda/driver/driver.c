#include "codegen/cuda/driver/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "base/system/fork.h"
#include "codegen/cuda/driver/loader.h"

#define QUOTED(symbol) #symbol

enum { OLDEST_DRIVER = CUDA_VERSION / 1000 * 1000 > 12030 ? CUDA_VERSION / 1000 * 1000 : 12030 };

static sg_cuda_driver calls;
static char failure[512];
static unsigned opened_in; /* the fork generation */
static pthread_once_t opened = PTHREAD_ONCE_INIT;

static const char *result_text(CUresult result) {
    const char *text = NULL;
    return calls.error_text(result, &text) == CUDA_SUCCESS && text ? text : "unknown error";
}

static const sg_cuda_symbol symbols[] = {
#define SYMBOL(member, symbol) {QUOTED(symbol), offsetof(sg_cuda_driver, member)},
    SG_CUDA_DRIVER_CALLS(SYMBOL)
#undef SYMBOL
};

static void open_once(void) {
    opened_in = sg_fork_generation();
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        snprintf(failure, sizeof failure, "the NVIDIA driver is not installed (%s)", dlerror());
        return;
    }
    const char *missing = sg_cuda_find_calls(library, symbols, SG_COUNT_OF(symbols), &calls);
    int version = 0;
    if (calls.version) calls.version(&version);
    if (missing) {
        snprintf(failure, sizeof failure,
                 "the NVIDIA driver, for CUDA %d.%d, lacks %s; this build needs one for CUDA %d.%d or newer",
                 version / 1000, version % 1000 / 10, missing, OLDEST_DRIVER / 1000,
                 OLDEST_DRIVER % 1000 / 10);
        return;
    }
    CUresult result = calls.init(0);
    if (result != CUDA_SUCCESS)
        snprintf(failure, sizeof failure, "the NVIDIA driver is installed but has no usable GPU: %s",
                 result_text(result));
}

sg_error *sg_cuda_open_driver(const sg_cuda_driver **driver) {
    pthread_once(&opened, open_once);
    *driver = &calls;
    if (failure[0]) return sg_fail(SG_ERR_DEVICE, "%s", failure);
    return opened_in == sg_fork_generation() ? NULL : sg_device_lost_in_fork();
}

sg_error *sg_cuda_check(CUresult result, const char *action) {
    if (result == CUDA_SUCCESS) return NULL;
    return sg_fail(result == CUDA_ERROR_OUT_OF_MEMORY ? SG_ERR_MEMORY : SG_ERR_DEVICE,
                   "CUDA could not %s: %s", action, result_text(result));
}
