#include "codegen/cuda/kernels/fast/gemm.h"

#include "ir/passes/quantization/ranges.h"

static const sg_gemm_axis single_position = {.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};

static bool has_zero_point(const sg_cuda_job *job, sg_narrow_input which) {
    const sg_node *node = job->step->node;
    return sg_is_integer_product(node->prim) &&
           !sg_interval_within(sg_interval_of(job->ir, node->inputs[which]), (sg_interval){0, 0});
}

static void find_zero_points(const sg_cuda_job *job, sg_gemm *gemm) {
    gemm->image_zero = has_zero_point(job, SG_NARROW_X_ZERO);
    gemm->weight_zero = has_zero_point(job, SG_NARROW_W_ZERO);
}

sg_gemm sg_gemm_windows(const sg_cuda_job *job) {
    const sg_step *step = job->step;
    sg_gemm gemm = sg_gemm_windows_over(step->node, &step->inputs[0], &step->outputs[0].shape);
    find_zero_points(job, &gemm);
    return gemm;
}

sg_gemm sg_gemm_windows_over(const sg_node *node, const sg_view *image, const sg_shape *result) {
    bool pools = node->prim == SG_PRIM_POOL;
    const sg_window *window = pools ? &node->attrs.pool.window : &node->attrs.conv.window;
    sg_gemm gemm = {.element = image->dtype,
                    .element_bytes = (int)sg_dtype_size(image->dtype),
                    .column_axis = 1,
                    .transposed = node->prim == SG_PRIM_DECONV,
                    .items = result->dim[0],
                    .item_step = result->dim[0] > 1 ? image->stride[0] : 0,
                    .x = single_position,
                    .y = single_position,
                    .z = single_position,
                    .groups = pools ? result->dim[1] : node->attrs.conv.groups,
                    .used_axes = window->rank,
                    .batches = 1};
    sg_gemm_axis *axes[] = {&gemm.x, &gemm.y, &gemm.z};
    for (int i = 0; i < window->rank; i++)
        *axes[window->rank - 1 - i] = (sg_gemm_axis){image->shape.dim[2 + i],
                                                     result->dim[2 + i],
                                                     image->shape.dim[2 + i] > 1 ? image->stride[2 + i] : 0,
                                                     window->size[i],
                                                     window->stride[i],
                                                     window->dilation[i],
                                                     window->pad_begin[i],
                                                     window->pad_end[i]};
    gemm.channels = image->shape.dim[1] / gemm.groups;
    gemm.n = result->dim[1] / gemm.groups;
    gemm.m = gemm.items * gemm.z.out * gemm.y.out * gemm.x.out;
    gemm.taps = gemm.z.taps * gemm.y.taps * gemm.x.taps;
    return gemm;
}

/* Spreads the axes other than `depth_axis` over x, y, z and the items, merging those that strides allow. */
static bool lay_rows(const sg_view *view, int depth_axis, sg_gemm *gemm) {
    sg_gemm_axis rows[4] = {single_position, single_position, single_position, single_position};
    int count = 0;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        if (axis == depth_axis || view->shape.dim[axis] == 1) continue;
        if (count == 0 || view->stride[axis] != rows[count - 1].step * rows[count - 1].in) {
            if (count == 4) return false;
            rows[count++].step = view->stride[axis];
        }
        rows[count - 1].out = rows[count - 1].in *= view->shape.dim[axis];
    }
    gemm->used_axes = count <= 1 ? 0 : count < 4 ? 2 : 3;
    gemm->x = rows[0];
    gemm->y = rows[1];
    gemm->z = rows[count == 4 ? 2 : 3];
    gemm->items = rows[count == 4 ? 3 : 2].in;
    gemm->item_step = rows[count == 4 ? 3 : 2].step;
    return true;
}

