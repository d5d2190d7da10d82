#include "runtime/routine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct cutter {
    const sg_target *target;
    const sg_compile_options *options;
    sg_routine *routine;
    /* By value. */
    int32_t *last_use; /* a node, or the node count for an output */
    int32_t *taken_by; /* 1 + the latest part that has it as an input */
    bool *stored;      /* an earlier part leaves it in memory */
    sg_value *inputs, *outputs;
} cutter;

static bool is_control(const sg_node *node) {
    return node->prim == SG_PRIM_LOOP || node->prim == SG_PRIM_IF;
}

static sg_part *next_part(sg_routine *routine) {
    return &routine->parts[routine->part_count++];
}

static void take_input(cutter *c, sg_value value, int32_t *count) {
    int32_t part = c->routine->part_count + 1;
    if (value == SG_NO_VALUE || !c->stored[value] || c->routine->ir->values[value].constant) return;
    if (c->taken_by[value] != part) c->inputs[(*count)++] = value;
    c->taken_by[value] = part;
}

static void store_output(cutter *c, sg_value value, int32_t *count) {
    if (!c->stored[value]) c->outputs[(*count)++] = value;
    c->stored[value] = true;
}

/* The nodes [begin, end), which end at a control node or with the IR. */
static sg_error *add_stretch(cutter *c, int32_t begin, int32_t end) {
    sg_routine *routine = c->routine;
    const sg_ir *ir = routine->ir;
    bool last = end == ir->node_count, checks = false;
    int32_t input_count = 0, output_count = 0;
    for (const sg_node *node = &ir->nodes[begin]; node < &ir->nodes[end]; node++) {
        for (int i = 0; i < node->input_count; i++) take_input(c, node->inputs[i], &input_count);
        checks |= node->prim == SG_PRIM_CHECK;
    }
    if (last) {
        for (int i = 0; i < ir->output_count; i++) take_input(c, ir->outputs[i], &input_count);
        output_count = ir->output_count;
    } else {
        for (const sg_node *node = &ir->nodes[begin]; node < &ir->nodes[end]; node++)
            for (sg_value v = node->first_output; v < node->first_output + node->output_count; v++)
                if (c->last_use[v] >= end && !ir->values[v].constant) store_output(c, v, &output_count);
        /* Later stretches fold their own constants, but a control node reads its operands from memory. */
        for (int i = 0; i < ir->nodes[end].input_count; i++)
            store_output(c, ir->nodes[end].inputs[i], &output_count);
        if (output_count == 0 && !checks) return NULL;
    }

    sg_part *part = next_part(routine);
    part->input_count = input_count;
    part->output_count = output_count;
    part->inputs = sg_arena_copy(&routine->arena, c->inputs, (size_t)input_count, sizeof(sg_value));
    part->outputs = last ? ir->outputs
                         : sg_arena_copy(&routine->arena, c->outputs, (size_t)output_count, sizeof(sg_value));
    if (!part->inputs || !part->outputs) return sg_out_of_memory();
    SG_TRY(sg_ir_extract(ir, part->inputs, input_count, part->outputs, output_count, &part->extracted));
    return routine->backend->compile(c->target->device, part->extracted, c->options, &part->program);
}

static sg_error *add_control(cutter *c, const sg_node *node) {
    sg_part *part = next_part(c->routine);
    sg_value *outputs = SG_NEW(&c->routine->arena, sg_value, node->output_count);
    if (!outputs) return sg_out_of_memory();
    for (int i = 0; i < node->output_count; i++) {
        outputs[i] = node->first_output + i;
        c->stored[outputs[i]] = true;
    }
    *part = (sg_part){.control = node,
                      .inputs = node->inputs,
                      .outputs = outputs,
                      .input_count = node->input_count,
                      .output_count = node->output_count};
    bool loop = node->prim == SG_PRIM_LOOP;
    const sg_ir *nested[SG_NESTED_COUNT] = {loop ? node->attrs.loop.body : node->attrs.branch.then_branch,
                                            loop ? node->attrs.loop.condition
                                                 : node->attrs.branch.else_branch};
    for (int i = 0; i < SG_NESTED_COUNT; i++)
        if (nested[i]) SG_TRY(sg_routine_compile(c->target, nested[i], c->options, &part->nested[i]));
    return NULL;
}

