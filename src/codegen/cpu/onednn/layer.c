#include "codegen/cpu/onednn/layer.h"

#include <string.h>

#include "codegen/cpu/post_ops.h"

/* How a post-op's operand reaches oneDNN. */
typedef enum role { ROLE_NONE, ROLE_BIAS, ROLE_SUM, ROLE_TENSOR } role;

static const dnnl_alg_kind_t algorithms[] = {
    [SG_POST_RELU] = dnnl_eltwise_relu,        [SG_POST_CLIP] = dnnl_eltwise_clip,
    [SG_POST_LINEAR] = dnnl_eltwise_linear,    [SG_POST_ABS] = dnnl_eltwise_abs,
    [SG_POST_SIGMOID] = dnnl_eltwise_logistic, [SG_POST_TANH] = dnnl_eltwise_tanh,
    [SG_POST_GELU] = dnnl_eltwise_gelu_erf,    [SG_POST_SWISH] = dnnl_eltwise_swish,
    [SG_POST_ADD] = dnnl_binary_add,           [SG_POST_SUB] = dnnl_binary_sub,
    [SG_POST_MUL] = dnnl_binary_mul,           [SG_POST_DIV] = dnnl_binary_div,
};

typedef struct fusion {
    const sg_onednn_layer *layer;
    sg_post_ops chain; /* cut before the first that does not fit */
    role roles[SG_MAX_POST_OPS];
    const_dnnl_memory_desc_t layouts[SG_MAX_POST_OPS];
} fusion;

/* The axes along which the view changes. */
static sg_axes varying_axes(const sg_view *view) {
    sg_axes axes = 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.dim[axis] > 1 && view->stride[axis] != 0) axes |= SG_AXIS(axis);
    return axes;
}

static bool lies_like(const sg_view *view, const sg_view *other) {
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.dim[axis] > 1 && view->stride[axis] != other->stride[axis]) return false;
    return true;
}

/* `count` adjacent values along one axis. */
static const_dnnl_memory_desc_t vector_layout(sg_onednn_call *call, int rank, int axis, int64_t count) {
    int64_t dims[SG_MAX_RANK], strides[SG_MAX_RANK];
    for (int i = 0; i < rank; i++) {
        dims[i] = i == axis ? count : 1;
        strides[i] = i < axis ? count : 1;
    }
    return sg_onednn_layout(call, SG_FLOAT32, rank, dims, strides);
}

/* oneDNN's fast code reads an operand that is a scalar, a vector of channels, or lies like the result. */
static bool find_role(fusion *f, int i) {
    const sg_onednn_layer *layer = f->layer;
    const sg_cpu_task *task = layer->call->task;
    const sg_post_op *op = &f->chain.at[i];
    bool adds = op->kind == SG_POST_ADD;
    if (op->kind < SG_POST_ADD) return true;
    const sg_view *operand = &task->in[op->input];
    int axis = layer->channel_axis;
    int64_t channels = operand->shape.dim[axis];
    sg_axes varying = varying_axes(operand);
    bool per_channel = !(varying & ~SG_AXIS(axis)) && (channels == 1 || operand->stride[axis] == 1);
    if (op->input == task->overwritten_input) {
        f->roles[i] = ROLE_SUM;
        return adds;
    }
    if (operand->dtype != SG_FLOAT32) return false;
    if (i == 0 && adds && per_channel) {
        f->roles[i] = ROLE_BIAS;
        f->layouts[i] = vector_layout(layer->call, layer->bias_rank, layer->bias_rank - 1, channels);
        return true;
    }
    if (op->kind == SG_POST_PRELU && !per_channel) return false;
    f->roles[i] = ROLE_TENSOR;
    if (per_channel || !varying)
        f->layouts[i] = vector_layout(layer->call, layer->rank, axis, per_channel ? channels : 1);
    else if (lies_like(operand, task->out))
        f->layouts[i] = layer->actual.result;
    return f->layouts[i] != NULL;
}

static dnnl_status_t append(const fusion *f, int i, dnnl_post_ops_t list) {
    const sg_post_op *op = &f->chain.at[i];
    if (f->roles[i] == ROLE_BIAS) return dnnl_success;
    if (f->roles[i] == ROLE_SUM) return sg_dnnl.post_ops_append_sum(list, 1, 0, dnnl_data_type_undef);
    if (op->kind == SG_POST_PRELU) return sg_dnnl.post_ops_append_prelu(list, 1 << f->layer->channel_axis);
    if (op->kind >= SG_POST_ADD)
        return sg_dnnl.post_ops_append_binary(list, algorithms[op->kind], f->layouts[i]);
    return sg_dnnl.post_ops_append_eltwise(list, algorithms[op->kind], op->alpha, op->beta);
}

