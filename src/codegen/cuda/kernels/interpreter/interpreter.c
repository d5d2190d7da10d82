#include "codegen/cuda/kernels/interpreter/interpreter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/cuda/kernels/emit.h"
#include "codegen/cuda/kernels/interpreter/device/interpreted_step.cuh"
#include "codegen/cuda/kernels/narrow_weights.h"

enum { THREADS = 128, MOST_BLOCKS = 1 << 16 };

_Static_assert(sizeof(sg_interpreted_step) <= sizeof(sg_interpreted_call), "a launch's parameters");
_Static_assert((int)SG_STEP_RANK == SG_MAX_RANK && (int)SG_STEP_INSTRUCTIONS == SG_MAX_INSTRUCTIONS &&
                   SG_FN_COUNT <= 256,
               "the limits");
_Static_assert((int)SG_STEP_MIN == SG_REDUCE_MIN && (int)SG_STEP_POOL_MEAN_PADDED == SG_POOL_MEAN_PADDED &&
                   (int)SG_STEP_ROI_ALIGN == SG_ROI_ALIGN && (int)SG_STEP_GRU == SG_RNN_GRU,
               "the variants");

/* ---- The source ---- */

static void emit_functions(sg_text *source, bool real) {
    sg_text_add(
        source,
        real ? "    static SG_CALLED real apply_real(int fn, real a, real b, real c) {\n"
             : "    template <class I> static SG_CALLED int64_t apply_integer(int fn, I a, I b, I c) {\n");
    sg_text_add(source, "        switch (fn) {\n");
    for (sg_fn fn = 0; fn < SG_FN_COUNT; fn++) {
        const char *form = real ? sg_fn_describe(fn)->float_form : sg_fn_describe(fn)->integer_form;
        if (form) sg_text_add(source, "        case %d: return %s;\n", fn, form);
    }
    sg_text_add(source, "        }\n        return 0;\n    }\n");
}

static void emit_source(sg_text *source) {
    sg_text_add(source, "#include \"interpreter.cuh\"\n\nstruct T {\n    typedef double real;\n");
    sg_text_add(source, "    enum { OPERAND = %d, LITERAL = %d, CAST = %d, SELECT = %d };\n", SG_FN_OPERAND,
                SG_FN_LITERAL, SG_FN_CAST, SG_FN_SELECT);
    sg_text_add(source, "    enum { FLOAT64 = %d, INT64 = %d, UINT64 = %d };\n", SG_FLOAT64, SG_INT64,
                SG_UINT64);
    sg_text_add(source,
                "    template <class Use> static SG_DEVICE sg_number with_storage(int dtype, Use use) {\n"
                "        switch (dtype) {\n");
    unsigned reals = 0;
    for (sg_dtype dtype = 0; dtype <= SG_RESOURCE; dtype++) {
        if (!sg_dtype_is_numeric(dtype)) continue;
        sg_text_add(source, "        case %d: return use((%s *)0);\n", dtype, sg_cuda_storage_type(dtype));
        reals |= (unsigned)sg_dtype_is_float(dtype) << dtype;
    }
    sg_text_add(source, "        }\n        return {};\n    }\n");
    sg_text_add(source, "    static SG_DEVICE bool is_real(int dtype) { return %u >> dtype & 1; }\n", reals);
    emit_functions(source, true);
    emit_functions(source, false);
    sg_text_add(source,
                "};\n\nextern \"C\" __global__ void __launch_bounds__(%d) sg_kernel(const __grid_constant__ "
                "sg_interpreted_step step) {\n    static_assert(sizeof step == %zu, \"as on the host\");\n"
                "    sg_interpreter<T>(step).run();\n}\n",
                THREADS, sizeof(sg_interpreted_step));
}

/* ---- The description ---- */

static sg_step_shape shape_of(const sg_view *view) {
    sg_step_shape shape = {view->shape.rank};
    for (int axis = 0; axis < view->shape.rank; axis++) shape.dim[axis] = view->shape.dim[axis];
    return shape;
}

static void describe_expr(const sg_expr *expr, int first_operand, sg_step_expr *described) {
    described->count = expr->count;
    described->first_operand = first_operand;
    for (int i = 0; i < expr->count; i++) {
        const sg_instruction *at = &expr->at[i];
        described->code[i] = (uint32_t)at->fn | (uint32_t)at->dtype << 8;
        for (int k = 0; k < 3; k++) described->code[i] |= ((uint32_t)at->arg[k] & 63) << (14 + 6 * k);
        described->literals[i] = at->literal.integer;
    }
}

