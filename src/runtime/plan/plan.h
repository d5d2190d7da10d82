/* One stage of a model, compiled for one set of shapes and settings. Immutable and shared by threads. */
#ifndef SG_RUNTIME_PLAN_PLAN_H
#define SG_RUNTIME_PLAN_PLAN_H

#include "runtime/plan/routine.h"
#include "runtime/runtime.h"

typedef struct sg_plan_settings {
    const sg_target *target;
    sg_compile_options compile;
    unsigned passes;
    bool strict_indices, convert_uint8;
    size_t memory_cap; /* SIZE_MAX for none; it may refuse a plan, but never changes one */
    const char *note;  /* static: why an option was not followed; or NULL */
} sg_plan_settings;

typedef struct sg_plan sg_plan;

typedef struct sg_plan_request {
    const sg_runtime *runtime;
    const sg_plan_settings *settings;
    int32_t stage;
    const sg_type *port_types; /* known for the model's inputs and for the results of earlier stages */
    /* For a later stage. */
    const sg_values *const *port_values; /* what the plans before it inferred; NULL for a model's input */
    const sg_plan *first;                /* of the first stage in this run */
} sg_plan_request;

struct sg_plan {
    sg_arena arena;
    sg_hash shape_key;
    const sg_target *target;
    sg_ir *ir;
    sg_routine *routine;
    sg_type *output_types;    /* the IR's, but with strings as such */
    sg_values *output_values; /* such as a Shape's, which a later Reshape needs */
    int32_t *output_entries;  /* as its host steps number them */
    sg_type *entry_types; /* in the first of several stages: what the inputs settle, by entry of the model */
    double compile_ms;
    size_t least_bytes;    /* no backend can run it in less */
    size_t constant_bytes; /* of those that grow with shapes; see budget.h */
};

/* Tells apart the requests that have one model and one set of settings. Allocates nothing. */
sg_hash sg_plan_shape_key(const sg_plan_request *request);
/* Through the model's cache; sg_pinned_plan_get then gives an sg_plan. */
sg_error *sg_plan_pin(const sg_plan_request *request, sg_pinned_plan **pinned);

#endif
