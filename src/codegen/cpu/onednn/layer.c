#include "codegen/cpu/onednn/layer.h"

#include "codegen/cpu/onednn/post_ops.h"

/* How a post-op's operand reaches oneDNN. */
typedef enum role { ROLE_NONE, ROLE_BIAS, ROLE_SUM, ROLE_TENSOR } role;

typedef struct fusion {
    const sg_onednn_layer *layer;
    sg_post_ops chain; /* cut before the first that does not fit */
    role roles[SG_MAX_POST_OPS];
    const_dnnl_memory_desc_t layouts[SG_MAX_POST_OPS];
} fusion;

static int uses_of_input(const sg_node *node, int input) {
    int uses = 0;
    for (int i = 0; i < node->expr.count; i++) {
        const sg_instruction *in = &node->expr.at[i];
        for (int j = 0; j < sg_fn_describe(in->fn)->operand_count; j++) {
            const sg_instruction *arg = &node->expr.at[in->arg[j]];
            uses += arg->fn == SG_FN_OPERAND && arg->arg[0] == input - node->operand_start + 1;
        }
    }
    return uses;
}

int sg_onednn_residual(const sg_ir *ir, const sg_node *node) {
    if (node->prim != SG_PRIM_CONV || !ir->values[node->inputs[1]].constant) return -1;
    sg_post_ops chain = sg_read_post_ops(node);
    for (int i = 0; i < chain.count && i < 2; i++) {
        const sg_post_op *op = &chain.at[i];
        if (op->algorithm != dnnl_binary_add) return -1;
        if (sg_ir_producer(ir, node->inputs[op->input])->prim != SG_PRIM_BROADCAST)
            return uses_of_input(node, op->input) == 1 ? op->input : -1;
    }
    return -1;
}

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
    return sg_onednn_layout(call, rank, dims, strides);
}

/* oneDNN's fast code reads an operand that is a scalar, a vector of channels, or lies like the result. */
static bool find_role(fusion *f, int i) {
    const sg_onednn_layer *layer = f->layer;
    const sg_cpu_task *task = layer->call->task;
    const sg_post_op *op = &f->chain.at[i];
    bool adds = op->algorithm == dnnl_binary_add;
    if (op->kind == SG_POST_ELTWISE) return layer->has_post_ops;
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
    if (!layer->has_post_ops || (op->kind == SG_POST_PRELU && !per_channel)) return false;
    f->roles[i] = ROLE_TENSOR;
    if (per_channel || !varying)
        f->layouts[i] = vector_layout(layer->call, layer->rank, axis, per_channel ? channels : 1);
    else if (lies_like(operand, task->out))
        f->layouts[i] = layer->result;
    return f->layouts[i] != NULL;
}

static dnnl_status_t append(const fusion *f, int i, dnnl_post_ops_t list) {
    const sg_post_op *op = &f->chain.at[i];
    if (f->roles[i] == ROLE_BIAS) return dnnl_success;
    if (f->roles[i] == ROLE_SUM) return dnnl_post_ops_append_sum(list, 1, 0, dnnl_data_type_undef);
    if (op->kind == SG_POST_PRELU) return dnnl_post_ops_append_prelu(list, 1 << f->layer->channel_axis);
    if (op->kind == SG_POST_BINARY) return dnnl_post_ops_append_binary(list, op->algorithm, f->layouts[i]);
    return dnnl_post_ops_append_eltwise(list, op->algorithm, op->alpha, op->beta);
}

static sg_onednn_grade try_fusing(const fusion *f, int count, const_dnnl_memory_desc_t weights,
                                  dnnl_primitive_desc_t *candidate) {
    sg_onednn_call *call = f->layer->call;
    sg_onednn_reset_attributes(call);
    dnnl_post_ops_t list = NULL;
    dnnl_status_t status = call->status == dnnl_success ? dnnl_post_ops_create(&list) : call->status;
    for (int i = 0; status == dnnl_success && i < count; i++) status = append(f, i, list);
    if (status == dnnl_success) status = dnnl_primitive_attr_set_post_ops(call->attributes, list);
    dnnl_post_ops_destroy(list);
    const_dnnl_memory_desc_t bias = count > 0 && f->roles[0] == ROLE_BIAS ? f->layouts[0] : NULL;
    if (status == dnnl_success) status = f->layer->describe(f->layer, weights, bias, candidate);
    return sg_onednn_review(call, status, candidate);
}

/* Makes the candidate the call's choice, or drops it. */
static void settle(sg_onednn_call *call, dnnl_primitive_desc_t candidate, bool chosen) {
    dnnl_primitive_desc_destroy(chosen ? call->choice : candidate);
    if (chosen) call->choice = candidate;
}

/* Not whichever packing exists already: results would then depend on the order in which shapes came. */
static void prefer_usual_packing(const fusion *f, int fused, sg_onednn_grade grade) {
    sg_onednn_call *call = f->layer->call;
    const_dnnl_memory_desc_t usual = f->layer->usual_weights;
    if (dnnl_memory_desc_equal(usual, dnnl_primitive_desc_query_md(call->choice, dnnl_query_weights_md, 0)))
        return;
    dnnl_primitive_desc_t candidate = NULL;
    bool as_good = try_fusing(f, fused, usual, &candidate) >= grade;
    settle(call, candidate, as_good);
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

    bool packs = layer->weights.value != SG_NO_VALUE;
    sg_onednn_grade best = SG_ONEDNN_UNFIT;
    int fused = 0;
    for (int count = f.chain.count; count >= 0 && best != SG_ONEDNN_TUNED; count--) {
        dnnl_primitive_desc_t candidate = NULL;
        sg_onednn_grade grade =
            try_fusing(&f, count, packs ? layer->any_weights : layer->weights.dense, &candidate);
        settle(call, candidate, grade > best);
        if (grade <= best) continue;
        best = grade;
        fused = count;
    }
    if (best == SG_ONEDNN_UNFIT) return NULL;
    if (layer->usual_weights) prefer_usual_packing(&f, fused, best);
    pass_operands(&f, fused);
    if (!sg_remaining_epilogue(call->planner->target.arena, task->node, &f.chain, fused, &task->epilogue))
        return sg_out_of_memory();
    if (!packs) {
        sg_onednn_pass(call, DNNL_ARG_WEIGHTS, &task->in[1], layer->weights.dense);
        return NULL;
    }
    task->packed = 1U << 1;
    return sg_onednn_pass_packed(call, DNNL_ARG_WEIGHTS, &layer->weights,
                                 dnnl_primitive_desc_query_md(call->choice, dnnl_query_weights_md, 0));
}