static void describe_window(const sg_window *window, sg_interpreted_step *s) {
    for (int i = 0; i < SG_MAX_SPATIAL; i++)
        s->window[i] = i < window->rank ? (sg_step_window){window->size[i], window->stride[i],
                                                           window->dilation[i], window->pad_begin[i]}
                                        : (sg_step_window){1, 1, 1, 0};
}

static void take_rows(sg_step_kind kind, sg_axes axes, sg_interpreted_step *s) {
    s->kind = kind;
    s->axes = axes;
    for (int axis = 0; axis < s->items.rank; axis++)
        if (axes & SG_AXIS(axis)) s->items.dim[axis] = 1;
}

static sg_number empty_reduction(sg_reduction kind, sg_dtype dtype) {
    if (kind >= SG_REDUCE_MAX)
        return kind == SG_REDUCE_MAX ? sg_dtype_lowest(dtype) : sg_dtype_highest(dtype);
    return sg_number_from_double(kind == SG_REDUCE_PRODUCT, dtype);
}

static void describe_regions(const sg_roi_attrs *roi, sg_interpreted_step *s) {
    s->kind = SG_STEP_ROI_POOL;
    s->variant = roi->kind;
    s->reals[0] = roi->scale;
    s->reals[1] = roi->shift;
    memcpy(s->counts, (int64_t[]){roi->samples, roi->groups[0], roi->groups[1]}, sizeof s->counts);
}

/* These two return the words of scratch memory that they need. */
static int64_t describe_rnn(const sg_step *step, sg_interpreted_step *s) {
    const sg_rnn_attrs *rnn = &step->node->attrs.rnn;
    s->kind = SG_STEP_RNN;
    s->variant = rnn->cell;
    s->other = shape_of(&step->inputs[SG_RNN_HIDDEN_WEIGHT]);
    s->items = (sg_step_shape){1, {s->first.dim[1]}};
    s->counts[0] = s->other.dim[0] / sg_rnn_gate_count(rnn->cell);
    memcpy(s->flags, (int32_t[]){rnn->reverse, rnn->clips, rnn->clips_nan}, sizeof s->flags);
    s->reals[0] = rnn->clip_min;
    s->reals[1] = rnn->clip_max;
    return s->first.dim[1] * (s->other.dim[1] + 2 * s->counts[0]);
}

static int64_t describe_nms(const sg_nms_attrs *nms, sg_interpreted_step *s) {
    s->kind = SG_STEP_NMS;
    s->items.rank = 1;
    s->flags[0] = nms->inclusive;
    s->counts[0] = nms->keep_at_most;
    s->reals[0] = nms->threshold;
    s->reals[1] = nms->size_offset;
    return s->first.dim[0] * s->first.dim[1];
}

/* False for a primitive that the kernel lacks. */
static bool describe_primitive(const sg_step *step, sg_interpreted_step *s, int64_t *scratch_words) {
    const sg_prim_attrs *a = &step->node->attrs;
    sg_prim prim = step->node->prim;
    if (sg_is_integer_product(prim)) s->variant = SG_STEP_INTEGER_FACTORS;
    switch (prim) {
    case SG_PRIM_MAP: s->kind = SG_STEP_MAP; break;
    case SG_PRIM_CHECK:
        s->kind = SG_STEP_CHECK;
        s->items = s->first;
        break;
    case SG_PRIM_GATHER:
    case SG_PRIM_SCATTER:
        s->kind = prim == SG_PRIM_GATHER ? SG_STEP_GATHER : SG_STEP_SCATTER;
        s->axis = a->along.axis;
        break;
    case SG_PRIM_REDUCE:
    case SG_PRIM_ARG_REDUCE:
        take_rows(prim == SG_PRIM_REDUCE ? SG_STEP_REDUCE : SG_STEP_ARG_REDUCE, a->reduce.axes, s);
        s->variant = a->reduce.kind;
        s->counts[0] = empty_reduction(a->reduce.kind, step->outputs->dtype).integer;
        break;
    case SG_PRIM_SCAN: take_rows(SG_STEP_SCAN, SG_AXIS(a->along.axis), s); break;
    case SG_PRIM_SORT:
        s->kind = SG_STEP_SORT;
        s->items = s->first;
        s->axis = a->sort.axis;
        s->flags[0] = a->sort.descending;
        break;
    case SG_PRIM_SOFTMAX:
        take_rows(SG_STEP_SOFTMAX, SG_AXIS(a->softmax.axis), s);
        s->flags[0] = a->softmax.log;
        break;
    case SG_PRIM_NORMALIZE:
        take_rows(SG_STEP_NORMALIZE, a->normalize.axes, s);
        s->reals[0] = a->normalize.epsilon;
        s->flags[0] = a->normalize.uncentred;
        break;
    case SG_PRIM_MATMUL:
    case SG_PRIM_INT_MATMUL: s->kind = SG_STEP_MATMUL; break;
    case SG_PRIM_DEQUANT_MATMUL:
        s->kind = SG_STEP_MATMUL;
        s->variant = SG_STEP_NARROW_WEIGHTS;
        s->counts[0] = sg_weight_block(step);
        break;
    case SG_PRIM_CONV:
    case SG_PRIM_INT_CONV:
    case SG_PRIM_DECONV:
        s->kind = prim == SG_PRIM_DECONV ? SG_STEP_DECONV : SG_STEP_CONV;
        describe_window(&a->conv.window, s);
        s->counts[0] = a->conv.groups;
        break;
    case SG_PRIM_POOL:
        s->kind = SG_STEP_POOL;
        s->variant = a->pool.kind;
        describe_window(&a->pool.window, s);
        s->counts[0] =
            empty_reduction(a->pool.kind == SG_POOL_MAX ? SG_REDUCE_MAX : SG_REDUCE_SUM, step->outputs->dtype)
                .integer;
        break;
    case SG_PRIM_RESAMPLE:
        s->kind = SG_STEP_RESAMPLE;
        memcpy(s->reals, a->resample.scale, sizeof a->resample.scale);
        memcpy(s->reals + 2, a->resample.offset, sizeof a->resample.offset);
        break;
    case SG_PRIM_ROI_POOL: describe_regions(&a->roi, s); break;
    case SG_PRIM_ATTENTION:
        s->kind = SG_STEP_ATTENTION;
        describe_expr(&a->attention.score, step->node->operand_start, &s->expr);
        describe_expr(&a->attention.weight, step->node->operand_start, &s->weight);
        break;
    case SG_PRIM_RNN: *scratch_words = describe_rnn(step, s); break;
    case SG_PRIM_NMS: *scratch_words = describe_nms(&a->nms, s); break;
    default: return false;
    }
    return true;
}

