/* What a CPU kernel is, and the task that it makes of one step of the schedule.
 *
 * 1. Offer. From the IR's node alone, a kernel says whether it applies, which layouts it wants and what it
 *    would cost. An offer is pure: it allocates, loads and packs nothing, and may be asked for many times.
 * 2. Choice. choices.h picks an offer, and the schedule lays out the operands as that offer wants.
 * 3. Build. The winner gets a task whose views are the step's. It restages the views that it cannot use as
 *    they are, makes its plan, holds its packed weights, reserves scratch memory, and sets either `run` or a
 * body (sg_cpu_share). It must cope with any layouts, since it may be the runner-up. Only a library's kernel
 * may still decline, by leaving `implementation` NULL. It should do so before it holds a weight.
 * 4. Run. The task copies restaged inputs to the scratch buffer, calls the kernel, and then copies restaged
 *    outputs back and applies what the kernel left of the epilogue.
 *
 * A task and its plan belong to the program's arena. They are immutable once built, and several threads may
 * run one task at once. All that a run changes lies in its outputs and its scratch buffer. */
#pragma once

#include "codegen/cpu/costs.h"
#include "codegen/cpu/map.h"
#include "codegen/cpu/threads/work_stealing.h"
#include "codegen/switches.h"
#include "codegen/weights.h"

enum { SG_CPU_MAX_VIEWS = SG_RNN_INPUT_COUNT + SG_MAX_OPERANDS + 3, SG_NO_INPUT = -1 };

/* The `buffer` of a view that was restaged into the scratch buffer. */
enum { SG_RESTAGED = SG_NO_BUFFER - 1 };

typedef struct sg_cpu_task sg_cpu_task;

/* What one compilation gives to every kernel. */
typedef struct sg_cpu_planner {
    sg_cpu_target target;
    const sg_cpu_costs *costs;
    const sg_ir *ir;
    sg_weights *weights;
    bool bf16;             /* layers should multiply in bfloat16 */
    unsigned switched_off; /* a set of sg_switch */
    sg_budget *budget;
    const sg_deadline *deadline;
    sg_kernels kernels;
    struct sg_cpu_winners *winners; /* optional */
    const struct sg_narrow_loops *narrow;
    struct sg_page_times *page_times; /* optional: of the packed weights' memory */
} sg_cpu_planner;

/* One run of a task. */
typedef struct sg_cpu_call {
    const sg_cpu_task *task;
    char *const *in, *const *out; /* each view's first element; the outputs follow the inputs */
    char *scratch;
    sg_cpu_run *run;
    _Atomic(sg_error *) *failure; /* see sg_cpu_fail */
} sg_cpu_call;

struct sg_cpu_task {
    const sg_node *node;
    const sg_simd *simd;
    int input_count, output_count;
    sg_view *in, *out; /* as the kernel sees them; the outputs follow the inputs */

    double cycles; /* the winning offer's estimate */

    /* Set by the kernel's `build`. */
    const char *implementation; /* its name in a profile; preset to the kernel's, except for a library */
    void *plan;
    void *library; /* what a library holds for the task, beside the arena */
    void (*release)(void *library);
    size_t outside_bytes; /* the size of that */
    sg_error *(*run)(const sg_cpu_call *call);
    sg_parallel_body *body; /* without `run`: called over `item_count` items, with the call as its context */
    int64_t item_count;
    int threads;
    bool flushes;          /* the kernel runs with denormals flushed; preset for products (denormals.h) */
    uint32_t packed;       /* bit i: the kernel holds input i in its own form and does not read its buffer */
    sg_expr epilogue;      /* preset to the node's; the kernel removes the part that it applies itself */
    int overwritten_input; /* the input that the result lies on; a kernel that is safe in place sets -1 */

    /* Kernels leave these alone. */
    int64_t scratch_bytes; /* SG_UNKNOWN after an overflow */
    int64_t private_bytes; /* for each thread; likewise */
    struct sg_cpu_stage *stages;
    struct sg_cpu_held *held;
    struct sg_cpu_watched *watched;
    bool any_parallel;
};

typedef struct sg_cpu_offer {
    bool applies;
    double cycles;           /* estimated, for one core */
    sg_layout input, output; /* of the first input and the first output */
    bool adds_in_place;      /* the result may take the place of a residual (sg_residual_input) */
    bool preferred;  /* it computes in the precision that the user asked for, so costs do not decide */
    double handicap; /* in cycles: counts against it in the choice, but is no part of its work */
} sg_cpu_offer;

typedef struct sg_cpu_kernel {
    const char *name;
    sg_cpu_offer (*offer)(const sg_cpu_planner *planner, const sg_node *node);
    sg_error *(*build)(const sg_cpu_planner *planner, sg_cpu_task *task);
    bool is_library;
} sg_cpu_kernel;

/* Leaves the task's `implementation` NULL if the kernel declines. Release the task after an error too. */
sg_error *sg_cpu_task_create(const sg_cpu_planner *planner, const sg_step *step, const sg_cpu_kernel *kernel,
                             double cycles, sg_cpu_task *task);
