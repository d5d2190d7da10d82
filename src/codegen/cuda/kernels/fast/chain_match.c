/* Which layers form a chain, and when that pays. It looks at the IR alone, since the schedule asks before any
 * value has a place. */
#include <math.h>

#include "codegen/cuda/kernels/costs.h"
#include "codegen/cuda/kernels/fast/chain.h"

enum { MOST_TAPS = 49, MOST_REACH = 16, MOST_K_STEPS = 40, MOST_OUTPUTS = 512 };

static const sg_shape *shape_of(const sg_ir *ir, sg_value value) {
    return &sg_ir_type(ir, value)->shape;
}

static sg_gemm windows_of(const sg_ir *ir, const sg_node *node) {
    const sg_type *image = sg_ir_type(ir, node->inputs[0]);
    return sg_gemm_windows_over(node, &(sg_view){.dtype = image->dtype, .shape = image->shape},
                                shape_of(ir, node->first_output));
}

static bool is_small(const sg_gemm_axis *axis) {
    return axis->stride <= 4 && axis->dilation <= MOST_REACH &&
           (axis->taps - 1) * axis->dilation <= MOST_REACH && axis->pad_begin <= MOST_REACH &&
           axis->pad_end <= MOST_REACH;
}

static bool has_small_windows(const sg_ir *ir, const sg_node *node) {
    if (shape_of(ir, node->inputs[0])->rank > 4 || sg_shape_count(shape_of(ir, node->inputs[0])) == 0)
        return false;
    sg_gemm windows = windows_of(ir, node);
    return is_small(&windows.x) && is_small(&windows.y) && windows.taps <= MOST_TAPS;
}

static bool is_convolution(const sg_ir *ir, const sg_node *node) {
    return node->prim == SG_PRIM_CONV && ir->values[node->inputs[1]].constant && has_small_windows(ir, node);
}

static bool is_expansion(const sg_ir *ir, const sg_node *node) {
    return is_convolution(ir, node) && node->attrs.conv.groups == 1;
}

static bool is_projection(const sg_ir *ir, const sg_node *node) {
    if (!is_expansion(ir, node)) return false;
    sg_gemm windows = windows_of(ir, node);
    return sg_gemm_is_pointwise(&windows) && windows.n <= MOST_OUTPUTS;
}

/* The kernel pads a pool with -inf, so each window must hold a pixel. */
static bool is_maximum_pool(const sg_ir *ir, const sg_node *node) {
    if (node->prim != SG_PRIM_POOL || node->attrs.pool.kind != SG_POOL_MAX) return false;
    const sg_window *window = &node->attrs.pool.window;
    for (int i = 0; i < window->rank; i++)
        if (window->pad_begin[i] >= window->size[i] || window->pad_end[i] >= window->size[i]) return false;
    return has_small_windows(ir, node);
}

/* The kernel keeps one run of each operand for all pixels. */
static bool has_channel_operands(const sg_ir *ir, const sg_node *node) {
    for (int i = node->operand_start; node->expr.count && i < node->input_count; i++) {
        const sg_node *producer = sg_ir_producer(ir, node->inputs[i]);
        const sg_type *stored =
            sg_ir_type(ir, producer->prim == SG_PRIM_BROADCAST ? producer->inputs[0] : node->inputs[i]);
        if (sg_shape_count(&stored->shape) != stored->shape.dim[1] || sg_dtype_size(stored->dtype) > 4)
            return false;
    }
    return true;
}

