/* A hash table under one lock, which is not held while a weight is built: whoever wants that weight meanwhile
 * waits for it, and takes over if the building fails. */
#include "codegen/weights.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/layouts/scaled_rows.h"
#include "codegen/constants.h"

struct sg_weight {
    sg_weights *table;
    sg_weight *next; /* in its bucket */
    sg_hash key;
    size_t holders; /* 0 while it is being built */
    void *data;
    size_t bytes;
    sg_tensor *unpacked; /* it or `release` frees `data`, unless that lies in the store */
    void (*release)(void *owner, void *packed);
    void *owner;
    sg_original *original; /* that it backs or, if it is `unpacked`, holds */
    sg_backing backing;    /* owns its layout */
};

struct sg_weights {
    const sg_backend *evaluator;
    const sg_store *store;
    pthread_mutex_t lock;
    pthread_cond_t building_ended;
    sg_weight **buckets;
    size_t bucket_count, count, bytes;
};

enum { FIRST_BUCKETS = 64 };

sg_error *sg_weights_create(const sg_backend *evaluator, sg_weights **weights) {
    sg_weight **buckets = calloc(FIRST_BUCKETS, sizeof *buckets);
    *weights = buckets ? malloc(sizeof **weights) : NULL;
    if (!*weights) {
        free(buckets);
        return sg_out_of_memory();
    }
    **weights = (sg_weights){.evaluator = evaluator,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .building_ended = PTHREAD_COND_INITIALIZER,
                             .buckets = buckets,
                             .bucket_count = FIRST_BUCKETS};
    return NULL;
}

void sg_weights_use_store(sg_weights *weights, const sg_store *store) {
    weights->store = store;
}

const sg_store *sg_weights_store(const sg_weights *weights) {
    return weights->store;
}

void sg_weights_free(sg_weights *weights) {
    if (!weights) return;
    pthread_cond_destroy(&weights->building_ended);
    pthread_mutex_destroy(&weights->lock);
    free(weights->buckets);
    free(weights);
}

static sg_hash key_of(const sg_ir *ir, sg_value value, sg_hash packing_key) {
    return sg_hash_bytes(ir->values[value].identity, &packing_key, sizeof packing_key);
}

/* The link that points to the weight with this key, or the NULL that ends its bucket. */
static sg_weight **link_to(const sg_weights *weights, sg_hash key) {
    sg_weight **link = &weights->buckets[key.low % weights->bucket_count];
    while (*link && !sg_hash_equal((*link)->key, key)) link = &(*link)->next;
    return link;
}

static void link_in(sg_weights *weights, sg_weight *weight) {
    weight->next = NULL;
    *link_to(weights, weight->key) = weight;
}

/* Without memory for it the buckets only get longer. */
static void grow(sg_weights *weights) {
    sg_weight **old = weights->buckets, **buckets = calloc(2 * weights->bucket_count, sizeof *buckets);
    if (!buckets) return;
    weights->buckets = buckets;
    weights->bucket_count *= 2;
    for (size_t i = 0; i < weights->bucket_count / 2; i++) {
        for (sg_weight *weight = old[i], *next; weight; weight = next) {
            next = weight->next;
            link_in(weights, weight);
        }
    }
    free(old);
}

static void link_out(sg_weights *weights, const sg_weight *weight) {
    *link_to(weights, weight->key) = weight->next;
    weights->count--;
}

static sg_error *claim(sg_weights *weights, sg_hash key, sg_weight **weight) {
    *weight = calloc(1, sizeof **weight);
    if (!*weight) return sg_out_of_memory();
    **weight = (sg_weight){.table = weights, .key = key};
    link_in(weights, *weight);
    if (++weights->count > weights->bucket_count) grow(weights);
    return NULL;
}

/* Holds the weight if it exists. Otherwise enters a new one, for the caller to build. */
static sg_error *hold_or_claim(sg_weights *weights, sg_hash key, const sg_deadline *deadline,
                               sg_weight **weight, bool *exists) {
    pthread_mutex_lock(&weights->lock);
    sg_error *error = NULL;
    sg_weight *found = NULL;
    while (!error && (found = *link_to(weights, key)) && found->holders == 0)
        error = sg_deadline_wait(deadline, &weights->building_ended, &weights->lock);
    *exists = found != NULL;
    if (!error && found) {
        found->holders++;
        *weight = found;
    } else if (!error) {
        error = claim(weights, key, weight);
    }
    pthread_mutex_unlock(&weights->lock);
    return error;
}

