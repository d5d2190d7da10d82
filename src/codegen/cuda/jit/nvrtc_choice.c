#include "codegen/cuda/jit/nvrtc_choice.h"

#include <cuda.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"
#include "codegen/cuda/driver/loader.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sg_nvrtc *opened; /* in the order of the search */
static bool all_opened;

static const sg_cuda_symbol symbols[] = {
#define SYMBOL(name) {#name, offsetof(sg_nvrtc, name)},
    SG_NVRTC_CALLS(SYMBOL)
#undef SYMBOL
};

static sg_error *describe(void *library, sg_nvrtc **nvrtc) {
    sg_nvrtc calls = {.library = library};
    const char *missing = sg_cuda_find_calls(library, symbols, SG_COUNT_OF(symbols), &calls);
    if (missing) return sg_fail(SG_ERR_DEVICE, "the NVRTC library lacks %s", missing);
    int major = 0, minor = 0;
    calls.nvrtcVersion(&major, &minor);
    calls.version = major * 1000 + minor * 10;
    calls.nvrtcGetNumSupportedArchs(&calls.arch_count);
    *nvrtc = malloc(sizeof calls + (size_t)calls.arch_count * sizeof *calls.archs);
    if (!*nvrtc) return sg_out_of_memory();
    **nvrtc = calls;
    calls.nvrtcGetSupportedArchs((*nvrtc)->archs);
    /* NVRTC opens this by name, which finds it outside the library path only if it is open already. */
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    sg_cuda_open_library(builtins);
    return NULL;
}

/* A driver loads the cubins of its major version and older, but no PTX that is newer than itself. */
static sg_nvrtc_choice offer(const sg_nvrtc *nvrtc, sg_code_target target) {
    int nearest = 0;
    for (int i = 0; i < nvrtc->arch_count && nvrtc->archs[i] <= target.arch; i++) nearest = nvrtc->archs[i];
    bool ptx = target.wants_ptx || nearest != target.arch;
    bool loads = ptx ? target.driver_version && nvrtc->version <= target.driver_version
                     : !target.driver_version || nvrtc->version / 1000 <= target.driver_version / 1000;
    return nearest && loads ? (sg_nvrtc_choice){nvrtc, nearest, ptx} : (sg_nvrtc_choice){0};
}

typedef struct search {
    sg_code_target target;
    sg_nvrtc_choice best;
    sg_error *error;
} search;

/* Returns whether none can be better. */
static bool consider(search *s, const sg_nvrtc *nvrtc) {
    sg_nvrtc_choice choice = offer(nvrtc, s->target);
    if (choice.arch > s->best.arch) s->best = choice;
    return s->best.arch == s->target.arch;
}

static bool visit(void *context, void *library) {
    search *s = context;
    sg_nvrtc **link = &opened;
    while (*link && (*link)->library != library) link = &(*link)->next;
    if (!*link) s->error = describe(library, link);
    return s->error || consider(s, *link);
}

/* Each takes a hundred megabytes of address space, so no more are opened than is needed. */
static void search_installed(search *s) {
    for (const sg_nvrtc *nvrtc = opened; nvrtc; nvrtc = nvrtc->next)
        if (consider(s, nvrtc)) return;
    /* The headers' own version comes first, since the driver is at least that new. */
    const char *files[] = {"libnvrtc.so.12", "libnvrtc.so.13"};
    if (all_opened || sg_cuda_visit_libraries(files[CUDA_VERSION >= 13000], visit, s) ||
        sg_cuda_visit_libraries(files[CUDA_VERSION < 13000], visit, s))
        return;
    all_opened = opened != NULL;
    if (all_opened) return;
    s->error = sg_fail(
        SG_ERR_DEVICE,
        "NVRTC, the CUDA Toolkit's run-time compiler, is not installed: no %s or %s " SG_CUDA_SEARCHED,
        files[1], files[0]);
}

/* NULL for an architecture that none of these versions has. */
static const char *toolkit_for(int arch) {
    switch (arch) {
    case 50:
    case 52:
    case 53:
    case 60:
    case 61:
    case 62:
    case 70:
    case 72: return "CUDA 12 (pip's nvidia-cuda-nvrtc-cu12)";
    case 75:
    case 80:
    case 86:
    case 87:
    case 89:
    case 90: return "CUDA 12 or newer";
    case 101: return "CUDA 12.8 or 12.9";
    case 100:
    case 120: return "CUDA 12.8 or newer";
    case 103:
    case 121: return "CUDA 12.9 or newer";
    case 88:
    case 110: return "CUDA 13 or newer";
    default: return NULL;
    }
}

static sg_error *refuse(sg_code_target target) {
    sg_text text = {0};
    const char *toolkit = toolkit_for(target.arch);
    if (toolkit)
        sg_text_add(&text, "sm_%d needs the NVRTC of %s", target.arch, toolkit);
    else
        sg_text_add(&text, "there is no architecture 'sm_%d', unless a newer CUDA Toolkit has it",
                    target.arch);
    if (target.driver_version)
        sg_text_add(&text, "; the driver is for CUDA %d.%d, and loads no newer code",
                    target.driver_version / 1000, target.driver_version % 1000 / 10);
    for (const sg_nvrtc *nvrtc = opened; nvrtc; nvrtc = nvrtc->next) {
        sg_text_add(&text, "; NVRTC %d.%d is installed, for", nvrtc->version / 1000,
                    nvrtc->version % 1000 / 10);
        for (int i = 0; i < nvrtc->arch_count; i++) sg_text_add(&text, " sm_%d", nvrtc->archs[i]);
    }
    sg_error *error = sg_fail(toolkit || target.driver_version ? SG_ERR_DEVICE : SG_ERR_INVALID, "%s",
                              sg_text_chars(&text));
    sg_text_release(&text);
    return error;
}

sg_error *sg_nvrtc_choose(sg_code_target target, sg_nvrtc_choice *choice) {
    search s = {target};
    pthread_mutex_lock(&lock);
    search_installed(&s);
    if (!s.error && !s.best.nvrtc) s.error = refuse(target);
    pthread_mutex_unlock(&lock);
    *choice = s.best;
    return s.error;
}