/* Whether a kernel's grid and indices reach all of the packed second factor, in pieces of 16 bytes. */
static bool factor_fits(const sg_gemm *gemm) {
    return gemm->batches <= UINT16_MAX &&
           sg_gemm_packed_rows(gemm, gemm->channels) <= INT32_MAX / (SG_GEMM_DEPTH_BYTES / 16);
}

static bool matmul_of(const sg_cuda_job *job, sg_gemm *gemm) {
    const sg_step *step = job->step;
    bool expands = step->node->prim == SG_PRIM_DEQUANT_MATMUL;
    const sg_view *a = &step->inputs[0], *b = &step->inputs[1];
    int last = a->shape.rank - 1;
    bool one_factor = true;
    for (int axis = 0; axis < last - 1; axis++) one_factor &= b->shape.dim[axis] == 1 || b->stride[axis] == 0;
    *gemm = (sg_gemm){.element = a->dtype,
                      .element_bytes = (int)sg_dtype_size(a->dtype),
                      .column_axis = last,
                      .groups = 1,
                      .channels = a->shape.dim[last],
                      .taps = 1,
                      .m = sg_shape_product(&a->shape, one_factor ? 0 : last - 1, last),
                      .n = b->shape.dim[last],
                      .batches = one_factor ? 1 : sg_shape_product(&a->shape, 0, last - 1),
                      .packs_in_each_run = !one_factor || !b->constant || expands};
    find_zero_points(job, gemm);
    /* The depth and the columns are compiled in, and those of an activation may change. */
    if (gemm->packs_in_each_run && !expands && job->target->sizing != SG_SIZING_EXACT) return false;
    if (gemm->packs_in_each_run && !(sg_repays_packing(&a->shape, &b->shape) && factor_fits(gemm)))
        return false;
    return lay_rows(a, last, gemm);
}

static bool is_pointwise(const sg_gemm_axis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->pad_begin == 0 && axis->in == axis->out;
}

bool sg_gemm_is_pointwise(const sg_gemm *gemm) {
    return is_pointwise(&gemm->x) && is_pointwise(&gemm->y) && is_pointwise(&gemm->z);
}

bool sg_is_depthwise(const sg_ir *ir, const sg_node *node) {
    if ((node->prim != SG_PRIM_CONV && node->prim != SG_PRIM_INT_CONV) || node->attrs.conv.groups == 1)
        return false;
    const sg_shape *weight = &sg_ir_type(ir, node->inputs[1])->shape;
    return weight->dim[1] == 1 && weight->dim[0] == node->attrs.conv.groups;
}

bool sg_has_constant_weights(const sg_step *step) {
    return step->inputs[1].constant &&
           (!sg_is_integer_product(step->node->prim) || step->inputs[SG_NARROW_W_ZERO].constant);
}

static bool suits_tensor_cores(const sg_cuda_job *job) {
    const sg_step *step = job->step;
    if (sg_is_integer_product(step->node->prim)) return sg_cuda_has_integer_cores(job->target);
    sg_dtype dtype = sg_ir_type(job->ir, step->node->inputs[0])->dtype;
    return sg_cuda_uses_tensor_cores(job->target, dtype) &&
           step->inputs[0].dtype == sg_cuda_operand_dtype(job->target, dtype);
}

bool sg_gemm_of(const sg_cuda_job *job, sg_gemm *gemm) {
    const sg_step *step = job->step;
    sg_prim prim = step->node->prim;
    bool is_matmul = prim == SG_PRIM_MATMUL || prim == SG_PRIM_INT_MATMUL || prim == SG_PRIM_DEQUANT_MATMUL;
    if (!is_matmul && prim != SG_PRIM_CONV && prim != SG_PRIM_INT_CONV && prim != SG_PRIM_DECONV)
        return false;
    if (!suits_tensor_cores(job) || (prim != SG_PRIM_MATMUL && !sg_has_constant_weights(step))) return false;
    if (is_matmul) return matmul_of(job, gemm);
    *gemm = sg_gemm_windows(job);
    if (sg_gemm_is_pointwise(gemm)) lay_rows(&step->inputs[0], 1, gemm);
    return gemm->groups == 1 || (gemm->groups <= UINT16_MAX && gemm->n % sg_gemm_run_width(gemm) == 0);
}

