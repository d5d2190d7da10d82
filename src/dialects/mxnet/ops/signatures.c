#include "dialects/mxnet/ops/signatures.h"

void sg_variadic_signature(const void *attrs, int given, sg_signature *signature) {
    int64_t num_args = *(const int64_t *)attrs;
    signature->input_count = (int)(num_args == SG_NONE ? sg_max(given, 1) : num_args);
}

void sg_numbered_output(const void *attrs, int given, sg_signature *signature) {
    static const char *const names[] = {"output0", NULL};
    (void)attrs;
    (void)given;
    signature->output_names = names;
}

void sg_output_is_out(const void *attrs, int given, sg_signature *signature) {
    static const char *const names[] = {"out", NULL};
    (void)attrs;
    (void)given;
    signature->output_names = names;
}