static sg_error *cut(cutter *c, sg_arena *scratch) {
    const sg_ir *ir = c->routine->ir;
    c->last_use = SG_NEW(scratch, int32_t, ir->value_count);
    c->taken_by = SG_NEW(scratch, int32_t, ir->value_count);
    c->stored = SG_NEW(scratch, bool, ir->value_count);
    c->inputs = SG_NEW(scratch, sg_value, ir->value_count);
    c->outputs = SG_NEW(scratch, sg_value, ir->value_count);
    if (!c->last_use || !c->taken_by || !c->stored || !c->inputs || !c->outputs) return sg_out_of_memory();
    for (int32_t n = 0; n < ir->node_count; n++)
        for (int i = 0; i < ir->nodes[n].input_count; i++)
            if (ir->nodes[n].inputs[i] != SG_NO_VALUE) c->last_use[ir->nodes[n].inputs[i]] = n;
    for (int i = 0; i < ir->output_count; i++) c->last_use[ir->outputs[i]] = ir->node_count;
    for (int i = 0; i < ir->input_count; i++) c->stored[ir->inputs[i]] = true;

    int32_t begin = 0;
    for (int32_t n = 0; n < ir->node_count; n++) {
        if (!is_control(&ir->nodes[n])) continue;
        SG_TRY(add_stretch(c, begin, n));
        SG_TRY(add_control(c, &ir->nodes[n]));
        begin = n + 1;
    }
    return add_stretch(c, begin, ir->node_count);
}

static sg_error *compile_parts(const sg_target *target, const sg_compile_options *options,
                               sg_routine *routine) {
    const sg_ir *ir = routine->ir;
    int32_t controls = 0;
    for (int32_t n = 0; n < ir->node_count; n++) controls += is_control(&ir->nodes[n]);
    routine->parts = SG_NEW(&routine->arena, sg_part, 2 * controls + 1);
    if (!routine->parts) return sg_out_of_memory();
    if (controls == 0) {
        sg_part *whole = next_part(routine);
        *whole = (sg_part){.inputs = ir->inputs,
                           .outputs = ir->outputs,
                           .input_count = ir->input_count,
                           .output_count = ir->output_count};
        return routine->backend->compile(target->device, ir, options, &whole->program);
    }
    sg_arena scratch = {0};
    sg_error *error = cut(&(cutter){target, options, routine}, &scratch);
    sg_arena_release(&scratch);
    return error;
}

/* A stretch has one report, and a control node one for each of its nested routines; NULL past those. */
static const sg_program_report *part_report(const sg_routine *routine, const sg_part *part, int index) {
    if (!part->control) return index == 0 ? routine->backend->report(part->program) : NULL;
    return index < SG_NESTED_COUNT && part->nested[index] ? &part->nested[index]->report : NULL;
}

static double part_flops(const sg_routine *routine, const sg_part *part) {
    if (!part->control) {
        const sg_program_report *report = part_report(routine, part, 0);
        double flops = 0;
        for (int32_t i = 0; i < report->step_count; i++) flops += report->steps[i].flops;
        return flops;
    }
    double first = part->nested[0]->flops, second = part->nested[1] ? part->nested[1]->flops : 0;
    if (part->control->prim == SG_PRIM_IF) return fmax(first, second);
    return (first + second) * (double)part->control->attrs.loop.trips;
}

static sg_error *gather_report(sg_routine *routine) {
    sg_program_report *total = &routine->report;
    const sg_program_report *report;
    size_t step_count = 0;
    for (int32_t p = 0; p < routine->part_count; p++)
        for (int i = 0; (report = part_report(routine, &routine->parts[p], i)); i++)
            step_count += (size_t)report->step_count;
    sg_step_report *steps = SG_NEW(&routine->arena, sg_step_report, step_count);
    if (!steps) return sg_out_of_memory();
    total->steps = steps;
    for (sg_part *part = routine->parts; part < routine->parts + routine->part_count; part++) {
        part->first_step = total->step_count;
        routine->flops += part_flops(routine, part);
        for (int i = 0; (report = part_report(routine, part, i)); i++) {
            for (int32_t s = 0; s < report->step_count; s++) steps[total->step_count++] = report->steps[s];
            if (total->arena_bytes < report->arena_bytes) total->arena_bytes = report->arena_bytes;
            total->own_bytes += report->own_bytes;
        }
    }
    return NULL;
}

sg_error *sg_routine_compile(const sg_target *target, const sg_ir *ir, const sg_compile_options *options,
                             sg_routine **routine) {
    *routine = calloc(1, sizeof **routine);
    if (!*routine) return sg_out_of_memory();
    (*routine)->backend = target->backend;
    (*routine)->ir = ir;
    sg_error *error = compile_parts(target, options, *routine);
    if (!error) error = gather_report(*routine);
    if (error) {
        sg_routine_free(*routine);
        *routine = NULL;
    }
    return error;
}

void sg_routine_free(sg_routine *routine) {
    if (!routine) return;
    for (int32_t p = 0; p < routine->part_count; p++) {
        sg_part *part = &routine->parts[p];
        for (int i = 0; i < SG_NESTED_COUNT; i++) sg_routine_free(part->nested[i]);
        if (part->program) routine->backend->free_program(part->program);
        if (part->extracted) sg_ir_free(part->extracted);
    }
    sg_arena_release(&routine->arena);
    free(routine);
}
