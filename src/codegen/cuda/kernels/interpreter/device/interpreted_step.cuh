/* A step as the interpreting kernel takes it. Valid as C and as CUDA, and so without includes: in C, include
 * <stdint.h> first. Plain values; it must fit the 4 KiB of a launch's parameters. */
#ifndef SG_INTERPRETED_STEP_CUH
#define SG_INTERPRETED_STEP_CUH

enum { SG_STEP_RANK = 12, SG_STEP_OPERANDS = 16, SG_STEP_INSTRUCTIONS = 64 };

typedef enum sg_step_kind {
    SG_STEP_MAP,
    SG_STEP_CHECK,
    SG_STEP_GATHER,
    SG_STEP_SCATTER,
    SG_STEP_REDUCE,
    SG_STEP_ARG_REDUCE,
    SG_STEP_SCAN,
    SG_STEP_SORT,
    SG_STEP_SOFTMAX,
    SG_STEP_NORMALIZE,
    SG_STEP_MATMUL,
    SG_STEP_CONV,
    SG_STEP_DECONV,
    SG_STEP_POOL,
    SG_STEP_RESAMPLE,
    SG_STEP_ROI_POOL,
    SG_STEP_ATTENTION,
    /* For these two, a block works on each item together. */
    SG_STEP_RNN,
    SG_STEP_NMS,
} sg_step_kind;

/* `variant` is an sg_reduction, sg_pool_kind, sg_roi_kind or sg_rnn_cell, whose values these repeat. */
enum { SG_STEP_SUM, SG_STEP_PRODUCT, SG_STEP_MAX, SG_STEP_MIN };
enum { SG_STEP_POOL_MAX, SG_STEP_POOL_SUM, SG_STEP_POOL_MEAN, SG_STEP_POOL_MEAN_PADDED };
enum { SG_STEP_ROI_MAX, SG_STEP_ROI_MEAN, SG_STEP_ROI_ALIGN };
enum { SG_STEP_RELU, SG_STEP_TANH, SG_STEP_LSTM, SG_STEP_GRU };
/* In a product, it says what the factors are. */
enum { SG_STEP_PLAIN_FACTORS, SG_STEP_INTEGER_FACTORS, SG_STEP_NARROW_WEIGHTS };

/* `code` has an sg_fn in its low 8 bits, then 6 for the dtype, and 6 for each of three arguments. */
typedef struct sg_step_expr {
    int32_t count;
    int32_t first_operand; /* the step's operand that is the expression's operand 0, or 1 in an epilogue */
    uint32_t code[SG_STEP_INSTRUCTIONS];
    int64_t literals[SG_STEP_INSTRUCTIONS];
} sg_step_expr;

typedef struct sg_step_shape {
    int64_t rank, dim[SG_STEP_RANK];
} sg_step_shape;

typedef struct sg_step_window {
    int64_t size, stride, dilation, pad;
} sg_step_window;

typedef struct sg_interpreted_step {
    /* Set for each launch. Operands count the inputs, then the outputs. */
    uint64_t data[SG_STEP_OPERANDS], scratch, status;
    uint32_t number;

    int32_t kind, variant, output;
    uint8_t dtypes[SG_STEP_OPERANDS]; /* 0 for an absent operand */
    int64_t strides[SG_STEP_OPERANDS][SG_STEP_RANK];
    /* `other` is that of the second input, or of an RNN's hidden weight. There is an item for each position
     * in `items`. */
    sg_step_shape first, other, result, items;
    sg_step_expr expr, weight; /* a map's, an epilogue or attention's score; and attention's weight */

    uint32_t axes;
    int32_t axis;
    int32_t flags[3];  /* the primitive's booleans, in the order of primitives.h */
    int64_t counts[3]; /* likewise its further integers */
    double reals[4];   /* and its reals */
    sg_step_window window[3];
} sg_interpreted_step;

#endif