static sg_onednn_grade try_fusing(const fusion *f, int count, const_dnnl_memory_desc_t weights,
                                  dnnl_primitive_desc_t *candidate) {
    sg_onednn_call *call = f->layer->call;
    sg_onednn_reset_attributes(call);
    dnnl_post_ops_t list = NULL;
    dnnl_status_t status = call->status == dnnl_success ? sg_dnnl.post_ops_create(&list) : call->status;
    for (int i = 0; status == dnnl_success && i < count; i++) status = append(f, i, list);
    if (status == dnnl_success) status = sg_dnnl.primitive_attr_set_post_ops(call->attributes, list);
    sg_dnnl.post_ops_destroy(list);
    sg_onednn_operands operands = f->layer->actual;
    operands.weights = weights;
    operands.bias = count > 0 && f->roles[0] == ROLE_BIAS ? f->layouts[0] : NULL;
    if (status == dnnl_success) status = f->layer->describe(&operands, call, candidate);
    return sg_onednn_review(call, status, candidate);
}

/* Makes the candidate the call's choice, or drops it. */
static void settle(sg_onednn_call *call, dnnl_primitive_desc_t candidate, bool chosen) {
    sg_dnnl.primitive_desc_destroy(chosen ? call->choice : candidate);
    if (chosen) call->choice = candidate;
}

static const_dnnl_memory_desc_t weights_of(const_dnnl_primitive_desc_t descriptor) {
    return sg_dnnl.primitive_desc_query_md(descriptor, dnnl_query_weights_md, 0);
}

/* The layout that oneDNN takes for the usual shape on one thread; NULL if it has no fit code there. */
static const_dnnl_memory_desc_t usual_packing(const sg_onednn_layer *layer) {
    sg_onednn_call *call = layer->call;
    if (call->status != dnnl_success) return NULL;
    dnnl_primitive_desc_t trial = NULL;
    int team = sg_set_team_size(1);
    dnnl_status_t status = layer->describe(&layer->usual, call, &trial);
    sg_set_team_size(team);
    if (sg_onednn_review(call, status, &trial) == SG_ONEDNN_UNFIT) return NULL;
    const_dnnl_memory_desc_t packing = sg_onednn_keep_layout(call, weights_of(trial));
    sg_dnnl.primitive_desc_destroy(trial);
    return packing;
}

/* Some code takes a layout that it would not have picked. */
static void prefer_packing(const fusion *f, int fused, const_dnnl_memory_desc_t stored) {
    sg_onednn_call *call = f->layer->call;
    if (sg_dnnl.memory_desc_equal(stored, weights_of(call->choice))) return;
    dnnl_primitive_desc_t candidate = NULL;
    bool same_code = try_fusing(f, fused, stored, &candidate) != SG_ONEDNN_UNFIT &&
                     strcmp(sg_onednn_name(candidate), sg_onednn_name(call->choice)) == 0;
    settle(call, candidate, same_code);
}

static void pass_operands(const fusion *f, int fused) {
    sg_onednn_call *call = f->layer->call;
    int first_post_op = f->roles[0] == ROLE_BIAS;
    for (int i = 0; i < fused; i++) {
        const sg_post_op *op = &f->chain.at[i];
        const sg_view *operand = &call->task->in[op->input];
        if (f->roles[i] == ROLE_SUM) call->task->overwritten_input = -1;
        if (f->roles[i] == ROLE_BIAS) sg_onednn_pass(call, DNNL_ARG_BIAS, operand, f->layouts[i]);
        if (f->roles[i] != ROLE_TENSOR) continue;
        int part = op->kind == SG_POST_PRELU ? DNNL_ARG_WEIGHTS : DNNL_ARG_SRC_1;
        sg_onednn_pass(call, DNNL_ARG_ATTR_MULTIPLE_POST_OP(i - first_post_op) | part, operand,
                       f->layouts[i]);
    }
}

sg_error *sg_onednn_choose_layer(const sg_onednn_layer *layer) {
    sg_onednn_call *call = layer->call;
    sg_cpu_task *task = call->task;
    fusion f = {layer, sg_read_post_ops(task->node)};
    for (int i = 0; i < f.chain.count; i++)
        if (!find_role(&f, i)) f.chain.count = i;

    sg_onednn_weights weights = layer->weights;
    bool packs = weights.value != SG_NO_VALUE;
    if (packs && !(weights.stored = usual_packing(layer))) return NULL;
    sg_onednn_grade best = SG_ONEDNN_UNFIT;
    int fused = 0;
    for (int count = f.chain.count; count >= 0 && best != SG_ONEDNN_TUNED; count--) {
        dnnl_primitive_desc_t candidate = NULL;
        sg_onednn_grade grade =
            try_fusing(&f, count, packs ? layer->usual.weights : layer->actual.weights, &candidate);
        settle(call, candidate, grade > best);
        if (grade <= best) continue;
        best = grade;
        fused = count;
    }
    if (best == SG_ONEDNN_UNFIT) return NULL;
    if (packs) prefer_packing(&f, fused, weights.stored);
    if (call->status != dnnl_success) return NULL;
    pass_operands(&f, fused);
    SG_TRY(sg_leave_epilogue(call->planner, task, &f.chain, fused));
    if (!packs) return NULL;
    task->packed = 1U << 1;
    return sg_onednn_pass_packed(call, &weights, weights_of(call->choice));
}
