/* A whole IR, compiled. Backends take straight-line primitives only, so an IR is cut at its loops and
 * branches into parts: the stretches become programs, and each nested IR becomes a routine of its own, once,
 * however often it runs. Values that cross a cut lie in a workspace.
 *
 * A routine borrows its IR, is immutable and is shared by threads. */
#ifndef SG_RUNTIME_ROUTINE_H
#define SG_RUNTIME_ROUTINE_H

#include "runtime/device.h"

typedef struct sg_routine sg_routine;

enum { SG_LOOP_BODY = 0, SG_LOOP_CONDITION = 1, SG_IF_THEN = 0, SG_IF_ELSE = 1, SG_NESTED_COUNT = 2 };

typedef struct sg_part {
    const sg_node *control; /* a LOOP or an IF; NULL for a stretch */
    sg_routine *nested[SG_NESTED_COUNT];
    sg_ir *extracted; /* NULL when the stretch is the whole IR */
    sg_program *program;
    /* Values of the routine's IR. The outputs of the last part are the routine's. */
    const sg_value *inputs, *outputs;
    int32_t input_count, output_count;
    int32_t first_step;
} sg_part;

struct sg_routine {
    sg_arena arena;
    const sg_backend *backend;
    const sg_ir *ir;
    sg_part *parts;
    int32_t part_count;
    sg_program_report report; /* of all parts together, nested ones included */
    double flops;             /* of all trips, and of the costlier branch */
};

sg_error *sg_routine_compile(const sg_target *target, const sg_ir *ir, const sg_compile_options *options,
                             sg_routine **routine);
void sg_routine_free(sg_routine *routine);

#endif
