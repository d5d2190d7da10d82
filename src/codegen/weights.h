/* A model's folded and packed weights. Each is built once from a constant expression, shared by every plan
 * that asks for the same expression and packing, and freed with the last of them. Safe on any thread. */
#pragma once

#include "base/layouts/original.h"
#include "base/system/deadline.h"
#include "codegen/budget.h"
#include "codegen/store.h"

struct sg_backend;
typedef struct sg_weights sg_weights;
typedef struct sg_weight sg_weight;

typedef struct sg_packing {
    sg_hash key; /* of the device, the dtype and the layout */
    /* Makes the packed form from the dense, row-major host tensor. NULL keeps that tensor's bytes as they
     * are. */
    sg_error *(*pack)(void *context, const sg_tensor *dense, void **packed, size_t *bytes);
    void *context;                              /* used during sg_weights_acquire only */
    void (*release)(void *owner, void *packed); /* NULL stands for free() */
    void *owner;                                /* outlives the weight */
    /* Optional: the size of what `pack` makes. Setting it allows the packed form to be read from a compiled
     * file, so that form must be a block of host memory that is never written, that holds numbers alone (no
     * pointers, offsets or sizes), and whose layout follows from the key and the instruction set. */
    size_t flat_bytes;
    /* Optional: copies the packed bytes to a device. `release` then frees that copy, and what `pack` made is
     * given to free(). */
    sg_error *(*upload)(void *context, const void *packed, size_t bytes, void **uploaded);
    bool has_source; /* the context holds the constant already, so it is not computed and `pack` gets NULL */
    const sg_deadline *deadline; /* optional: ends the computing of the weight, or the wait for it */
    sg_budget *budget;           /* optional: is charged for the weight */
    /* Optional, and not with `upload`: undoes `pack` bit for bit, so that a parameter need not stay in memory
     * beside its packed form. The store copies the layout and fills in `packed`. */
    sg_backing inverse;
} sg_packing;

/* Constant expressions are computed by `evaluator`, a backend whose memory is the host's. */
sg_error *sg_weights_create(const struct sg_backend *evaluator, sg_weights **weights);
/* Before any weight is acquired. The store outlives `weights`. */
void sg_weights_use_store(sg_weights *weights, const sg_store *store);
/* NULL unless the model is read from or written to a compiled file. */
const sg_store *sg_weights_store(const sg_weights *weights);
/* After all its weights were released. */
void sg_weights_free(sg_weights *weights);

/* `value` is a constant of `ir`. */
sg_error *sg_weights_acquire(sg_weights *weights, const sg_ir *ir, sg_value value, const sg_packing *packing,
                             sg_weight **weight);
void *sg_weight_data(const sg_weight *weight);
void sg_weight_release(sg_weight *weight);
/* The size of all weights that are held. Tests use it to show that plans share them. */
size_t sg_weights_bytes(sg_weights *weights);