int64_t sg_gemm_k_tiles(const sg_gemm *gemm, int64_t padded_channels) {
    return sg_ceil_div(gemm->taps * padded_channels * gemm->element_bytes, SG_GEMM_DEPTH_BYTES);
}

int64_t sg_gemm_packed_rows(const sg_gemm *gemm, int64_t padded_channels) {
    return gemm->groups * gemm->batches * sg_gemm_k_tiles(gemm, padded_channels) *
           sg_round_up(gemm->n, SG_GEMM_COLUMN_BLOCK);
}

/* With a `type` of prelude.cuh, it is a function. */
static void emit_member(sg_text *source, const char *type, const char *name, int axis, int64_t value) {
    const char *suffix = axis < 0 ? "" : (const char *[]){"_X", "_Y", "_Z"}[axis];
    if (type)
        sg_text_add(source, "    static SG_DEVICE int %s%s() { return %s<%d>::narrow(); }\n", name, suffix,
                    type, (int)value);
    else
        sg_text_add(source, "    static constexpr int %s%s = %d;\n", name, suffix, (int)value);
}

static bool axis_varies(const sg_gemm *gemm, int axis) {
    return axis == 0 || axis < gemm->used_axes;
}

static void emit_windows(sg_text *source, const sg_gemm *gemm, bool as_constants, bool exact) {
    sg_text_add(source, "    typedef %s element;\n", sg_cuda_storage_type(gemm->element));
    emit_member(source, NULL, "TRANSPOSED", -1, gemm->transposed);
    emit_member(source,
                as_constants      ? NULL
                : gemm->used_axes ? "sg_size"
                                  : "sg_fixed",
                "STEP_ITEM", -1, gemm->item_step);
    const sg_gemm_axis *axes[] = {&gemm->x, &gemm->y, &gemm->z};
    for (int i = 0; i < 3; i++) {
        const sg_gemm_axis *axis = axes[i];
        const char *type = as_constants ? NULL : axis_varies(gemm, i) ? "sg_size" : "sg_fixed";
        emit_member(source, type, "IN", i, axis->in);
        emit_member(source, type, "OUT", i, axis->out);
        emit_member(source, type, "STEP", i, axis->step);
        emit_member(source, type, "PAD", i, axis->pad_begin);
        /* Padding that keeps the size may be none at one size and some at the next. */
        bool padded = axis->pad_begin != 0 || axis->pad_end != 0 || (!exact && axis->taps > 1);
        sg_text_add(
            source,
            "    static constexpr int TAPS_%c = %d, STRIDE_%c = %d, DILATION_%c = %d, PADDED_%c = %d;\n",
            'X' + i, (int)axis->taps, 'X' + i, (int)axis->stride, 'X' + i, (int)axis->dilation, 'X' + i,
            padded);
    }
}

void sg_emit_windows(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm) {
    emit_windows(source, gemm, false, job->target->sizing == SG_SIZING_EXACT);
}

void sg_emit_constant_windows(sg_text *source, const sg_gemm *gemm) {
    emit_windows(source, gemm, true, true);
}

void sg_emit_zero_points(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm) {
    const sg_view *inputs = job->step->inputs;
    sg_text_add(source, "    typedef %s weight;\n",
                sg_cuda_storage_type(sg_gemm_is_integer(gemm) ? inputs[SG_NARROW_W].dtype : gemm->element));
    SG_EMIT_SIZES(source, {"IMAGE_ZERO", gemm->image_zero}, {"WEIGHT_ZERO", gemm->weight_zero},
                  {"ALL_COLUMNS", gemm->groups * gemm->n});
    if (gemm->image_zero) sg_emit_offset(source, "image_zero_at", &inputs[SG_NARROW_X_ZERO], 0);
    if (gemm->weight_zero) sg_emit_offset(source, "weight_zero_at", &inputs[SG_NARROW_W_ZERO], 0);
}

