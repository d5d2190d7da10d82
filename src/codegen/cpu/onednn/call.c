#include "codegen/cpu/onednn/call.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

/* oneDNN's generated code keeps byte offsets in 32 bits. */
static const int64_t most_elements = INT32_MAX / sizeof(float);

/* oneDNN does not tell the size of a primitive and its code. This is about a matrix product's. */
static const size_t primitive_bytes = 384 << 10;

int sg_set_team_size(int threads) {
    int before = omp_get_max_threads();
    omp_set_num_threads(threads);
    return before;
}

void sg_onednn_reset_attributes(sg_onednn_call *call) {
    sg_dnnl.primitive_attr_destroy(call->attributes);
    call->attributes = NULL;
    if (call->status == dnnl_success) call->status = sg_dnnl.primitive_attr_create(&call->attributes);
    if (call->status == dnnl_success)
        call->status =
            sg_dnnl.primitive_attr_set_scratchpad_mode(call->attributes, dnnl_scratchpad_mode_user);
    /* The environment can make a lower precision oneDNN's default. */
    if (call->status == dnnl_success)
        call->status = sg_dnnl.primitive_attr_set_fpmath_mode(call->attributes, dnnl_fpmath_mode_strict);
}

const_dnnl_memory_desc_t sg_onednn_layout(sg_onednn_call *call, sg_dtype dtype, int rank, const int64_t *dims,
                                          const int64_t *strides) {
    if (call->status != dnnl_success) return NULL;
    dnnl_data_type_t type = dtype == SG_BFLOAT16 ? dnnl_bf16 : dnnl_f32;
    dnnl_dims_t all_dims = {0}, all_strides = {0};
    memcpy(all_dims, dims, (size_t)rank * sizeof *dims);
    if (strides) memcpy(all_strides, strides, (size_t)rank * sizeof *strides);
    dnnl_memory_desc_t *layout = &call->layouts[call->layout_count];
    call->status =
        strides ? sg_dnnl.memory_desc_create_with_strides(layout, rank, all_dims, type, all_strides)
                : sg_dnnl.memory_desc_create_with_tag(layout, rank, all_dims, type, dnnl_format_tag_any);
    if (call->status != dnnl_success) return NULL;
    call->layout_count++;
    return *layout;
}

const_dnnl_memory_desc_t sg_onednn_keep_layout(sg_onednn_call *call, const_dnnl_memory_desc_t layout) {
    if (call->status == dnnl_success)
        call->status = sg_dnnl.memory_desc_clone(&call->layouts[call->layout_count], layout);
    return call->status == dnnl_success ? call->layouts[call->layout_count++] : NULL;
}

const_dnnl_memory_desc_t sg_onednn_pass(sg_onednn_call *call, int name, const sg_view *view,
                                        const_dnnl_memory_desc_t layout) {
    if (!layout)
        layout = sg_onednn_layout(call, view->dtype, view->shape.rank, view->shape.dim, view->stride);
    call->arguments[call->argument_count++] =
        (sg_onednn_argument){name, layout, (int)(view - call->task->in)};
    return layout;
}

void sg_onednn_pass_space(sg_onednn_call *call, int name, const_dnnl_memory_desc_t layout) {
    sg_cpu_space space = sg_cpu_reserve(call->task, 1, (int64_t)sg_dnnl.memory_desc_get_size(layout), 1);
    if (space.share > 0)
        call->arguments[call->argument_count++] = (sg_onednn_argument){name, layout, -1, space};
}