static void lay_out_pixels(sg_chain *chain) {
    const sg_gemm_axis *x = &chain->expanding.x;
    int64_t bytes = chain->channels * chain->element_bytes;
    bool paired = bytes <= 8 && chain->element_bytes == 2 && x->stride % 2 == 0 && x->dilation == 1;
    chain->gathers = bytes <= 16;
    chain->pixel_pieces = (int)sg_ceil_div(bytes, 16);
    /* An odd number of pieces avoids bank conflicts. */
    chain->pixel_bytes = paired ? 8 : 16 * (chain->pixel_pieces | 1);
    chain->padded_taps_x = sg_round_up(x->taps, paired ? 2 : 1);
    chain->padded_channels = (paired ? 8 : 16 * chain->pixel_pieces) / chain->element_bytes;
    chain->k_steps = sg_ceil_div(
        chain->expanding.y.taps * chain->padded_taps_x * chain->padded_channels * chain->element_bytes, 32);
}

bool sg_chain_of(const sg_cuda_target *target, const sg_ir *ir, const sg_node *const *nodes, int count,
                 sg_chain *chain) {
    const sg_type *image = sg_ir_type(ir, nodes[0]->inputs[0]);
    if (target->arch != 90 || !sg_cuda_uses_tensor_cores(target, image->dtype)) return false;
    *chain = (sg_chain){.element = sg_cuda_operand_dtype(target, image->dtype)};
    chain->element_bytes = (int)sg_dtype_size(chain->element);
    int next = 0, input_count = 1;
    if (is_expansion(ir, nodes[0])) chain->expansion = nodes[next++];
    const sg_node *filter = chain->filter = nodes[next++];
    if (!(is_convolution(ir, filter) && sg_is_depthwise(ir, filter)) &&
        !(chain->expansion && is_maximum_pool(ir, filter)))
        return false;
    if (next < count && is_projection(ir, nodes[next])) chain->projection = nodes[next++];
    if (next != count) return false;
    for (int i = 0; i < count; i++) {
        if (i + 1 < count && !has_channel_operands(ir, nodes[i])) return false;
        input_count += nodes[i]->input_count - 1;
    }

    chain->filtering = windows_of(ir, filter);
    chain->channels = image->shape.dim[1];
    chain->hidden = shape_of(ir, filter->first_output)->dim[1];
    chain->outputs = shape_of(ir, nodes[count - 1]->first_output)->dim[1];
    chain->expanding = chain->expansion ? windows_of(ir, chain->expansion) : chain->filtering;
    if (chain->expansion && chain->channels > MOST_K_STEPS * 16) return false;
    if (chain->expansion) lay_out_pixels(chain);
    return input_count <= SG_CUDA_MOST_PACKED && chain->k_steps <= MOST_K_STEPS &&
           chain->hidden % (chain->expansion ? 4 : 8) == 0;
}

/* A rough time for a layer as a step of its own. */
static double microseconds_alone(const sg_cuda_target *target, const sg_ir *ir, const sg_node *node,
                                 int element_bytes) {
    double elements = (double)(sg_shape_count(shape_of(ir, node->inputs[0])) +
                               sg_shape_count(shape_of(ir, node->first_output)));
    double cycles = fmax(elements * element_bytes / sg_chain_cost.layer_bytes_per_cycle,
                         sg_node_flops(ir, node) * element_bytes / 2 / sg_chain_cost.layer_flops_per_cycle);
    return sg_cuda_microseconds(target, sg_chain_cost.layer_latency + cycles / target->multiprocessors);
}

int sg_worthwhile_chain(const sg_cuda_target *target, const sg_ir *ir, const sg_node *const *nodes,
                        int count) {
    int best = 1;
    double most_saved = 0;
    for (int length = 2; length <= count; length++) {
        sg_chain chain;
        sg_cuda_candidates choices;
        choices.count = 0;
        if (sg_chain_of(target, ir, nodes, length, &chain))
            sg_list_chain_choices(target, &chain, (sg_cuda_candidate){0}, &choices);
        if (choices.count == 0) continue;
        double saved = -choices.at[0].microseconds;
        for (int i = 0; i < length; i++)
            saved += microseconds_alone(target, ir, nodes[i], chain.element_bytes);
        if (saved <= most_saved) continue;
        most_saved = saved;
        best = length;
    }
    return best;
}
