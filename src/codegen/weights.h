/* A model's folded and packed weights. Each is built once from a constant expression, shared by every plan
 * that asks for the same expression and packing, and freed with the last of them. Safe on any thread. */
#ifndef SG_CODEGEN_WEIGHTS_H
#define SG_CODEGEN_WEIGHTS_H

#include "ir/ir.h"

struct sg_backend;
typedef struct sg_weights sg_weights;
typedef struct sg_weight sg_weight;

typedef struct sg_packing {
    sg_hash key; /* of the device, the dtype and the layout */
    /* Makes the packed form from the dense, row-major host tensor. NULL keeps that tensor's bytes as they
     * are. */
    sg_error *(*pack)(void *context, const sg_tensor *dense, void **packed, size_t *bytes);
    void *context; /* used during sg_weights_acquire only */
    void (*release)(void *owner, void *packed);
    void *owner; /* outlives the weight */
} sg_packing;

/* Constant expressions are computed by `evaluator`, a backend whose memory is the host's. */
sg_error *sg_weights_create(const struct sg_backend *evaluator, sg_weights **weights);
/* After all its weights were released. */
void sg_weights_free(sg_weights *weights);

/* `value` is a constant of `ir`. */
sg_error *sg_weights_acquire(sg_weights *weights, const sg_ir *ir, sg_value value, const sg_packing *packing,
                             sg_weight **weight);
/* Whether that packing exists already, so that a new plan can prefer it. */
bool sg_weights_has(sg_weights *weights, const sg_ir *ir, sg_value value, sg_hash packing_key);
void *sg_weight_data(const sg_weight *weight);
void sg_weight_release(sg_weight *weight);
size_t sg_weights_bytes(sg_weights *weights);

#endif
