/* The second factor as the tensor cores take it: [group or batch][depth tile][column][128 bytes], each row as
 * shared memory holds it, so that any tile is one plain copy. Within a block, columns stand in the order that
 * fast_tile.cuh expects. The host packs constant weights once, and a kernel packs an activation in each run.
 * That kernel also expands narrow weights, which so stay narrow in memory.
 */
#include "codegen/cuda/kernels/fast/gemm.h"

enum {
    WIDEST_TILE = 256,
    PIECES_PER_ROW = SG_GEMM_DEPTH_BYTES / 16,
    PACKING_THREADS = PIECES_PER_ROW * SG_GEMM_COLUMN_BLOCK
};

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
    CHANNEL_STEP,
    RUN_WIDTH
};

static int64_t packed_position(int64_t column, int64_t width) {
    int64_t within = column % (4 * width), thread = within / width, held = within % width;
    return column - within + held / 2 * 8 + thread * 2 + held % 2;
}

/* Returns the column's sum if it is of bytes. */
static uint32_t pack_column(const int64_t *plan, const sg_tensor *dense, int64_t first, int64_t row,
                            char *packed) {
    uint32_t sum = 0;
    sg_dtype element = (sg_dtype)plan[ELEMENT], dtype = dense->type.dtype;
    size_t size = sg_dtype_size(element), rows = (size_t)sg_round_up(plan[COLUMNS], SG_GEMM_COLUMN_BLOCK);
    for (int64_t tap = 0; tap < plan[TAPS]; tap++)
        for (int64_t channel = 0; channel < plan[CHANNELS]; channel++) {
            int64_t from = first + channel * plan[CHANNEL_STEP] + tap;
            size_t depth = (size_t)(tap * plan[PADDED_CHANNELS] + channel) * size;
            size_t swizzled = depth % SG_GEMM_DEPTH_BYTES ^ (size_t)row % 8 * 16;
            char *to =
                packed + (depth / SG_GEMM_DEPTH_BYTES * rows + (size_t)row) * SG_GEMM_DEPTH_BYTES + swizzled;
            if (sg_dtype_is_byte(dtype)) {
                *to = ((const char *)dense->data)[from];
                sum += (uint32_t)(dtype == SG_INT8 ? (int8_t)*to : (uint8_t)*to);
            } else {
                sg_store_operand(element,
                                 dtype == SG_FLOAT32 ? ((const float *)dense->data)[from]
                                                     : (float)sg_number_load(dtype, dense->data, from).real,
                                 to);
            }
        }
    return sum;
}

static void pack_weights(const int64_t *plan, const sg_tensor *dense, void *packed) {
    int64_t group_bytes =
        plan[K_TILES] * sg_round_up(plan[COLUMNS], SG_GEMM_COLUMN_BLOCK) * SG_GEMM_DEPTH_BYTES;
    uint32_t *sums =
        (uint32_t *)((char *)packed + plan[GROUPS] * group_bytes + WIDEST_TILE * SG_GEMM_DEPTH_BYTES);
    for (int64_t group = 0; group < plan[GROUPS]; group++)
        for (int64_t column = 0; column < plan[COLUMNS]; column++) {
            uint32_t sum =
                pack_column(plan, dense, plan[OFFSET] + group * plan[GROUP_STEP] + column * plan[COLUMN_STEP],
                            packed_position(column, plan[RUN_WIDTH]), (char *)packed + group * group_bytes);
            if (sg_dtype_is_byte(dense->type.dtype)) *sums++ = sum;
        }
}

int64_t sg_gemm_stored_rows(const sg_gemm *gemm, int64_t padded_channels) {
    return sg_gemm_packed_rows(gemm, padded_channels) + WIDEST_TILE;
}

static size_t packed_bytes(const sg_gemm *gemm, int64_t padded_channels) {
    int64_t sums =
        sg_gemm_is_integer(gemm) ? sg_round_up(gemm->groups * gemm->n, sg_gemm_run_width(gemm)) : 0;
    return (size_t)sg_gemm_stored_rows(gemm, padded_channels) * SG_GEMM_DEPTH_BYTES +
           (size_t)sums * sizeof(int32_t);
}

