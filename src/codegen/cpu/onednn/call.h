/* One oneDNN primitive with its arguments, put together by a kernel and then owned by the task.
 * The first failure sticks in the call, so the kernel needs no checks between its lines. */
#ifndef SG_CODEGEN_CPU_ONEDNN_CALL_H
#define SG_CODEGEN_CPU_ONEDNN_CALL_H

#include "codegen/cpu/onednn/library.h"
#include "codegen/cpu/onednn/onednn.h"

enum { SG_ONEDNN_MAX_ARGUMENTS = 16, SG_ONEDNN_MAX_LAYOUTS = 16 };

typedef struct sg_onednn_argument {
    int name;
    const_dnnl_memory_desc_t layout;
    int view; /* among the task's inputs and outputs; -1 for a weight or a space */
    sg_cpu_space space;
    const void *weight;
    /* Optional: makes the next argument from this one, which the primitive then does not get. */
    dnnl_primitive_t reorder;
} sg_onednn_argument;

typedef struct sg_onednn_call {
    const sg_cpu_planner *planner; /* while the task is made */
    sg_cpu_task *task;             /* likewise */
    sg_dtype factors;              /* what a layer multiplies in; it adds up in float32 */
    dnnl_status_t status;
    int layout_count, argument_count;
    dnnl_memory_desc_t layouts[SG_ONEDNN_MAX_LAYOUTS];
    sg_onednn_argument arguments[SG_ONEDNN_MAX_ARGUMENTS];
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t choice; /* NULL declines the step */
    dnnl_primitive_t primitive;
} sg_onednn_call;

/* Runs `build` with the team size that `cycles` of work deserve, and gives the task the primitive that it
 * chose, if any. Steps that are empty, or too large for oneDNN, are declined. */
sg_error *sg_onednn_take(const sg_cpu_planner *planner, sg_cpu_task *task, double cycles, sg_dtype factors,
                         sg_error *(*build)(sg_onednn_call *call));

/* Sets the calling thread's team size, which oneDNN reads, and returns the one before. */
int sg_set_team_size(int threads);

/* Drops the post-ops. Setting a shorter list would not do that in oneDNN 3.1. */
void sg_onednn_reset_attributes(sg_onednn_call *call);

/* A float32 or bfloat16 layout that the call owns. Without strides, oneDNN chooses. */
const_dnnl_memory_desc_t sg_onednn_layout(sg_onednn_call *call, sg_dtype dtype, int rank, const int64_t *dims,
                                          const int64_t *strides);
/* A copy that the call owns. */
const_dnnl_memory_desc_t sg_onednn_keep_layout(sg_onednn_call *call, const_dnnl_memory_desc_t layout);
/* Passes a new part of the scratch buffer, unless the layout is empty. */
void sg_onednn_pass_space(sg_onednn_call *call, int name, const_dnnl_memory_desc_t layout);
/* Passes one of the task's views, in `layout` or, if that is NULL, as it lies. Returns the layout. */
const_dnnl_memory_desc_t sg_onednn_pass(sg_onednn_call *call, int name, const sg_view *view,
                                        const_dnnl_memory_desc_t layout);

typedef enum sg_onednn_grade { SG_ONEDNN_UNFIT, SG_ONEDNN_GENERIC, SG_ONEDNN_TUNED } sg_onednn_grade;

/* Of the implementation. */
const char *sg_onednn_name(const_dnnl_primitive_desc_t descriptor);
/* Takes what creating a primitive descriptor returned, and grades the result. An unfit one is destroyed and
 * becomes NULL. */
sg_onednn_grade sg_onednn_review(sg_onednn_call *call, dnnl_status_t status,
                                 dnnl_primitive_desc_t *candidate);

#endif
