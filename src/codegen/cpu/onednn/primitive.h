/* Making and calling oneDNN's primitives, each for one thread. Descriptors and primitives must be made
 * between sg_onednn_enter and sg_onednn_leave, as they are while a kernel is built. Safe on any thread. */
#pragma once

#include "codegen/cpu/onednn/library.h"
#include "codegen/cpu/task.h"

/* False for a node that is empty, or too large for oneDNN. */
bool sg_onednn_takes_sizes(const sg_cpu_planner *planner, const sg_node *node);
/* Likewise, and for one that is not computed in float32. */
bool sg_onednn_suits(const sg_cpu_planner *planner, const sg_node *node);
/* The offer of a kernel that is built on one of ours, which made the offer `own`. */
sg_cpu_offer sg_onednn_offer_beside(const sg_cpu_planner *planner, sg_cpu_offer own);

/* ---- Descriptions ---- */

/* How a view of floats, bytes or int32 lies or, with `any`, a layout of oneDNN's choice. The caller destroys
 * it. NULL after a failure, which whatever takes the layout then reports. */
dnnl_memory_desc_t sg_onednn_layout(const sg_view *view, bool any);
dnnl_memory_desc_t sg_onednn_matrix_layout(sg_dtype dtype, int64_t rows, int64_t columns, int64_t row_stride);
dnnl_memory_desc_t sg_onednn_image_layout(sg_dtype dtype, sg_shape shape); /* dense and channels-last */

/* For a primitive that takes its scratch memory as an argument, so that threads may share it. The caller
 * destroys them, after a failure too. */
dnnl_status_t sg_onednn_attributes(dnnl_primitive_attr_t *attributes);
/* Of the implementation. */
const char *sg_onednn_name(const_dnnl_primitive_desc_t descriptor);
/* Passes on the status of making a descriptor. One of reference code, or of code that is known to be wrong,
 * is destroyed, and counts as unimplemented. */
dnnl_status_t sg_onednn_keep_optimised(dnnl_status_t status, dnnl_primitive_desc_t *descriptor);

/* ---- Primitives ---- */

typedef enum sg_onednn_slot {
    SG_DNN_SOURCE,
    SG_DNN_RESULT,
    SG_DNN_SCRATCH,
    SG_DNN_WEIGHTS,
    SG_DNN_BIAS,
    SG_DNN_SCALE,
    SG_DNN_SHIFT,
    SG_DNN_MEAN,
    SG_DNN_VARIANCE,
    SG_DNN_SLOTS
} sg_onednn_slot;

/* It lives, with its layouts and its name, until the task that it was made for is released. Threads may call
 * it at once. */
typedef struct sg_onednn_primitive {
    dnnl_primitive_t handle;
    const char *name;
    const_dnnl_memory_desc_t layouts[SG_DNN_SLOTS]; /* NULL for an argument that it does not take */
    int threads;
    _Atomic(struct sg_onednn_binding *) *spares; /* by thread: what its latest call left for the next */
    struct sg_onednn_primitive *earlier;         /* of the same task */
} sg_onednn_primitive;

/* Destroys the descriptor. */
dnnl_status_t sg_onednn_create(const sg_cpu_planner *planner, sg_cpu_task *task,
                               dnnl_primitive_desc_t descriptor, const sg_onednn_primitive **primitive);
dnnl_status_t sg_onednn_create_reorder(const sg_cpu_planner *planner, sg_cpu_task *task,
                                       const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to,
                                       const sg_onednn_primitive **primitive);
int64_t sg_onednn_bytes(const sg_onednn_primitive *primitive, sg_onednn_slot slot);
/* Reserves, for each of the task's threads, the scratch memory that any of its primitives needs. */
sg_cpu_space sg_onednn_reserve_scratch(sg_cpu_task *task);
/* Ends a build. After success the task is named for `primitive` and `detail`. A lack of memory is an error.
 * Any other failure means that oneDNN cannot describe the step, so the kernel declines. */
sg_error *sg_onednn_conclude(const sg_cpu_planner *planner, sg_cpu_task *task, dnnl_status_t status,
                             const sg_onednn_primitive *primitive, const char *detail);

typedef struct sg_onednn_arguments {
    const void *at[SG_DNN_SLOTS];
    int thread;
} sg_onednn_arguments;

/* Runs on the calling thread, in its floating-point mode. */
dnnl_status_t sg_onednn_execute(const sg_onednn_primitive *primitive, const sg_onednn_arguments *arguments);
/* For code that cannot return an error: the run then fails after the step. */
void sg_onednn_check(const sg_cpu_call *call, dnnl_status_t status);