static bool describe(const sg_step *step, sg_interpreted_step *s, int64_t *scratch_words) {
    int count = step->input_count + step->output_count;
    if (count > SG_STEP_OPERANDS) return false;
    s->output = step->input_count;
    for (int i = 0; i < count; i++) {
        const sg_view *view = i < s->output ? &step->inputs[i] : &step->outputs[i - s->output];
        if (view->buffer == SG_NO_BUFFER) continue;
        s->dtypes[i] = (uint8_t)view->dtype;
        memcpy(s->strides[i], view->stride, (size_t)view->shape.rank * sizeof *view->stride);
    }
    if (step->input_count > 0) s->first = shape_of(&step->inputs[0]);
    if (step->input_count > 1) s->other = shape_of(&step->inputs[1]);
    if (step->output_count > 0) s->items = s->result = shape_of(&step->outputs[0]);
    describe_expr(&step->node->expr, step->node->operand_start, &s->expr);
    return describe_primitive(step, s, scratch_words);
}

sg_error *sg_cuda_interpreting_kernel(const sg_step *step, sg_cuda_kernel *kernel) {
    sg_interpreted_step described = {0};
    int64_t scratch_words = 0, items = 1;
    if (!describe(step, &described, &scratch_words)) return NULL;
    sg_cuda_launch *launch = sg_cuda_add_launch(kernel);
    if (launch) launch->arguments = malloc(sizeof described);
    if (!launch || !launch->arguments) return sg_out_of_memory();
    memcpy(launch->arguments, &described, sizeof described);
    launch->argument_bytes = sizeof described;
    launch->is_interpreted = true;
    for (int axis = 0; axis < described.items.rank; axis++) items *= described.items.dim[axis];
    int64_t blocks = described.kind >= SG_STEP_RNN ? items : sg_ceil_div(items, THREADS);
    launch->grid[0] = (uint32_t)sg_min(sg_max(blocks, 1), MOST_BLOCKS);
    launch->block[0] = THREADS;
    kernel->scratch_bytes = (size_t)scratch_words * sizeof(int64_t);
    snprintf(kernel->implementation, sizeof kernel->implementation, "interpreted");
    emit_source(&launch->source);
    return sg_text_error(&launch->source);
}

void sg_bind_interpreted_step(const sg_cuda_launch *launch, const unsigned long long *pointers, int count,
                              unsigned long long status, int32_t number, sg_interpreted_call *call) {
    sg_interpreted_step step = *(const sg_interpreted_step *)launch->arguments;
    for (int i = 0; i < count - 1; i++) step.data[i] = pointers[i];
    step.scratch = pointers[count - 1];
    step.status = status;
    step.number = (uint32_t)number;
    memcpy(call->bytes, &step, sizeof step);
}
