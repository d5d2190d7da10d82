#include "codegen/cuda/fast/gemm.h"

#include <string.h>

enum { COLUMN_BLOCK = 32, WIDEST_TILE = 256 };

static const sg_gemm_axis single_position = {.in = 1, .out = 1, .taps = 1, .stride = 1, .dilation = 1};

sg_gemm sg_gemm_windows(const sg_step *step) {
    const sg_view *image = &step->inputs[0];
    const sg_shape *result = &step->outputs[0].shape;
    const sg_window *window = &step->node->attrs.conv.window;
    sg_gemm gemm = {.element = image->dtype,
                    .element_bytes = (int)sg_dtype_size(image->dtype),
                    .column_axis = 1,
                    .transposed = step->node->prim == SG_PRIM_DECONV,
                    .items = result->dim[0],
                    .item_step = result->dim[0] > 1 ? image->stride[0] : 0,
                    .x = single_position,
                    .y = single_position,
                    .z = single_position,
                    .groups = step->node->attrs.conv.groups};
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
    gemm->x = rows[0];
    gemm->y = rows[1];
    gemm->z = rows[count == 4 ? 2 : 3];
    gemm->items = rows[count == 4 ? 3 : 2].in;
    gemm->item_step = rows[count == 4 ? 3 : 2].step;
    return true;
}

static bool matmul_of(const sg_step *step, sg_gemm *gemm) {
    const sg_view *a = &step->inputs[0], *b = &step->inputs[1];
    int last = a->shape.rank - 1;
    for (int axis = 0; axis < last - 1; axis++)
        if (b->shape.dim[axis] > 1 && b->stride[axis] != 0) return false;
    *gemm = (sg_gemm){.element = a->dtype,
                      .element_bytes = (int)sg_dtype_size(a->dtype),
                      .column_axis = last,
                      .groups = 1,
                      .channels = a->shape.dim[last],
                      .taps = 1,
                      .m = sg_shape_product(&a->shape, 0, last),
                      .n = b->shape.dim[last]};
    return lay_rows(a, last, gemm);
}

static bool is_pointwise(const sg_gemm_axis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->pad_begin == 0 && axis->in == axis->out;
}

bool sg_gemm_of(const sg_cuda_job *job, sg_gemm *gemm) {
    const sg_step *step = job->step;
    sg_prim prim = step->node->prim;
    if (prim != SG_PRIM_MATMUL && prim != SG_PRIM_CONV && prim != SG_PRIM_DECONV) return false;
    sg_dtype dtype = sg_ir_type(job->ir, step->node->inputs[0])->dtype;
    if (!sg_cuda_uses_tensor_cores(job->target, dtype) || !job->step->inputs[1].constant ||
        step->inputs[0].dtype != sg_cuda_operand_dtype(job->target, dtype))
        return false;
    if (prim == SG_PRIM_MATMUL) return matmul_of(step, gemm);
    *gemm = sg_gemm_windows(step);
    if (is_pointwise(&gemm->x) && is_pointwise(&gemm->y) && is_pointwise(&gemm->z))
        lay_rows(&step->inputs[0], 1, gemm);
    return gemm->groups == 1 || (gemm->groups <= UINT16_MAX && gemm->n * gemm->element_bytes % 16 == 0);
}

int64_t sg_gemm_k_tiles(const sg_gemm *gemm, int64_t padded_channels) {
    return sg_ceil_div(gemm->taps * padded_channels * gemm->element_bytes, SG_GEMM_DEPTH_BYTES);
}

/* Packed weights are [group][depth tile][column][128 bytes], each row as shared memory holds it, so that any
 * tile is one plain copy. Within a block, columns stand in the order that fast_tile.cuh expects. */
enum {
    ELEMENT,
    GROUPS,
    COLUMNS,
    CHANNELS,
    PADDED_CHANNELS,
    TAPS,
    K_TILES,
    OFFSET,
    GROUP_STEP,
    COLUMN_STEP,
    CHANNEL_STEP
};

static int64_t packed_position(int64_t column, int64_t width) {
    int64_t within = column % (4 * width), thread = within / width, held = within % width;
    return column - within + held / 2 * 8 + thread * 2 + held % 2;
}

static void store_operand(sg_dtype element, float value, char *to) {
    if (element == SG_FLOAT32) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        if (value == value) bits = (bits + 0x1000U) & 0xFFFFE000U;
        memcpy(to, &bits, sizeof bits);
    } else {
        uint16_t bits = element == SG_FLOAT16 ? sg_float_to_float16(value) : sg_float_to_bfloat16(value);
        memcpy(to, &bits, sizeof bits);
    }
}

static void pack_column(const int64_t *plan, const sg_tensor *dense, int64_t first, int64_t row,
                        char *packed) {
    sg_dtype element = (sg_dtype)plan[ELEMENT], dtype = dense->type.dtype;
    size_t size = sg_dtype_size(element), rows = (size_t)sg_round_up(plan[COLUMNS], COLUMN_BLOCK);
    for (int64_t tap = 0; tap < plan[TAPS]; tap++)
        for (int64_t channel = 0; channel < plan[CHANNELS]; channel++) {
            int64_t from = first + channel * plan[CHANNEL_STEP] + tap;
            size_t depth = (size_t)(tap * plan[PADDED_CHANNELS] + channel) * size;
            size_t swizzled = depth % SG_GEMM_DEPTH_BYTES ^ (size_t)row % 8 * 16;
            store_operand(element,
                          dtype == SG_FLOAT32 ? ((const float *)dense->data)[from]
                                              : (float)sg_number_load(dtype, dense->data, from).real,
                          packed + (depth / SG_GEMM_DEPTH_BYTES * rows + (size_t)row) * SG_GEMM_DEPTH_BYTES +
                              swizzled);
        }
}

