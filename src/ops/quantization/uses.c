#include "ops/quantization/uses.h"

#include "ir/emit.h"
#include "ir/expr.h"

enum { LONGEST_CHAIN = 16 }; /* of views and maps, which keeps the time linear */
enum { LONGEST_FLAT_BLOCK = 64 };

/* The function of a map that is one call on its operands and literals, or else SG_FN_OPERAND. */
static sg_fn sole_call(const sg_node *node) {
    if (node->prim != SG_PRIM_MAP) return SG_FN_OPERAND;
    for (int i = 0; i < node->expr.count - 1; i++)
        if (node->expr.at[i].fn > SG_FN_LITERAL) return SG_FN_OPERAND;
    return node->expr.at[node->expr.count - 1].fn;
}

static bool is_repeated(const sg_ir *ir, sg_value value) {
    return sg_unbroadcast(ir, value) != value;
}

/* The input that holds the weight, if the node only moves, converts, scales or joins it; or -1. */
static int source_of(const sg_ir *ir, const sg_node *node) {
    if (sg_prim_is_view(node->prim) || node->prim == SG_PRIM_CONCAT) return 0;
    sg_fn fn = node->input_count ? sole_call(node) : SG_FN_OPERAND;
    if (fn == SG_FN_CAST) return sg_dtype_is_float(sg_ir_type(ir, node->first_output)->dtype) ? 0 : -1;
    if (fn != SG_FN_MUL && fn != SG_FN_DIV) return -1;
    const sg_instruction *at = node->expr.at, *call = &at[node->expr.count - 1];
    for (int i = 0; i <= (fn == SG_FN_MUL); i++)
        if (at[call->arg[i]].fn == SG_FN_OPERAND && !is_repeated(ir, node->inputs[at[call->arg[i]].arg[0]]))
            return at[call->arg[i]].arg[0];
    return -1;
}

/* Whether the product can still be one of codes after such a node, with a scale for each channel. */
static bool keeps_codes(const sg_ir *ir, const sg_node *node, int source, sg_channels channels) {
    if (node->prim != SG_PRIM_MAP) return node->prim != SG_PRIM_CONCAT;
    if (node->input_count == 1) return sole_call(node) != SG_FN_CAST;
    const sg_shape *factor = &sg_ir_type(ir, sg_unbroadcast(ir, node->inputs[!source]))->shape;
    int first, end;
    return sg_channel_axes(&sg_ir_type(ir, node->first_output)->shape, channels, &first, &end) &&
           sg_shape_product(factor, first, end) == sg_shape_count(factor);
}

/* The axis of that input that has a channel at each position, or -1 if the input is no weight. */
static int channel_axis(const sg_ir *ir, const sg_node *node, int input) {
    int rank = sg_ir_type(ir, node->inputs[input])->shape.rank;
    if (node->prim == SG_PRIM_GATHER) return input == 0 ? node->attrs.along.axis : -1;
    if (node->prim == SG_PRIM_RNN)
        return input == SG_RNN_INPUT_WEIGHT || input == SG_RNN_HIDDEN_WEIGHT || input == SG_RNN_PROJECTION
                   ? 0
                   : -1;
    if (ir->values[node->first_output].constant) return -1;
    if (node->prim == SG_PRIM_MATMUL) return input < 2 ? rank - 2 + input : -1;
    if (input != 1) return -1;
    return node->prim == SG_PRIM_CONV ? 0 : node->prim == SG_PRIM_DECONV ? 1 : -1;
}

/* Turns the channels of a view's result, or a concat's, into those of its first input. False if the view
 * scatters them. */
static bool trace_back(const sg_ir *ir, const sg_node *view, sg_channels *channels) {
    if (view->prim == SG_PRIM_RESHAPE || view->prim == SG_PRIM_MAP || channels->count == 1) return true;
    const sg_shape *result = &sg_ir_type(ir, view->first_output)->shape,
                   *source = &sg_ir_type(ir, view->inputs[0])->shape;
    int first, end, last = -1;
    if (!sg_channel_axes(result, *channels, &first, &end)) return false;
    int64_t count = 1;
    for (int axis = first; axis < end; axis++) {
        if (result->dim[axis] == 1) continue;
        int from = view->prim == SG_PRIM_PERMUTE ? view->attrs.permute.order[axis] : axis;
        if (last >= 0 && (from < last || sg_shape_product(source, last + 1, from) != 1)) return false;
        count *= source->dim[last = from];
    }
    *channels = (sg_channels){count, sg_shape_product(source, last + 1, source->rank)};
    return true;
}

/* Some formats keep all the matrices and biases of a recurrent layer in one vector. Its rows differ in
 * length, so equal blocks take their place. */
static bool cut_into_blocks(const sg_ir *ir, const sg_node *slice, sg_channels *channels) {
    if (slice->prim != SG_PRIM_SLICE) return false;
    const sg_shape *whole = &sg_ir_type(ir, slice->inputs[0])->shape;
    int64_t block = LONGEST_FLAT_BLOCK;
    while (sg_shape_count(whole) % block) block--;
    *channels = (sg_channels){sg_shape_count(whole) / block, block};
    return whole->rank == 1;
}

bool sg_find_weight_use(const sg_ir *ir, const sg_node *node, int input, sg_weight_use *use) {
    sg_value weight = node->inputs[input];
    if (weight == SG_NO_VALUE || !node->output_count || !ir->values[weight].constant) return false;
    const sg_type *type = sg_ir_type(ir, weight);
    int axis = channel_axis(ir, node, input);
    if (axis < 0 || sg_shape_count(&type->shape) == 0) return false;
    *use =
        (sg_weight_use){sg_ir_producer(ir, weight),
                        {type->shape.dim[axis], sg_shape_product(&type->shape, axis + 1, type->shape.rank)},
                        input == 1 && (node->prim == SG_PRIM_CONV || node->prim == SG_PRIM_MATMUL)};
    for (int i = 0, source; i < LONGEST_CHAIN && (source = source_of(ir, use->parameter)) >= 0; i++) {
        use->is_product &= keeps_codes(ir, use->parameter, source, use->channels);
        if (!trace_back(ir, use->parameter, &use->channels) &&
            !(node->prim == SG_PRIM_RNN && cut_into_blocks(ir, use->parameter, &use->channels)))
            return false;
        use->parameter = sg_ir_producer(ir, use->parameter->inputs[source]);
    }
    if (use->channels.count == 1) use->channels.inner = 1;
    use->is_product &= type->dtype == SG_FLOAT32;
    return use->parameter->prim == SG_PRIM_CONSTANT && use->parameter->attrs.constant.name &&
           sg_dtype_is_float(sg_ir_type(ir, use->parameter->first_output)->dtype);
}
