#include "runtime/session/recycler.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/system/memory.h"

typedef struct block {
    sg_recycler *recycler;
    void *data;
    size_t bytes;
} block;

struct sg_recycler {
    atomic_size_t holders; /* its maker, and the tensors that have not been freed */
    atomic_bool closed;
    block *_Atomic spare;
};

sg_error *sg_recycler_create(sg_recycler **recycler) {
    *recycler = malloc(sizeof **recycler);
    if (!*recycler) return sg_out_of_memory();
    **recycler = (sg_recycler){.holders = 1};
    return NULL;
}

static void free_block(block *b) {
    if (b) free(b->data);
    free(b);
}

static void let_go(sg_recycler *recycler) {
    if (recycler->closed) free_block(atomic_exchange(&recycler->spare, NULL));
    if (--recycler->holders > 0) return;
    free_block(recycler->spare);
    free(recycler);
}

void sg_recycler_free(sg_recycler *recycler) {
    if (!recycler) return;
    recycler->closed = true;
    let_go(recycler);
}

static void give_back(void *owner) {
    sg_recycler *recycler = ((block *)owner)->recycler;
    free_block(atomic_exchange(&recycler->spare, (block *)owner));
    let_go(recycler);
}

static block *spare_or_new(sg_recycler *recycler, size_t bytes) {
    block *b = atomic_exchange(&recycler->spare, NULL);
    if (b && bytes <= b->bytes && bytes >= b->bytes / 2) return b;
    free_block(b);
    b = malloc(sizeof *b);
    if (!b) return NULL;
    *b = (block){recycler, sg_allocate_aligned(bytes), bytes};
    if (b->data) return b;
    free(b);
    return NULL;
}

sg_error *sg_recycler_allocate(sg_recycler *recycler, const sg_type *type, sg_tensor **tensor) {
    size_t bytes;
    *tensor = NULL;
    SG_TRY(sg_type_bytes(type, &bytes));
    block *b = spare_or_new(recycler, bytes);
    if (!b) return sg_fail(SG_ERR_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
    sg_error *error =
        sg_tensor_wrap(type->dtype, type->shape.rank, type->shape.dim, b->data, SG_MEMORY_HOST, tensor);
    if (error) {
        free_block(b);
        return error;
    }
    recycler->holders++;
    (*tensor)->release = give_back;
    (*tensor)->owner = b;
    return NULL;
}