/* The size of the weight if it is worth storing and harmless whatever its bytes are; else 0. */
static size_t storable_bytes(const sg_ir *ir, sg_value value, const sg_packing *packing) {
    if (packing->pack) return packing->flat_bytes;
    const sg_type *type = sg_ir_type(ir, value);
    if (!sg_dtype_is_float(type->dtype) || sg_constant_origin(ir, value)->input_count == 0) return 0;
    return (size_t)sg_max(sg_size_mul(sg_shape_count(&type->shape), (int64_t)sg_dtype_size(type->dtype)), 0);
}

static sg_error *check_parameter(const void *context, const sg_node *parameter) {
    const sg_store *store = context;
    return store->check_parameter(store, parameter->attrs.constant.data);
}

static sg_error *evict_parameter(const void *context, const sg_node *parameter) {
    const sg_store *store = context;
    store->evict(store, parameter->attrs.constant.data);
    return NULL;
}

static void free_block(void *owner, void *packed) {
    (void)owner;
    free(packed);
}

static void drop_data(sg_weight *weight) {
    if (weight->unpacked) sg_original_let_go(weight->original);
    sg_original_withdraw(weight->original, &weight->backing);
    free((void *)weight->backing.layout);
    sg_scaled_rows_free(weight->backing.scales);
    weight->original = NULL;
    weight->backing = (sg_backing){0};
    if (weight->release) weight->release(weight->owner, weight->data);
    sg_tensor_free(weight->unpacked);
    weight->release = NULL;
    weight->unpacked = NULL;
}

static sg_error *back_original(sg_weight *weight, sg_original *original, const sg_packing *packing) {
    void *layout = malloc(packing->inverse.layout_bytes);
    if (!layout) return sg_out_of_memory();
    weight->original = original;
    weight->backing.unpack = packing->inverse.unpack;
    weight->backing.layout = memcpy(layout, packing->inverse.layout, packing->inverse.layout_bytes);
    weight->backing.layout_bytes = packing->inverse.layout_bytes;
    weight->backing.packed = weight->data;
    sg_original_back(original, &weight->backing);
    return NULL;
}

/* A weight that a scale was folded into can back its parameter too, with a little more data. */
static sg_error *back_scaled_original(sg_weight *weight, const sg_node *parameter, const sg_tensor *dense,
                                      const sg_packing *packing) {
    if (!parameter || dense->type.dtype != SG_FLOAT32) return NULL;
    int64_t rows = dense->type.shape.dim[0];
    sg_original_hold(parameter->attrs.constant.original);
    sg_error *error = sg_scaled_rows_create(parameter->attrs.constant.data, dense->data, rows,
                                            sg_tensor_count(dense) / rows, &weight->backing.scales);
    if (weight->backing.scales) error = back_original(weight, parameter->attrs.constant.original, packing);
    sg_original_let_go(parameter->attrs.constant.original);
    return error;
}

static sg_error *pack(sg_weight *weight, const sg_ir *ir, sg_value value, const sg_tensor *dense,
                      const sg_packing *packing) {
    SG_TRY(packing->pack(packing->context, dense, &weight->data, &weight->bytes));
    weight->release = packing->upload || !packing->release ? free_block : packing->release;
    weight->owner = packing->owner;
    if (packing->flat_bytes && packing->flat_bytes != weight->bytes)
        return sg_fail(SG_ERR_INTERNAL, "a packed weight does not have its stated size");
    if (!dense || !packing->inverse.unpack) return NULL;
    sg_original *original = sg_constant_original(ir, value);
    return original ? back_original(weight, original, packing)
                    : back_scaled_original(weight, sg_mapped_parameter(ir, value), dense, packing);
}

