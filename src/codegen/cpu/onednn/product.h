/* A convolution or a matrix product as oneDNN's primitives, one for each shape of tile. A tile is a band of
 * positions by a block of columns, and our threads call oneDNN for one tile at a time. So oneDNN starts no
 * threads, and a step can be shared out and stopped like any other.
 *
 * A kernel fills in a product, adds its bands' shapes, and places its weights. It is then immutable, and
 * lives in the arena. */
#pragma once

#include "codegen/cpu/onednn/bands.h"
#include "codegen/cpu/onednn/packing.h"

/* Each shape of tile has code of its own, which takes time to make. */
enum { SG_MOST_TILE_SHAPES = 24 };

typedef struct sg_onednn_tile {
    sg_band_shape shape;
    int64_t columns;
    const sg_onednn_primitive *primitive, *unclamped; /* the second only if the product clamps */
    sg_onednn_packing *packing;                       /* NULL if the weights are read where they lie */
} sg_onednn_tile;

/* What a kernel needs to describe a tile, besides its own geometry. */
typedef struct sg_tile_request {
    const sg_band_shape *shape;
    int64_t columns, result_stride; /* the results of one position, and the distance to the next */
    const_dnnl_memory_desc_t weights;
    const_dnnl_primitive_attr_t attributes;
} sg_tile_request;

/* A kernel puts this first in a struct of its own, which gets the callbacks. */
typedef struct sg_onednn_product sg_onednn_product;
struct sg_onednn_product {
    /* A block of the weights before packing. */
    sg_view (*block)(const sg_onednn_product *product, int64_t columns);
    dnnl_status_t (*describe)(const sg_onednn_product *product, const sg_tile_request *request,
                              dnnl_primitive_desc_t *descriptor);
    sg_dtype factors; /* what it multiplies in; uint8 stands for unsigned sources and signed weights */
    int64_t columns, block_columns;
    sg_onednn_weights weights;
    bool packs_input;      /* weights that are not constant are packed by each run */
    int64_t result_stride; /* 0 if each tile's results are dense */

    /* What oneDNN does before it stores: add a bias, add what the result held, and clamp or leak. It cannot
     * both add the result and clamp. */
    bool adds_bias, adds_result;
    sg_finish activation;

    int tile_count;
    sg_onednn_tile tiles[SG_MOST_TILE_SHAPES];
};

/* Of the weights before packing. */
static inline sg_dtype sg_onednn_stored_dtype(const sg_onednn_product *product) {
    return product->factors == SG_UINT8 ? SG_INT8 : SG_FLOAT32;
}

static inline int64_t sg_onednn_block_count(const sg_onednn_product *product) {
    return sg_ceil_div(product->columns, product->block_columns);
}

static inline int64_t sg_onednn_columns_of(const sg_onednn_product *product, int64_t block) {
    return sg_min(product->block_columns, product->columns - block * product->block_columns);
}

/* oneDNN's clamps turn NaN into numbers. On x86-64 they raise the flag for an invalid operation as they do
 * so, and the tile is then computed again without them. False where there is no such flag to rely on. */
bool sg_onednn_may_clamp(void);
/* Makes the primitives for bands of this shape, unless it has them. Unimplemented if oneDNN has only
 * reference code for one. */
dnnl_status_t sg_onednn_add_shape(const sg_cpu_planner *planner, sg_cpu_task *task,
                                  sg_onednn_product *product, const sg_band_shape *shape);
sg_error *sg_onednn_place_weights(const sg_cpu_planner *planner, sg_cpu_task *task,
                                  sg_onednn_product *product);

/* Once in each run, before the tiles. */
dnnl_status_t sg_onednn_prepare_weights(const sg_cpu_call *call, const sg_onednn_product *product,
                                        void *scratch);
/* Computes one tile. It fills in the weights unless they are given, and moves the bias on to the block. */
dnnl_status_t sg_onednn_multiply(const sg_cpu_call *call, const sg_onednn_product *product,
                                 const sg_onednn_band *band, int64_t block, sg_onednn_arguments arguments);

/* A product's `describe`, for a tile that is this convolution with dense results. */
dnnl_status_t sg_onednn_describe_conv(const sg_onednn_product *product, const sg_tile_request *request,
                                      const sg_onednn_window *window, bool transposed,
                                      dnnl_primitive_desc_t *descriptor);

/* ---- Matrices ---- */

typedef struct sg_onednn_matmul {
    sg_onednn_product product;
    int64_t depth, source_stride;
    int64_t depth_stride, column_stride; /* in the weights before packing */
} sg_onednn_matmul;

/* A float32 product with one block, dense operands and results, and weights that are read where they lie. */
sg_onednn_matmul sg_onednn_plain_matmul(int64_t depth, int64_t columns);
/* For constant float32 weights, and dense sources and results: describes the product to oneDNN as a 1x1
 * convolution. On AVX2 that code is faster than its matmul's, which in old versions has no packed weights. */
void sg_onednn_as_pointwise(sg_onednn_matmul *matmul);
/* The width of a block of constant weights. It does not follow the input's shape, so that plans share their
 * packings. */
int64_t sg_onednn_block_columns(int64_t columns, int64_t depth);
/* As near to `most` as leaves the parts about equal. */
static inline int64_t sg_even_part(int64_t size, int64_t most, int64_t multiple) {
    return sg_min(sg_round_up(sg_ceil_div(size, sg_ceil_div(size, most)), multiple), size);
}
