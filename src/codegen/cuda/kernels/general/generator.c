#include "codegen/cuda/kernels/general/generator.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "codegen/cuda/kernels/narrow_weights.h"

/* Leaves room for the positions that threads past a tensor's end compute. */
#define NARROW_LIMIT (INT32_MAX - (1 << 26))

static void fail(sg_generator *g, sg_error *error) {
    if (g->error)
        sg_error_free(error);
    else
        g->error = error;
}

void sg_define(sg_generator *g, const char *name, int64_t value) {
    g->wide |= value > NARROW_LIMIT;
    sg_text_add(&g->plan, "static constexpr index %s = %" PRId64 ";\n", name, value);
}

void sg_define_size(sg_generator *g, const char *name, int64_t value) {
    g->wide |= value > NARROW_LIMIT;
    sg_text_add(&g->plan, "static SG_DEVICE index %s() { return sg_get<index, sg_size<%" PRId64 ">>(); }\n",
                name, value);
}

void sg_define_divisor(sg_generator *g, const char *name, int64_t value) {
    g->wide |= value > NARROW_LIMIT;
    sg_text_add(&g->plan, "using %s = sg_divisor<%" PRId64 ">;\n", name, value);
}

void sg_define_number(sg_generator *g, const char *name, sg_dtype dtype, sg_number value) {
    sg_text_add(&g->plan, "static SG_DEVICE %s %s() { return ", sg_cuda_compute_type(dtype), name);
    sg_cuda_emit_literal(&g->plan, dtype, value);
    sg_text_add(&g->plan, "; }\n");
}

/* A plain kernel fills its walks up to one length, so that it serves however the axes merge. */
static void add_walk(sg_generator *g, const sg_walk *walk) {
    enum { PLAIN_COUNT = 3 };
    int count = sg_is_plain(g) && walk->is_open ? (int)sg_max(walk->count, PLAIN_COUNT) : walk->count;
    for (int i = 0; i < count; i++) {
        /* The outermost size is not needed, and leaving it out lets more kernels share a type. */
        int own = i < walk->count - 1 ? i : i == count - 1 ? walk->count - 1 : -1;
        int64_t size = own < 0 ? 1 : walk->size[own], stride = own < 0 ? 0 : walk->stride[own];
        sg_text_add(&g->plan, "%s%s<%" PRId64 ">, %s<%" PRId64 ">", i ? ", " : "sg_walk<",
                    i + 1 < count ? "sg_divisor" : "sg_fixed", i + 1 < count ? size : 0,
                    sg_is_plain(g) || size == 1 ? "sg_size" : sg_cuda_stride_type(stride), stride);
    }
    sg_text_add(&g->plan, ">");
}

void sg_define_walk(sg_generator *g, const char *name, const sg_walk *walk) {
    sg_text_add(&g->plan, "using %s = ", name);
    add_walk(g, walk);
    sg_text_add(&g->plan, ";\n");
}

void sg_define_reduction(sg_generator *g, sg_reduction kind, sg_dtype dtype, bool empty) {
    static const char *const merges[] = {[SG_REDUCE_SUM] = "sg_sum",
                                         [SG_REDUCE_PRODUCT] = "sg_product",
                                         [SG_REDUCE_MAX] = "sg_maximum",
                                         [SG_REDUCE_MIN] = "sg_minimum"};
    sg_number start = sg_number_from_double(kind == SG_REDUCE_PRODUCT, dtype);
    bool infinite = sg_dtype_is_float(dtype) && !empty;
    if (kind == SG_REDUCE_MAX) start = infinite ? (sg_number){-INFINITY} : sg_dtype_lowest(dtype);
    if (kind == SG_REDUCE_MIN) start = infinite ? (sg_number){INFINITY} : sg_dtype_highest(dtype);
    sg_text_add(&g->plan, "using merge = %s;\n", merges[kind]);
    sg_define_number(g, "start", dtype, start);
}

void sg_define_stage(sg_generator *g, int64_t splits, int launch) {
    sg_define_size(g, "splits", splits);
    sg_text_add(&g->plan, "static constexpr sg_stage stage = %s;\n",
                splits == 1   ? "SG_WHOLE"
                : launch == 0 ? "SG_PARTIAL"
                              : "SG_MERGE");
}