void sg_cpu_task_release(sg_cpu_task *task);
/* `data` has the first element of each of the step's inputs and outputs. If the run is stopped, the outputs
 * hold anything, and there is no error. */
sg_error *sg_cpu_task_run(sg_cpu_run *run, const sg_cpu_task *task, char *const *data, char *scratch);

/* ---- For offers ---- */

static inline const sg_shape *sg_cpu_shape(const sg_cpu_planner *planner, sg_value value) {
    return &sg_ir_type(planner->ir, value)->shape;
}

static inline double sg_cpu_elements(const sg_cpu_planner *planner, sg_value value) {
    return (double)sg_shape_count(sg_cpu_shape(planner, value));
}

/* The node's arithmetic, at `rate` multiply-adds in a cycle. */
static inline double sg_cpu_cycles_at(const sg_cpu_planner *planner, const sg_node *node, double rate) {
    return sg_node_flops(planner->ir, node) / (2 * rate);
}

static inline bool sg_cpu_works_in_float32(const sg_cpu_planner *planner, const sg_node *node) {
    return sg_working_dtype(sg_ir_type(planner->ir, node->inputs[0])->dtype) == SG_FLOAT32;
}

/* The offer of a kernel that applies to every node of its primitive, in a time proportional to the data. */
sg_cpu_offer sg_cpu_offer_by_size(const sg_cpu_planner *planner, const sg_node *node);
/* For SOFTMAX and NORMALIZE: the number of elements that are normalised together. */
int64_t sg_cpu_row_length(const sg_cpu_planner *planner, const sg_node *node);

/* ---- For building and running ---- */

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

/* Runs the task's kernel alone, in its floating-point mode. */
sg_error *sg_cpu_call_kernel(const sg_cpu_call *call);
/* For a loop's body, on any thread: the step fails with the first such error, once its kernel has returned.
 */
void sg_cpu_fail(const sg_cpu_call *call, sg_error *error);

/* Has `body` run over `count` items, on several threads if the task's cycles repay that. */
void sg_cpu_share(const sg_cpu_planner *planner, sg_cpu_task *task, sg_parallel_body *body, int64_t count);

static inline sg_workload sg_cpu_workload(const sg_cpu_task *task) {
    return (sg_workload){task->threads, task->item_count, task->cycles};
}

/* For a long loop within one item: checks every `period` rounds whether the run has been stopped. */
static inline bool sg_cpu_stops_at(const sg_cpu_call *call, int64_t round, int64_t period) {
    return round % period == period - 1 && sg_run_is_stopped(call->run);
}

/* How a kernel packs a constant, which it gets as float32. The packing must not depend on the input's shape
 * or on the threads, so that all plans share it. */
typedef struct sg_cpu_packing {
    sg_hash key;
    size_t bytes;
    sg_error *(*fill)(const void *context, const float *dense, void *packed);
    const void *context;
    /* In place of `fill`, for a constant that is not to be widened. */
    sg_error *(*fill_narrow)(const void *context, const void *dense, void *packed);
    bool has_source;    /* the context holds the constant already, and `fill` gets NULL */
    sg_backing inverse; /* optional, as in sg_packing */
} sg_cpu_packing;

/* Holds a constant from the weight store until the task is released. Without a packing, its bytes stay as
 * they are. */
sg_error *sg_cpu_hold(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                      const sg_cpu_packing *packing, const void **data);

/* A part of the step's scratch buffer, with a share for each of `copies` threads. */
typedef struct sg_cpu_space {
    int64_t offset, share;
    bool is_private;
} sg_cpu_space;
sg_cpu_space sg_cpu_reserve(sg_cpu_task *task, int copies, int64_t count, int64_t element_size);
/* A share for each thread, in memory that it uses in every step and no other thread ever does. The scratch
 * buffer moves from step to step, so its cache lines must often be fetched from another core first. */
sg_cpu_space sg_cpu_reserve_private(sg_cpu_task *task, int64_t count, int64_t element_size);
sg_error *sg_cpu_scratch_too_large(void);

static inline char *sg_cpu_space_at(const sg_cpu_call *call, sg_cpu_space space, int thread) {
    if (space.is_private) return call->run->private_memory + thread * call->run->private_bytes + space.offset;
    return call->scratch + space.offset + thread * space.share;
}

/* Restaging replaces one of the task's views, unless it fits already, by a copy in the scratch buffer. */
void sg_cpu_restage_dtype(sg_view *view, sg_dtype dtype);
/* Dense, with the axes in `order` from the outermost; NULL means row-major. */
void sg_cpu_restage_dense(sg_view *view, sg_dtype dtype, const int *order);
void sg_cpu_restage_channels_last(sg_view *view, sg_dtype dtype);
/* For SOFTMAX and NORMALIZE: the input and the result become dense rows. */
void sg_cpu_restage_rows(sg_cpu_task *task);

/* The view's axes by falling stride, except that those in `innermost` come last. */
void sg_cpu_axis_order(const sg_view *view, sg_axes innermost, int *order);