static sg_cuda_packing weight_packing(const sg_step *step, const sg_gemm *gemm, int64_t padded_channels) {
    int64_t k_tiles = sg_gemm_k_tiles(gemm, padded_channels);
    sg_cuda_packing packing = {
        .name = "tensor-core tiles",
        .plan = {gemm->element, gemm->groups, gemm->n, gemm->channels, padded_channels, gemm->taps,
                 k_tiles, [GROUP_STEP] = gemm->n * gemm->channels * gemm->taps,
                 [COLUMN_STEP] = gemm->transposed ? gemm->taps : gemm->channels * gemm->taps,
                 [CHANNEL_STEP] = gemm->transposed ? gemm->n * gemm->taps : gemm->taps,
                 sg_gemm_run_width(gemm)},
        .bytes = packed_bytes(gemm, padded_channels),
        .pack = pack_weights};
    if (step->node->prim == SG_PRIM_MATMUL || step->node->prim == SG_PRIM_INT_MATMUL) {
        const sg_view *b = &step->inputs[1];
        packing.from_buffer = true;
        packing.plan[OFFSET] = b->offset;
        packing.plan[COLUMN_STEP] = b->stride[b->shape.rank - 1];
        packing.plan[CHANNEL_STEP] = b->stride[b->shape.rank - 2];
    }
    return packing;
}

/* These two add the members of P that their kind of factor needs, and return its value. */
static const char *describe_plain_factor(sg_text *source, const sg_view *factor) {
    int last = factor->shape.rank - 1;
    SG_EMIT_SIZES(source, {"COLUMN_STEP", factor->stride[last]}, {"DEPTH_STEP", factor->stride[last - 1]});
    sg_emit_offset(source, "batch_offset", factor, SG_AXIS(last) | SG_AXIS(last - 1));
    return "sg_plain_factor<P>{in1}";
}

static const char *describe_narrow_factor(sg_text *source, const sg_step *step) {
    SG_EMIT_SIZES(source, {"DEPTH_STEP", 1}, {"BLOCK", sg_weight_block(step)},
                  {"NIBBLES", sg_packs_nibbles(step)});
    sg_emit_offset(source, "zero_at", &step->inputs[SG_NARROW_W_ZERO], 0);
    sg_emit_offset(source, "scale_at", &step->inputs[SG_NARROW_W_SCALE], 0);
    return "sg_narrow_factor<P>{in1, in2, in3}";
}

static sg_error *pack_in_each_run(const sg_step *step, const sg_gemm *gemm, int64_t padded_channels,
                                  sg_cuda_kernel *kernel) {
    sg_cuda_launch *launch = sg_cuda_add_launch(kernel);
    if (!launch) return sg_out_of_memory();
    const sg_view *factor = &step->inputs[1];
    bool expands = step->node->prim == SG_PRIM_DEQUANT_MATMUL;
    if (expands) kernel->packing[SG_NARROW_W] = sg_narrow_weight_packing(step);
    kernel->scratch_bytes = packed_bytes(gemm, padded_channels);
    launch->grid[0] = (uint32_t)(sg_gemm_packed_rows(gemm, padded_channels) / SG_GEMM_COLUMN_BLOCK);
    launch->block[0] = PACKING_THREADS;

    sg_text *source = &launch->source;
    sg_text_add(source,
                "#include \"fast_factor.cuh\"\nstruct P {\n    typedef %s stored;\n    typedef %s element;\n",
                sg_cuda_storage_type(factor->dtype), sg_cuda_storage_type(gemm->element));
    SG_EMIT_SIZES(source, {"N", gemm->n}, {"DEPTH", gemm->channels},
                  {"PACKED_N", sg_round_up(gemm->n, SG_GEMM_COLUMN_BLOCK)},
                  {"K_TILES", sg_gemm_k_tiles(gemm, padded_channels)}, {"THREADS", PACKING_THREADS});
    const char *value =
        expands ? describe_narrow_factor(source, step) : describe_plain_factor(source, factor);
    sg_text_add(source, "};\n");
    sg_cuda_emit_signature(source, step, PACKING_THREADS, 0, 0);
    sg_text_add(source, "    sg_pack_factor<P>(%s, scratch);\n}\n", value);
    return sg_text_error(source);
}

sg_error *sg_gemm_pack_factor(const sg_step *step, const sg_gemm *gemm, int64_t padded_channels,
                              sg_cuda_kernel *kernel) {
    if (gemm->packs_in_each_run) return pack_in_each_run(step, gemm, padded_channels, kernel);
    kernel->packing[1] = weight_packing(step, gemm, padded_channels);
    return NULL;
}

static void pack_taps(const int64_t *plan, const sg_tensor *dense, void *packed) {
    int64_t channels = plan[0], taps = plan[1];
    sg_dtype dtype = sg_dtype_is_byte(dense->type.dtype) ? SG_INT32 : SG_FLOAT32;
    for (int64_t i = 0; i < channels * taps; i++)
        sg_number_store(dtype, packed, i % taps * channels + i / taps,
                        sg_number_from_double(sg_tensor_get(dense, i), dtype));
}

sg_cuda_packing sg_depthwise_packing(int64_t channels, int64_t taps) {
    return (sg_cuda_packing){.name = "depthwise taps",
                             .plan = {channels, taps},
                             .bytes = (size_t)(channels * taps) * sizeof(float),
                             .pack = pack_taps};
}