const char *sg_onednn_name(const_dnnl_primitive_desc_t descriptor) {
    const char *name = "";
    sg_dnnl.primitive_desc_query(descriptor, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

sg_onednn_grade sg_onednn_review(sg_onednn_call *call, dnnl_status_t status,
                                 dnnl_primitive_desc_t *candidate) {
    if (status == dnnl_out_of_memory) call->status = status;
    if (status != dnnl_success) {
        *candidate = NULL;
        return SG_ONEDNN_UNFIT;
    }
    const char *name = sg_onednn_name(*candidate);
    if (strstr(name, "ref") || strstr(name, "simple")) {
        sg_dnnl.primitive_desc_destroy(*candidate);
        *candidate = NULL;
        return SG_ONEDNN_UNFIT;
    }
    return strstr(name, "gemm:") && !strstr(name, "brg") ? SG_ONEDNN_GENERIC : SG_ONEDNN_TUNED;
}

/* oneDNN's handles on memory are written in each run, so every instance has its own. */
typedef struct binding {
    dnnl_stream_t stream;
    dnnl_exec_arg_t arguments[SG_ONEDNN_MAX_ARGUMENTS];
} binding;

static void unbind(const void *plan, void *bound) {
    const sg_onednn_call *call = plan;
    binding *b = bound;
    for (int i = 0; i < call->argument_count; i++) sg_dnnl.memory_destroy(b->arguments[i].memory);
    sg_dnnl.stream_destroy(b->stream);
    free(b);
}

static sg_error *bind(const void *plan, void **bound) {
    const sg_onednn_call *call = plan;
    binding *b = *bound = calloc(1, sizeof *b);
    if (!b) return sg_out_of_memory();
    dnnl_status_t status = sg_dnnl.stream_create(&b->stream, sg_dnnl.engine, dnnl_stream_default_flags);
    for (int i = 0; status == dnnl_success && i < call->argument_count; i++) {
        const sg_onednn_argument *argument = &call->arguments[i];
        b->arguments[i].arg = argument->name;
        status = sg_dnnl.memory_create(&b->arguments[i].memory, argument->layout, sg_dnnl.engine,
                                       argument->weight ? (void *)argument->weight : DNNL_MEMORY_NONE);
    }
    return sg_onednn_error(status);
}

static void release(void *plan) {
    sg_onednn_call *call = plan;
    sg_dnnl.primitive_destroy(call->primitive);
    sg_dnnl.primitive_desc_destroy(call->choice);
    sg_dnnl.primitive_attr_destroy(call->attributes);
    for (int i = 0; i < call->argument_count; i++) sg_dnnl.primitive_destroy(call->arguments[i].reorder);
    for (int i = 0; i < call->layout_count; i++) sg_dnnl.memory_desc_destroy(call->layouts[i]);
}

static dnnl_status_t run_primitives(const sg_onednn_call *call, const binding *b) {
    dnnl_exec_arg_t passed[SG_ONEDNN_MAX_ARGUMENTS];
    int count = 0;
    dnnl_status_t status = dnnl_success;
    for (int i = 0; status == dnnl_success && i < call->argument_count; i++) {
        if (!call->arguments[i].reorder) {
            passed[count++] = b->arguments[i];
            continue;
        }
        dnnl_exec_arg_t pair[] = {{DNNL_ARG_SRC, b->arguments[i].memory},
                                  {DNNL_ARG_DST, b->arguments[i + 1].memory}};
        status = sg_dnnl.primitive_execute(call->arguments[i].reorder, b->stream, 2, pair);
    }
    if (status == dnnl_success) status = sg_dnnl.primitive_execute(call->primitive, b->stream, count, passed);
    return status == dnnl_success ? sg_dnnl.stream_wait(b->stream) : status;
}

static sg_error *execute(const sg_cpu_call *run) {
    const sg_onednn_call *call = run->task->plan;
    binding *b = run->binding;
    for (int i = 0; i < call->argument_count; i++) {
        const sg_onednn_argument *argument = &call->arguments[i];
        if (argument->weight) continue;
        char *data = argument->view >= 0 ? run->in[argument->view] : sg_cpu_space_at(run, argument->space, 0);
        SG_TRY(sg_onednn_error(sg_dnnl.memory_set_data_handle(b->arguments[i].memory, data)));
    }
    int team = sg_set_team_size(run->task->threads);
    dnnl_status_t status = run_primitives(call, b);
    sg_set_team_size(team);
    return sg_onednn_error(status);
}

static sg_error *finish(sg_onednn_call *call) {
    static const sg_cpu_resources resources = {bind, unbind, release};
    sg_cpu_task *task = call->task;
    SG_TRY(sg_onednn_error(sg_dnnl.primitive_create(&call->primitive, call->choice)));
    sg_onednn_pass_space(call, DNNL_ARG_SCRATCHPAD,
                         sg_dnnl.primitive_desc_query_md(call->choice, dnnl_query_scratchpad_md, 0));
    bool repacks = false;
    for (int i = 0; i < call->argument_count; i++) repacks |= call->arguments[i].reorder != NULL;
    task->implementation =
        sg_arena_format(call->planner->target.arena, "oneDNN %s%s%s", sg_onednn_name(call->choice),
                        call->factors == SG_BFLOAT16 ? " in bf16" : "", repacks ? ", repacking" : "");
    if (!task->implementation) return sg_out_of_memory();
    task->plan = call;
    task->outside_bytes = primitive_bytes;
    task->resources = &resources;
    task->run = execute;
    return NULL;
}

static bool suits(const sg_cpu_task *task) {
    for (int i = 0; i < task->input_count + task->output_count; i++) {
        if (i < task->input_count && task->node->inputs[i] == SG_NO_VALUE) continue;
        int64_t count = sg_shape_count(&task->in[i].shape);
        if (count == 0 || count > most_elements) return false;
    }
    return sg_lane_of(task->out->dtype) == SG_LANE_FLOAT;
}

sg_error *sg_onednn_take(const sg_cpu_planner *planner, sg_cpu_task *task, double cycles, sg_dtype factors,
                         sg_error *(*build)(sg_onednn_call *call)) {
    if (!suits(task)) return NULL;
    SG_TRY(sg_onednn_load());
    sg_onednn_call *call = SG_NEW(planner->target.arena, sg_onednn_call, 1);
    if (!call) return sg_out_of_memory();
    *call = (sg_onednn_call){.planner = planner, .task = task, .factors = factors};
    sg_onednn_reset_attributes(call);
    task->threads = sg_threads_for(planner->target.threads, cycles);
    int callers_team = sg_set_team_size(task->threads);
    sg_error *error = call->status == dnnl_success ? build(call) : NULL;
    /* Any other failure so far means that oneDNN cannot describe the step. */
    if (!error && call->status == dnnl_out_of_memory) error = sg_out_of_memory();
    if (!error && call->status == dnnl_success && call->choice) error = finish(call);
    sg_set_team_size(callers_team);
    if (!task->resources) release(call);
    return error;
}