static sg_error *compute(sg_weight *weight, const sg_ir *ir, sg_value value, const sg_packing *packing) {
    sg_tensor *dense = NULL;
    if (!packing->pack || !packing->has_source)
        SG_TRY(sg_evaluate_constant(weight->table->evaluator, weight->table, ir, value, packing->deadline,
                                    packing->budget, &dense));
    sg_original *original = sg_constant_original(ir, value);
    sg_original_hold(original);
    if (!packing->pack) {
        weight->original = original;
        weight->unpacked = dense;
        weight->data = dense->data;
        weight->bytes = sg_tensor_bytes(dense);
        return NULL;
    }
    sg_error *error = pack(weight, ir, value, dense, packing);
    sg_original_let_go(original);
    sg_tensor_free(dense);
    return error;
}

static sg_error *upload(sg_weight *weight, const sg_packing *packing) {
    void *uploaded = NULL;
    if (!packing->upload) return NULL;
    SG_TRY(packing->upload(packing->context, weight->data, weight->bytes, &uploaded));
    drop_data(weight);
    weight->data = uploaded;
    weight->release = packing->release;
    weight->owner = packing->owner;
    return NULL;
}

static sg_error *build(sg_weight *weight, const sg_ir *ir, sg_value value, const sg_packing *packing) {
    const sg_store *store = weight->table->store;
    size_t storable = store ? storable_bytes(ir, value, packing) : 0;
    const void *stored = storable ? sg_store_find_sized(store, weight->key, storable) : NULL;
    if (stored) {
        weight->data = (void *)stored;
        weight->bytes = storable;
        SG_TRY(upload(weight, packing));
        if (packing->upload) store->evict(store, stored);
        return NULL;
    }
    if (store) SG_TRY(sg_visit_parameters(ir, value, check_parameter, store));
    SG_TRY(compute(weight, ir, value, packing));
    if (storable) SG_TRY(store->keep(store, weight->key, weight->data, weight->bytes));
    SG_TRY(upload(weight, packing));
    bool used_in_place = packing->has_source || (weight->unpacked && !weight->unpacked->release);
    return store && !used_in_place ? sg_visit_parameters(ir, value, evict_parameter, store) : NULL;
}

sg_error *sg_weights_acquire(sg_weights *weights, const sg_ir *ir, sg_value value, const sg_packing *packing,
                             sg_weight **weight) {
    *weight = NULL;
    if (!ir->values[value].constant) return sg_fail(SG_ERR_INTERNAL, "a weight must be a constant");
    SG_TRY(sg_deadline_check(packing->deadline));
    if (!packing->has_source) SG_TRY(sg_budget_hold(packing->budget, ir, value));
    bool exists = false;
    SG_TRY(hold_or_claim(weights, key_of(ir, value, packing->key), packing->deadline, weight, &exists));
    if (exists) return NULL;

    sg_error *error = build(*weight, ir, value, packing);
    if (error) drop_data(*weight);
    bool is_stored = sg_shape_count(&sg_ir_type(ir, value)->shape) <= ir->values[value].stored_count;
    if (!error && packing->pack && is_stored && packing->budget) packing->budget->packed += (*weight)->bytes;
    pthread_mutex_lock(&weights->lock);
    if (error) {
        link_out(weights, *weight);
        free(*weight);
        *weight = NULL;
    } else {
        (*weight)->holders = 1;
        weights->bytes += (*weight)->bytes;
    }
    pthread_cond_broadcast(&weights->building_ended);
    pthread_mutex_unlock(&weights->lock);
    return error;
}

void *sg_weight_data(const sg_weight *weight) {
    return weight->data;
}

void sg_weight_release(sg_weight *weight) {
    if (!weight) return;
    sg_weights *weights = weight->table;
    pthread_mutex_lock(&weights->lock);
    bool last = --weight->holders == 0;
    if (last) {
        link_out(weights, weight);
        weights->bytes -= weight->bytes;
    }
    pthread_mutex_unlock(&weights->lock);
    if (!last) return;
    drop_data(weight);
    free(weight);
}

size_t sg_weights_bytes(sg_weights *weights) {
    pthread_mutex_lock(&weights->lock);
    size_t bytes = weights->bytes;
    pthread_mutex_unlock(&weights->lock);
    return bytes;
}