/* Returns the number of its type, plan::tensorN. */
static int define_tensor(sg_generator *g, const sg_access *access, int vector) {
    sg_text_add(&g->plan, "using tensor%d = sg_tensor<%d, index, %s, %d", g->tensor_count, g->tensor_count,
                sg_cuda_storage_type(access->dtype), sg_access_piece(access, vector));
    for (int i = 0; i < access->count; i++) {
        sg_text_add(&g->plan, ", ");
        add_walk(g, &access->walk[i]);
    }
    sg_text_add(&g->plan, ">;\n");
    return g->tensor_count++;
}

static void add_pointer(sg_generator *g, int operand, sg_dtype dtype) {
    sg_text_add(&g->arguments, "{(%s *)", sg_cuda_storage_type(dtype));
    if (operand == SG_SCRATCH_OPERAND)
        sg_text_add(&g->arguments, "scratch}");
    else if (operand < g->output)
        sg_text_add(&g->arguments, "in%d}", operand);
    else
        sg_text_add(&g->arguments, "out%d}", operand - g->output);
}

void sg_pass_parameter(sg_generator *g, const char *name) {
    bool is_first = g->arguments.length == 0 || g->arguments.chars[g->arguments.length - 1] == '(';
    sg_text_add(&g->arguments, "%s%s", is_first ? "" : ", ", name);
}

void sg_pass_access(sg_generator *g, const sg_access *access, int vector) {
    sg_pass_parameter(g, "plan::tensor");
    sg_text_add(&g->arguments, "%d", define_tensor(g, access, vector));
    add_pointer(g, access->operand, access->dtype);
}

void sg_pass_tensor(sg_generator *g, int operand, const sg_coordinates *coordinates, int vector) {
    sg_access access = sg_access_of(g, operand, coordinates);
    sg_pass_access(g, &access, vector);
}

void sg_pass_matrix(sg_generator *g, const char *name, const sg_matrix *matrix) {
    sg_text_add(&g->plan, "static constexpr int %s_along_depth = %d, %s_vector = %d;\n", name,
                matrix->along_depth, name, matrix->vector);
    sg_pass_access(g, &matrix->access, matrix->vector);
}

void sg_pass_result(sg_generator *g, const sg_coordinates *coordinates, int vector) {
    bool is_map = g->node->prim == SG_PRIM_MAP;
    int first = is_map ? 0 : g->node->operand_start;
    sg_cuda_emit_expr(&g->plan, "expr", &g->node->expr, g->output - first + !is_map);
    sg_pass_parameter(g, "sg_result<plan");
    for (int i = first - 1; i < g->output; i++) {
        sg_access access = sg_access_of(g, i < first ? g->output : i, coordinates);
        sg_text_add(&g->arguments, ", plan::tensor%d", define_tensor(g, &access, vector));
    }
    sg_text_add(&g->arguments, ">{");
    add_pointer(g, g->output, g->views[g->output].dtype);
    for (int operand = first; operand < g->output; operand++) {
        sg_text_add(&g->arguments, ", ");
        add_pointer(g, operand, g->views[operand].dtype);
    }
    sg_text_add(&g->arguments, "}");
}

static void write_source(const sg_generator *g, const sg_template *call, sg_text *source) {
    sg_text_add(
        source,
        "#include \"%s\"\n\nstruct plan {\nusing index = %s;\nstatic constexpr int threads = %d;\n%s};\n\n",
        call->header, g->wide ? "int64_t" : "int32_t", call->threads, sg_text_chars(&g->plan));
    /* Without any wish, the compiler saves registers by issuing loads one after the other. */
    sg_cuda_emit_signature(source, g->step, call->threads, (int)sg_max(call->min_blocks, 1), 0);
    sg_text_add(source, "    sg_release_dependents();\n    sg_await_inputs();\n    %s<plan%s%s>(%s);\n}\n",
                call->function, call->variant ? ", " : "", call->variant ? call->variant : "",
                sg_text_chars(&g->arguments));
}

void sg_launch(sg_generator *g, sg_template call) {
    sg_cuda_launch *launch = sg_cuda_add_launch(g->kernel);
    if (launch) {
        launch->grid[0] = (uint32_t)sg_max(call.blocks, 1);
        launch->block[0] = (uint32_t)call.threads;
        write_source(g, &call, &launch->source);
    }
    if (!launch || launch->source.failed || g->plan.failed || g->arguments.failed)
        fail(g, sg_out_of_memory());
    if (call.blocks > INT32_MAX)
        fail(g, sg_fail(SG_ERR_UNSUPPORTED, "it needs %" PRId64 " blocks, more than a CUDA grid holds",
                        call.blocks));
    sg_text_release(&g->plan);
    sg_text_release(&g->arguments);
    g->tensor_count = 0;
}

