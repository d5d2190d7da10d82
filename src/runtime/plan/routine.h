/* A whole IR, compiled. Backends take straight-line primitives only, so an IR is cut at its loops, branches
 * and host steps into segments: the programs become programs, and each nested IR becomes a routine of its
 * own, once, however often it runs. Values that cross a cut lie in a workspace, which their reshapes share.
 *
 * A routine borrows its IR, is immutable and is shared by threads. */
#ifndef SG_RUNTIME_PLAN_ROUTINE_H
#define SG_RUNTIME_PLAN_ROUTINE_H

#include "runtime/device.h"

typedef struct sg_routine sg_routine;

enum { SG_LOOP_BODY = 0, SG_LOOP_CONDITION = 1, SG_IF_THEN = 0, SG_IF_ELSE = 1, SG_NESTED_COUNT = 2 };

typedef struct sg_segment {
    const sg_node *control; /* a LOOP, an IF or a HOST; NULL for a program */
    sg_routine *nested[SG_NESTED_COUNT];
    sg_ir *extracted; /* NULL when the program is the whole IR */
    sg_program *program;
    const sg_value *inputs, *outputs; /* of the routine's IR */
    int32_t input_count, output_count;
    int32_t first_step;
    /* For each output, the routine's output that it is written to; NULL if they all go to workspaces. */
    const int32_t *output_index;
    bool read_on_device;      /* a HOST's result */
    sg_program_report report; /* a HOST's */
} sg_segment;

struct sg_routine {
    sg_arena arena;
    const sg_backend *backend;
    const sg_ir *ir;
    sg_segment *segments;
    int32_t segment_count;
    bool is_cut;
    sg_program_report report; /* of all segments together, nested ones included */
    double flops;             /* of all trips, and of the costlier branch */
};

/* String constants stand among the segments, but are no steps. */
static inline bool sg_is_string_constant(const sg_node *node) {
    return node->prim == SG_PRIM_HOST && node->attrs.host.kind == SG_HOST_STRINGS;
}

/* A host step reads such a value where it lies, so it costs no program and no copy. */
static inline bool sg_starts_on_host(const sg_ir *ir, sg_value value) {
    sg_prim prim = sg_ir_producer(ir, value)->prim;
    return prim == SG_PRIM_CONSTANT || prim == SG_PRIM_HOST;
}

sg_error *sg_routine_compile(const sg_target *target, const sg_ir *ir, const sg_compile_options *options,
                             sg_routine **routine);
void sg_routine_free(sg_routine *routine);

#endif
