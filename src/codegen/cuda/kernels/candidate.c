#include "codegen/cuda/kernels/candidate.h"

#include <stdio.h>

void sg_offer(sg_cuda_candidates *candidates, sg_cuda_candidate candidate, const char *name_format, ...) {
    int place = candidates->count;
    if (candidates->count < SG_CUDA_MOST_CANDIDATES) candidates->count++;
    for (; place > 0 && candidates->at[place - 1].microseconds > candidate.microseconds; place--)
        if (place < SG_CUDA_MOST_CANDIDATES) candidates->at[place] = candidates->at[place - 1];
    if (place == SG_CUDA_MOST_CANDIDATES) return;
    va_list arguments;
    va_start(arguments, name_format);
    vsnprintf(candidate.name, sizeof candidate.name, name_format, arguments);
    va_end(arguments);
    candidates->at[place] = candidate;
}

bool sg_view_has_runs(const sg_view *view, int axis, int64_t elements) {
    for (int i = 0; i < view->shape.rank; i++) {
        if (view->shape.dim[i] == 1) continue;
        if (i == axis ? view->stride[i] != 1 : view->stride[i] % elements != 0) return false;
    }
    return view->offset % elements == 0;
}
