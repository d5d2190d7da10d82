#include "codegen/cuda/kernels/narrow_weights.h"

#include <string.h>

enum { DEPTH, COLUMNS };

const char *sg_narrow_prefix(const sg_step *step) {
    if (step->node->prim != SG_PRIM_DEQUANT_MATMUL)
        return sg_is_integer_product(step->node->prim) ? "int8 " : "";
    if (sg_packs_nibbles(step)) return "int4 weights, ";
    return sg_dtype_is_byte(step->inputs[SG_NARROW_W].dtype) ? "int8 weights, " : "16-bit weights, ";
}

int64_t sg_weight_block(const sg_step *step) {
    return step->inputs[SG_NARROW_W].shape.dim[0] / step->inputs[SG_NARROW_W_SCALE].shape.dim[0];
}

/* A column must be longer than a byte, or the general kernel would not read along it. */
bool sg_packs_nibbles(const sg_step *step) {
    int64_t block = sg_weight_block(step);
    return step->node->attrs.dequant.nibbles && step->inputs[SG_NARROW_W].constant && block > 2 &&
           block % 2 == 0;
}

static void pack_codes(const int64_t *plan, const sg_tensor *dense, void *packed) {
    size_t size = sg_dtype_size(dense->type.dtype);
    char *to = packed;
    for (int64_t column = 0; column < plan[COLUMNS]; column++)
        for (int64_t k = 0; k < plan[DEPTH]; k++, to += size)
            memcpy(to, (const char *)dense->data + (size_t)(k * plan[COLUMNS] + column) * size, size);
}

static void pack_nibbles(const int64_t *plan, const sg_tensor *dense, void *packed) {
    const uint8_t *codes = dense->data;
    uint8_t *to = packed;
    for (int64_t column = 0; column < plan[COLUMNS]; column++)
        for (int64_t k = 0; k < plan[DEPTH]; k += 2)
            *to++ =
                (uint8_t)(codes[k * plan[COLUMNS] + column] | codes[(k + 1) * plan[COLUMNS] + column] << 4);
}

sg_cuda_packing sg_narrow_weight_packing(const sg_step *step) {
    const sg_view *weights = &step->inputs[SG_NARROW_W];
    bool nibbles = sg_packs_nibbles(step);
    size_t bytes = (size_t)sg_shape_count(&weights->shape) * sg_dtype_size(weights->dtype);
    return (sg_cuda_packing){.name = nibbles ? "columns of nibbles" : "columns of codes",
                             .plan = {weights->shape.dim[0], weights->shape.dim[1]},
                             .bytes = nibbles ? bytes / 2 : bytes,
                             .pack = nibbles ? pack_nibbles : pack_codes};
}