void sg_launch_items(sg_generator *g, sg_template call, int64_t items) {
    g->wide |= items > NARROW_LIMIT;
    call.threads = items <= SG_WARP ? SG_WARP : items < sg_busy_threads(g) ? SG_BLOCK / 2 : SG_BLOCK;
    if (!sg_is_exact(g)) call.threads = SG_BLOCK / 2;
    call.blocks = sg_ceil_div(items, call.threads);
    sg_launch(g, call);
}

void sg_name_implementation(sg_generator *g, const char *name) {
    snprintf(g->kernel->implementation, sizeof g->kernel->implementation, "%sgeneral:%s",
             sg_narrow_prefix(g->step), name);
}

void sg_need_scratch(sg_generator *g, int64_t count, size_t size) {
    int64_t bytes = sg_size_mul(count, (int64_t)size);
    if (bytes < 0) fail(g, sg_out_of_memory());
    g->wide |= count > NARROW_LIMIT;
    g->kernel->scratch_bytes = (size_t)bytes;
}

static bool needs_wide_indices(const sg_view *view) {
    int64_t extent = 0;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        if (view->shape.dim[axis] > NARROW_LIMIT) return true;
        if (view->shape.dim[axis] > 1) extent += (view->shape.dim[axis] - 1) * llabs(view->stride[axis]);
    }
    return extent > NARROW_LIMIT || sg_shape_count(&view->shape) > NARROW_LIMIT;
}

static void (*const generators[SG_PRIM_COUNT])(sg_generator *) = {
    [SG_PRIM_MAP] = sg_generate_map,
    [SG_PRIM_GATHER] = sg_generate_gather,
    [SG_PRIM_SCATTER] = sg_generate_scatter,
    [SG_PRIM_REDUCE] = sg_generate_rows,
    [SG_PRIM_ARG_REDUCE] = sg_generate_rows,
    [SG_PRIM_SCAN] = sg_generate_rows,
    [SG_PRIM_SORT] = sg_generate_sort,
    [SG_PRIM_SOFTMAX] = sg_generate_rows,
    [SG_PRIM_NORMALIZE] = sg_generate_rows,
    [SG_PRIM_MATMUL] = sg_generate_matmul,
    [SG_PRIM_CONV] = sg_generate_conv,
    [SG_PRIM_DECONV] = sg_generate_conv,
    [SG_PRIM_POOL] = sg_generate_pool,
    [SG_PRIM_RESAMPLE] = sg_generate_resample,
    [SG_PRIM_ROI_POOL] = sg_generate_roi_pool,
    [SG_PRIM_RNN] = sg_generate_rnn,
    [SG_PRIM_ATTENTION] = sg_generate_attention,
    [SG_PRIM_NMS] = sg_generate_nms,
    [SG_PRIM_INT_MATMUL] = sg_generate_matmul,
    [SG_PRIM_INT_CONV] = sg_generate_conv,
    [SG_PRIM_DEQUANT_MATMUL] = sg_generate_matmul,
    [SG_PRIM_CHECK] = sg_generate_check,
};

sg_error *sg_cuda_general_kernel(const sg_cuda_target *target, const sg_step *step, sg_cuda_kernel *kernel) {
    sg_prim prim = step->node->prim;
    if (!generators[prim])
        return sg_fail(SG_ERR_INTERNAL, "%s is not a step for a backend", sg_prim_name(prim));
    return sg_run_generator(generators[prim], target, step, kernel);
}

sg_error *sg_run_generator(void (*generate)(sg_generator *g), const sg_cuda_target *target,
                           const sg_step *step, sg_cuda_kernel *kernel) {
    int count = step->input_count + step->output_count;
    sg_generator g = {target,           step, step->node, kernel, calloc((size_t)count, sizeof(sg_view)),
                      step->input_count};
    if (!g.views) return sg_out_of_memory();
    for (int i = 0; i < count; i++) {
        g.views[i] = i < g.output ? step->inputs[i] : step->outputs[i - g.output];
        g.wide |= g.views[i].buffer != SG_NO_BUFFER && needs_wide_indices(&g.views[i]);
    }
    generate(&g);
    free(g.views);
    return g.error;
}