const char *sg_zero_points_value(const sg_gemm *gemm) {
    return sg_gemm_is_integer(gemm) ? "{in2, in3}" : "{}";
}

/* What sg_window_corner divides a row's number by. */
static void emit_row_divisors(sg_text *source, const sg_gemm *gemm) {
    int64_t plane = gemm->x.out * gemm->y.out;
    SG_EMIT_DIVISORS(source, {"BY_X", gemm->x.out}, {"BY_PLANE", plane}, {"BY_VOLUME", plane * gemm->z.out});
    sg_text_add(source, "    typedef %s<%d> BY_Y;\n    typedef %s<%d> BY_Z;\n",
                axis_varies(gemm, 1) ? "sg_divisor" : "sg_fixed", (int)gemm->y.out,
                axis_varies(gemm, 2) ? "sg_divisor" : "sg_fixed", (int)gemm->z.out);
}

void sg_begin_gemm(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm,
                   const sg_cuda_candidate *candidate, int64_t padded_channels, int sums,
                   int spare_registers) {
    int64_t k_tiles = sg_gemm_k_tiles(gemm, padded_channels);
    int64_t used_bytes = ((gemm->taps - 1) * padded_channels + gemm->channels) * gemm->element_bytes;
    /* Constants are mostly the same for a thread's two rows. */
    int for_activations = sums * sg_tail_bytes(job, false) / 4,
        for_constants = sums * (sg_tail_bytes(job, true) + 4 * gemm->image_zero) / 8;
    bool early_activations = for_activations <= spare_registers;
    if (early_activations) spare_registers -= for_activations;

    sg_text_add(source, "struct P {\n");
    sg_emit_windows(source, job, gemm);
    emit_row_divisors(source, gemm);
    sg_emit_zero_points(source, job, gemm);
    if (gemm->image_zero) SG_EMIT_SIZES(source, {"STORED_ROWS", sg_gemm_stored_rows(gemm, padded_channels)});
    SG_EMIT_VARYING(source, {"M", gemm->m});
    SG_EMIT_SIZES(
        source, {"WHOLE_TILES", job->target->sizing == SG_SIZING_EXACT && gemm->m % candidate->tile_m == 0},
        {"N", gemm->n}, {"GROUPS", gemm->groups}, {"BATCHES", gemm->batches},
        {"EARLY_WEIGHTS", !gemm->packs_in_each_run}, {"CHANNELS", gemm->channels},
        {"PADDED_CHANNELS", padded_channels}, {"PACKED_N", sg_round_up(gemm->n, SG_GEMM_COLUMN_BLOCK)},
        {"K_TILES", k_tiles},
        {"LAST_STEPS", sg_ceil_div(used_bytes - (k_tiles - 1) * SG_GEMM_DEPTH_BYTES, 32)},
        {"TILE_M", candidate->tile_m}, {"TILE_N", candidate->tile_n},
        {"EARLY_ACTIVATIONS", early_activations}, {"EARLY_CONSTANTS", for_constants <= spare_registers});
}

void sg_end_gemm(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm) {
    sg_text_add(source, "};\n");
    sg_emit_tail(source, job, gemm->column_axis, sg_gemm_run_width(gemm));
    sg_text_add(source, "typedef %s GemmTail;\n",
                sg_gemm_is_integer(gemm) ? "sg_centring_tail<P, Tail>" : "Tail");
}

void sg_emit_gemm_arguments(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm) {
    sg_text_add(source, "%s, %s", gemm->packs_in_each_run ? "scratch" : "in1",
                sg_gemm_is_integer(gemm) ? "GemmTail{" : "");
    sg_emit_tail_value(source, job);
    if (sg_gemm_is_integer(gemm)) sg_text_add(source, ", %s, in1}", sg_zero_points_value(gemm));
}
