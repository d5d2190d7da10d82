/* A CPU program is a schedule with a task for each step. It is immutable once compiled, and several threads
 * may run it at once, each with its own memory. */
#pragma once

#include "codegen/backend.h"
#include "codegen/cpu/program/branches.h"

struct sg_program {
    sg_arena arena;
    sg_ir *tiled; /* optional: what the schedule was made from */
    sg_schedule *schedule;
    sg_cpu_task *tasks;
    size_t task_count, task_capacity;
    const sg_stretch *const *stretches; /* optional, by step */
    const void **constants;             /* by buffer; NULL where no task reads one */
    bool shares_cores;                  /* never without a parallel task */
    int64_t private_bytes;              /* for each thread; they follow the schedule's buffers in the arena */
    int private_threads;
    sg_program_report report;
};

static inline sg_error *sg_at_node(sg_error *error, const sg_node *node) {
    return error && node->source ? sg_error_context(error, "node '%s'", node->source) : error;
}

typedef struct sg_cpu_memory {
    char *arena; /* as large as the program's report says */
    const void *const *inputs;
    void *const *outputs;
} sg_cpu_memory;

/* The deadline is optional. So is `step_ms`, for which the steps run one after another. */
sg_error *sg_cpu_execute(const sg_program *program, const sg_cpu_memory *memory, const sg_deadline *deadline,
                         double *step_ms);
