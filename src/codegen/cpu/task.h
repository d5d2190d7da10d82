/* A task is one step of the schedule, compiled. It has a kernel, the copies that bring operands into the form
 * that the kernel wants, and a map for the part of the epilogue that the kernel leaves.
 *
 * A task belongs to its program and is immutable once made. What a run changes lies in the step's scratch
 * buffer. */
#ifndef SG_CODEGEN_CPU_TASK_H
#define SG_CODEGEN_CPU_TASK_H

#include "codegen/cpu/map.h"
#include "codegen/cpu/threads/work_stealing.h"
#include "codegen/switches.h"
#include "codegen/weights.h"

enum { SG_CPU_MAX_VIEWS = SG_RNN_INPUT_COUNT + SG_MAX_OPERANDS + 3, SG_NO_INPUT = -1 };

typedef struct sg_cpu_task sg_cpu_task;

typedef struct sg_cpu_planner {
    sg_cpu_target target;
    const sg_ir *ir;
    sg_weights *weights;
    bool bf16; /* layers should multiply in bfloat16 */
    unsigned switched_off;
    sg_budget *budget;
    const sg_deadline *deadline;
} sg_cpu_planner;

typedef struct sg_cpu_call {
    const sg_cpu_task *task;
    char *const *in, *const *out; /* each view's first element; the outputs follow the inputs */
    char *scratch;
    sg_cpu_run *run;
} sg_cpu_call;

struct sg_cpu_task {
    const sg_node *node;
    const sg_simd *simd;
    int input_count, output_count;
    sg_view *in, *out; /* as the kernel sees them; the outputs follow the inputs */

    /* Set by the kernel that takes the step. */
    const char *implementation;
    void *plan;
    void (*release)(void *plan); /* for a kernel that holds more than arena memory */
    size_t outside_bytes;        /* what `plan` holds beside the arena, weights aside */
    sg_error *(*run)(const sg_cpu_call *call);
    sg_parallel_body *body; /* without `run`: called over `item_count` items, with the call as its context */
    int64_t item_count;
    double cycles; /* of all the items */
    int threads;
    bool flushes;          /* denormals while the kernel runs, as a product does at first; see denormals.h */
    uint32_t packed;       /* bit i: the kernel holds input i in its own form and does not read its buffer */
    sg_expr epilogue;      /* what the kernel leaves of the node's */
    int overwritten_input; /* the step's; a kernel that can write over this input sets it to -1 */

    int64_t scratch_bytes; /* SG_UNKNOWN after an overflow */
    struct sg_cpu_stage *stages;
    struct sg_cpu_held *held;
    struct sg_cpu_watched *watched;
    bool any_parallel;
};

/* Takes the step by setting `implementation`, or leaves it to the next candidate. It may restage views
 * either way, and sets `release` only when it takes the step. */
typedef sg_error *sg_cpu_kernel(const sg_cpu_planner *planner, sg_cpu_task *task);

/* `candidates` ends with NULL. After an error too, the task must be released. */
sg_error *sg_cpu_task_create(const sg_cpu_planner *planner, const sg_step *step,
                             sg_cpu_kernel *const *candidates, sg_cpu_task *task);
void sg_cpu_task_release(sg_cpu_task *task);
/* `data` has the first element of each of the step's inputs and outputs. If the run is stopped, the outputs
 * hold anything, and there is no error. */
sg_error *sg_cpu_task_run(sg_cpu_run *run, const sg_cpu_task *task, char *const *data, char *scratch);

/* ---- For kernels ---- */

/* Gives the task a zeroed plan in `name`, or returns an error from the kernel. */
#define SG_CPU_PLAN(type, name) \
    type *name = task->plan = SG_NEW(planner->target.arena, type, 1); /* NOLINT(*-macro-parentheses) */ \
    if (!(name)) return sg_out_of_memory()

static inline bool sg_is_product(sg_prim prim) {
    return prim == SG_PRIM_MATMUL || prim == SG_PRIM_CONV || prim == SG_PRIM_DECONV;
}

/* The dtype in which the step's sums and products are computed. */
static inline sg_dtype sg_cpu_working_dtype(const sg_cpu_task *task) {
    return sg_working_dtype(task->in[0].dtype);
}

/* NULL for SG_NO_INPUT. */
static inline const float *sg_cpu_floats(const sg_cpu_call *call, int input) {
    return input == SG_NO_INPUT ? NULL : (const float *)call->in[input];
}

/* Shares `count` items of `cycles` in all among the threads. */
void sg_cpu_share(const sg_cpu_planner *planner, sg_cpu_task *task, sg_parallel_body *body, int64_t count,
                  double cycles);

static inline sg_workload sg_cpu_workload(const sg_cpu_task *task) {
    return (sg_workload){task->threads, task->item_count, task->cycles};
}

/* For a long loop within one item: whether the run is stopped, asked once in each `period` of rounds. */
static inline bool sg_cpu_stops_at(const sg_cpu_call *call, int64_t round, int64_t period) {
    return round % period == period - 1 && sg_run_is_stopped(call->run);
}

/* A form of a constant that computes in float32. It must not depend on the input's shape or on the threads,
 * so that all plans share it. */
typedef struct sg_cpu_packing {
    sg_hash key;
    size_t bytes;
    sg_error *(*fill)(const void *context, const float *dense, void *packed);
    const void *context;
} sg_cpu_packing;

/* Acquires a weight until the task is released, for a kernel that takes the step. Without a packing, its
 * bytes stay as they are. */
sg_error *sg_cpu_hold(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                      const sg_cpu_packing *packing, const void **data);

/* A part of the step's scratch buffer, with a share for each of `copies` threads. */
typedef struct sg_cpu_space {
    int64_t offset, share;
} sg_cpu_space;
sg_cpu_space sg_cpu_reserve(sg_cpu_task *task, int copies, int64_t count, int64_t element_size);
sg_error *sg_cpu_scratch_too_large(void);

static inline char *sg_cpu_space_at(const sg_cpu_call *call, sg_cpu_space space, int thread) {
    return call->scratch + space.offset + thread * space.share;
}

/* Restaging replaces one of the task's views, unless it fits already, by a copy in the scratch buffer. */
void sg_cpu_restage_dtype(sg_view *view, sg_dtype dtype);
/* Dense, with the axes in `order` from the outermost; NULL means row-major. */
void sg_cpu_restage_dense(sg_view *view, sg_dtype dtype, const int *order);
void sg_cpu_restage_channels_last(sg_view *view, sg_dtype dtype);
/* For SOFTMAX and NORMALIZE: the input and the result become dense rows, whose length this returns. */
int64_t sg_cpu_restage_rows(sg_cpu_task *task);

/* The view's axes by falling stride, except that those in `innermost` come last. */
void sg_cpu_axis_order(const sg_view *view, sg_axes innermost, int *order);

#endif