static void pack_weights(const int64_t *plan, const sg_tensor *dense, void *packed) {
    int64_t width = 16 / (int64_t)sg_dtype_size((sg_dtype)plan[ELEMENT]);
    int64_t group_bytes = plan[K_TILES] * sg_round_up(plan[COLUMNS], COLUMN_BLOCK) * SG_GEMM_DEPTH_BYTES;
    for (int64_t group = 0; group < plan[GROUPS]; group++)
        for (int64_t column = 0; column < plan[COLUMNS]; column++)
            pack_column(plan, dense, plan[OFFSET] + group * plan[GROUP_STEP] + column * plan[COLUMN_STEP],
                        packed_position(column, width), (char *)packed + group * group_bytes);
}

static sg_cuda_packing weight_packing(const sg_step *step, const sg_gemm *gemm, int64_t padded_channels) {
    int64_t k_tiles = sg_gemm_k_tiles(gemm, padded_channels);
    /* The last tile of a row may read past it. */
    int64_t rows = gemm->groups * k_tiles * sg_round_up(gemm->n, COLUMN_BLOCK) + WIDEST_TILE;
    sg_cuda_packing packing = {
        .name = "tensor-core tiles",
        .plan = {gemm->element, gemm->groups, gemm->n, gemm->channels, padded_channels, gemm->taps,
                 k_tiles, [GROUP_STEP] = gemm->n * gemm->channels * gemm->taps,
                 [COLUMN_STEP] = gemm->transposed ? gemm->taps : gemm->channels * gemm->taps,
                 [CHANNEL_STEP] = gemm->transposed ? gemm->n * gemm->taps : gemm->taps},
        .bytes = (size_t)rows * SG_GEMM_DEPTH_BYTES,
        .pack = pack_weights};
    if (step->node->prim == SG_PRIM_MATMUL) {
        const sg_view *b = &step->inputs[1];
        packing.from_buffer = true;
        packing.plan[OFFSET] = b->offset;
        packing.plan[COLUMN_STEP] = b->stride[b->shape.rank - 1];
        packing.plan[CHANNEL_STEP] = b->stride[b->shape.rank - 2];
    }
    return packing;
}

void sg_emit_windows(sg_text *source, const sg_gemm *gemm) {
    sg_text_add(source, "    typedef %s element;\n", sg_cuda_storage_type(gemm->element));
    SG_EMIT_SIZES(source, {"ITEMS", gemm->items}, {"STEP_ITEM", gemm->item_step},
                  {"TRANSPOSED", gemm->transposed});
    const sg_gemm_axis *axes[] = {&gemm->x, &gemm->y, &gemm->z};
    for (int i = 0; i < 3; i++) {
        const sg_gemm_axis *axis = axes[i];
        const sg_named_size sizes[] = {
            {"IN", axis->in},         {"OUT", axis->out},
            {"STEP", axis->step},     {"TAPS", axis->taps},
            {"STRIDE", axis->stride}, {"DILATION", axis->dilation},
            {"PAD", axis->pad_begin}, {"PADDED", axis->pad_begin != 0 || axis->pad_end != 0}};
        for (size_t j = 0; j < SG_COUNT_OF(sizes); j++)
            sg_text_add(source, "    static constexpr int %s_%c = %d;\n", sizes[j].name, 'X' + i,
                        (int)sizes[j].value);
    }
}

void sg_begin_gemm(const sg_cuda_job *job, const sg_gemm *gemm, const sg_cuda_candidate *candidate,
                   int64_t padded_channels, int sums, int spare_registers, sg_cuda_kernel *kernel) {
    sg_text *source = &kernel->launches[0].source;
    int64_t k_tiles = sg_gemm_k_tiles(gemm, padded_channels);
    int64_t used_bytes = ((gemm->taps - 1) * padded_channels + gemm->channels) * gemm->element_bytes;
    /* Constants are mostly the same for a thread's two rows. */
    int for_activations = sums * sg_tail_bytes(job, false) / 4,
        for_constants = sums * sg_tail_bytes(job, true) / 8;
    bool early_activations = for_activations <= spare_registers;
    if (early_activations) spare_registers -= for_activations;

    kernel->packing[1] = weight_packing(job->step, gemm, padded_channels);
    sg_text_add(source, "struct P {\n");
    sg_emit_windows(source, gemm);
    SG_EMIT_SIZES(source, {"M", gemm->m}, {"N", gemm->n}, {"GROUPS", gemm->groups},
                  {"CHANNELS", gemm->channels}, {"PADDED_CHANNELS", padded_channels},
                  {"PACKED_N", sg_round_up(gemm->n, COLUMN_BLOCK)}, {"K_TILES", k_tiles},
                  {"LAST_STEPS", sg_ceil_div(used_bytes - (k_tiles - 1) * SG_GEMM_DEPTH_BYTES, 32)},
                  {"TILE_M", candidate->tile_m}, {"TILE_N", candidate->tile_n},
                  {"EARLY_ACTIVATIONS", early_activations},
                  {"EARLY_CONSTANTS", for_constants <= spare_registers});
}

void sg_end_gemm(sg_text *source, const sg_cuda_job *job, const sg_gemm *gemm) {
    sg_text_add(source, "};\nnamespace product {\n"
                        "SG_DEVICE float erf(float x) { return sg_quick_erf(x); }\n"
                        "SG_DEVICE double erf(double x) { return ::erf(x); }\n");
    sg_emit_tail(source, job, gemm->column_axis, 16 / gemm->element_bytes);
    sg_text_add(source, "}\nusing product::Tail;\n");
}
