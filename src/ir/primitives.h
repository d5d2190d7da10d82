/* The primitives and their exact meaning. The structs are plain values that own no memory. Axes are never
 * negative. Unless stated, a primitive's data inputs and its result have one dtype. [S] stands for one to
 * three spatial axes. SOFTMAX, NORMALIZE and the layers, other than MATMUL and POOL, take floats only. */
#pragma once

#include "base/shape.h"
#include "ir/scalar.h"

typedef struct sg_ir sg_ir;

typedef enum sg_prim {
    /* Sources. */
    SG_PRIM_INPUT,
    SG_PRIM_CONSTANT,
    SG_PRIM_IOTA, /* 0, 1, 2, ... of rank 1 */

    SG_PRIM_MAP, /* the node's expression over operands of the result's shape; with none, a fill */

    /* Views of their one input, which move no bytes. */
    SG_PRIM_RESHAPE,
    SG_PRIM_PERMUTE,
    SG_PRIM_BROADCAST, /* keeps the rank and stretches axes of size 1 */
    SG_PRIM_SLICE,

    /* Assembly. The schedule turns these into maps, so backends never see them. */
    SG_PRIM_PAD,
    SG_PRIM_CONCAT,
    SG_PRIM_UPDATE, /* (x, part): x with the slice `slice` replaced by part */

    /* Indices are int32 or int64 and have the data's rank. */
    SG_PRIM_GATHER,  /* (x, index): y[.., j, ..] = x[.., clamp(index[.., j, ..]), ..]; other axes match */
    SG_PRIM_SCATTER, /* (x, index, update): x with [.., index[.., j, ..], ..] = update[.., j, ..] in order of
                        j; an index out of range is skipped; other axes match */

    /* Along axes. Reduced axes stay, with size 1. */
    SG_PRIM_REDUCE,
    SG_PRIM_ARG_REDUCE, /* int64 position of the first maximum or minimum; the first NaN wins */
    SG_PRIM_SCAN,       /* inclusive running sum */
    SG_PRIM_SORT,       /* -> (values, int64 positions): stable, the first `count`; NaN is the largest */
    SG_PRIM_SOFTMAX,
    SG_PRIM_NORMALIZE, /* (x - mean) / sqrt(biased variance + epsilon) over `axes` */

    SG_PRIM_MATMUL,   /* (a[B.., M, K], b[B.., K, N]) -> [B.., M, N], with equal batch axes; any numeric dtype
                       */
    SG_PRIM_CONV,     /* (x[N, C, S], w[O, C / groups, S]) -> [N, O, S] */
    SG_PRIM_DECONV,   /* (x[N, C, S], w[C, O / groups, S]) -> [N, O, S]: the transpose of CONV */
    SG_PRIM_POOL,     /* x[N, C, S] -> [N, C, S] */
    SG_PRIM_RESAMPLE, /* x[N, C, H, W] -> [N, C, H', W'], bilinear */
    SG_PRIM_ROI_POOL, /* (x[N, C, H, W], rois[R, 5]) -> [R, C', H', W'] */
    SG_PRIM_RNN,      /* one layer in one direction: see sg_rnn_input */
    SG_PRIM_ATTENTION, /* (q[B.., M, D], k[B.., N, D], v[B.., N, E]) -> [B.., M, E] */
    SG_PRIM_NMS,       /* (boxes[B, N, 4], bool valid[B, N], class[B, N] of any dtype) -> bool keep[B, N] */

    /* Products of narrow operands, with constant weights: see sg_narrow_input. Only a pass makes them. */
    SG_PRIM_INT_MATMUL,
    SG_PRIM_INT_CONV,
    SG_PRIM_DEQUANT_MATMUL,

    SG_PRIM_CHECK, /* (bool ok) -> nothing: the run fails unless every element is true */

    /* The runtime runs these itself, between a backend's programs, so backends never see them. */
    SG_PRIM_LOOP,
    SG_PRIM_IF,
    SG_PRIM_APPEND, /* (x, rows, where) -> x, with the rows written in place: see sg_append_attrs */
    SG_PRIM_HOST,   /* strings, tables and C functions: see sg_host_kind */

    SG_PRIM_COUNT
} sg_prim;

enum { SG_MAX_SPATIAL = 3 };

/* Output position o reads input positions o * stride - pad_begin + k * dilation; in DECONV the roles swap,
 * and only there may padding be negative, which adds positions. Sizes round down. */
typedef struct sg_window {
    int rank;
    int64_t size[SG_MAX_SPATIAL], stride[SG_MAX_SPATIAL], dilation[SG_MAX_SPATIAL];
    int64_t pad_begin[SG_MAX_SPATIAL], pad_end[SG_MAX_SPATIAL];
} sg_window;

/* Result position i on an axis is input position begin + i * step; a step may be negative. */
typedef struct sg_slice_attrs {
    int64_t begin[SG_MAX_RANK], step[SG_MAX_RANK];
} sg_slice_attrs;

typedef struct sg_conv_attrs {
    sg_window window;
    int64_t groups;
} sg_conv_attrs;

/* INT_MATMUL is (x[M, K] - x_zero[M, 1]) (w[K, N] - w_zero[1, N]). INT_CONV is the CONV of x - x_zero[] and
 * w - w_zero[O], so its padding stands for x_zero. x and w are int8 or uint8, and each zero point has its
 * tensor's dtype. The sums are exact, and must fit int32, which is their dtype. The epilogue may change it.
 *
 * DEQUANT_MATMUL is the float32 product of x[M, K] and (w[K, N] - w_zero[B, N]) * w_scale[B, N], where row k
 * of w belongs to block k / (K / B). w is int8, uint8, float16 or bfloat16, and the rest is float32. */
typedef enum sg_narrow_input {
    SG_NARROW_X,
    SG_NARROW_W,
    SG_NARROW_W_ZERO,
    SG_NARROW_X_ZERO,
    SG_NARROW_W_SCALE = SG_NARROW_X_ZERO,
    SG_NARROW_INPUT_COUNT
} sg_narrow_input;

static inline bool sg_is_integer_product(sg_prim prim) {
    return prim == SG_PRIM_INT_MATMUL || prim == SG_PRIM_INT_CONV;
}

static inline bool sg_dtype_is_byte(sg_dtype dtype) {
    return dtype == SG_INT8 || dtype == SG_UINT8;
}

/* MAX and MIN propagate NaN. Over no elements they give the dtype's lowest and highest values. */
typedef enum sg_reduction { SG_REDUCE_SUM, SG_REDUCE_PRODUCT, SG_REDUCE_MAX, SG_REDUCE_MIN } sg_reduction;

typedef enum sg_pool_kind {
    SG_POOL_MAX, /* padding is ignored; a window of padding alone gives the dtype's lowest */
    SG_POOL_SUM,
    SG_POOL_MEAN,        /* over the positions inside the input; 0 if there are none */
    SG_POOL_MEAN_PADDED, /* over the whole window */
} sg_pool_kind;

typedef struct sg_pool_attrs {
    sg_window window; /* dilation is 1 */
    sg_pool_kind kind;
} sg_pool_attrs;

/* Output position o reads position o * scale + offset, computed in float32 and clamped to the input. */
typedef struct sg_resample_attrs {
    double scale[2], offset[2];
} sg_resample_attrs;

typedef enum sg_roi_kind {
    SG_ROI_MAX,   /* Fast R-CNN: the maximum over bins of whole pixels; NaN wins */
    SG_ROI_MEAN,  /* R-FCN: the mean over bins of whole pixels */
    SG_ROI_ALIGN, /* Mask R-CNN: the mean of bilinear samples */
} sg_roi_kind;

/* A region is (image, x1, y1, x2, y2). One whose image is out of range gives zeros. sampling.h
 * defines the bins' edges. */
typedef struct sg_roi_attrs {
    sg_roi_kind kind;
    double scale;    /* from the regions' coordinates to x's */
    double shift;    /* ALIGN: subtracted after scaling; when it is 0, a region is at least 1 x 1 */
    int64_t samples; /* ALIGN: per bin and axis; 0 means the bin's size, rounded up */
    /* With groups[0] > 0, bin (i, j) of channel c reads channel (c * groups[0] + i * groups[0] / H') *
     * groups[1] + j * groups[1] / W'. */
    int64_t groups[2];
} sg_roi_attrs;

typedef enum sg_rnn_cell { SG_RNN_RELU, SG_RNN_TANH, SG_RNN_LSTM, SG_RNN_GRU } sg_rnn_cell;

static inline int sg_rnn_gate_count(sg_rnn_cell cell) {
    return cell == SG_RNN_LSTM ? 4 : cell == SG_RNN_GRU ? 3 : 1;
}

/* G gates of H units: i, f, g, o for an LSTM, and r, z, n for a GRU, whose reset gate applies after the
 * recurrent product and its bias. P is the projected size, or H.
 * Results: y[T, N, P], the last h[N, P], and for an LSTM the last c[N, H]. */
typedef enum sg_rnn_input {
    SG_RNN_X, /* [T, N, I], or the gates' input terms [T, N, G * H] when there is no input weight */
    SG_RNN_INPUT_WEIGHT,  /* [G * H, I]; absent together with the input bias */
    SG_RNN_INPUT_BIAS,    /* [G * H] */
    SG_RNN_HIDDEN_WEIGHT, /* [G * H, P] */
    SG_RNN_HIDDEN_BIAS,   /* [G * H] */
    SG_RNN_FIRST_H,       /* [N, P] */
    SG_RNN_FIRST_C,       /* [N, H]; LSTM only */
    SG_RNN_PROJECTION,    /* [P, H]; optional, LSTM only */
    SG_RNN_LENGTHS,       /* int64 [N]; optional. At later steps y is 0 and the state stays. */
    SG_RNN_INPUT_COUNT
} sg_rnn_input;

typedef struct sg_rnn_attrs {
    sg_rnn_cell cell;
    bool reverse;
    bool clips, clips_nan; /* c is clipped after each step; NaN then becomes clip_min if `clips_nan` */
    double clip_min, clip_max;
} sg_rnn_attrs;

/* y = weight(softmax(score(q k^T))) v. In both expressions, which may be absent, operand 0 is the element and
 * operand i is input 2 + i, of shape [B.., M, N]. The node has no epilogue; its operand_start is 3. */
typedef struct sg_attention_attrs {
    sg_expr score, weight;
} sg_attention_attrs;

/* Boxes are (x1, y1, x2, y2), best first. A valid box is kept unless a kept, earlier box of its class
 * overlaps it by an intersection over union above the threshold. A union that is not positive gives 0. */
typedef struct sg_nms_attrs {
    double threshold;
    bool inclusive;       /* an overlap equal to the threshold suppresses too */
    double size_offset;   /* added to widths and heights: 1 for pixel coordinates */
    int64_t keep_at_most; /* per batch item; 0 for no limit */
} sg_nms_attrs;

/* Inputs: `carried` states, `scanned` tensors that are read row by row, then values that stay the same.
 * The body takes them in that order and yields the new states, then rows of the stacked results.
 * Results: the last states, then the stacked rows [trips, ..]. */
typedef struct sg_loop_attrs {
    const sg_ir *body;
    int64_t trips;
    int carried, scanned;
} sg_loop_attrs;

enum { SG_MAX_SLACKS = 3 };

/* A size in a padded IR (ir/padding/pad.h): `full`, less each slack of the run times its slope. */
typedef struct sg_padded_size {
    int64_t full, slope[SG_MAX_SLACKS];
} sg_padded_size;

static inline int64_t sg_padded_size_at(const sg_padded_size *size, const int64_t *slack) {
    int64_t value = size->full;
    for (int i = 0; i < SG_MAX_SLACKS; i++) value -= size->slope[i] * slack[i];
    return value;
}

/* x is an input of the IR, or a reshape of one, and the result shares its memory. The first `count` positions
 * of `rows` are written at `position` of the axis, and `where` is the IR's last input: an int64 vector of the
 * slacks. If it `scatters`, all of them are written as by SCATTER, and `where` is an int64 vector of their
 * places. */
typedef struct sg_append_attrs {
    int axis;
    bool scatters;
    sg_padded_size position, count;
} sg_append_attrs;

/* Inputs: one bool, then what both branches take. */
typedef struct sg_if_attrs {
    const sg_ir *then_branch, *else_branch;
} sg_if_attrs;

/* Strings are int64 handles (base/string_pool.h). Keys and values have a table's dtypes, and end in its key
 * and value shapes. No result is a constant, since a handle means nothing in another process. */
typedef enum sg_host_kind {
    SG_HOST_STRINGS, /* () -> the handles of a string constant */
    SG_HOST_EQUAL,   /* (x, y) -> bool; an operand has the result's number of elements, or one */
    SG_HOST_FORMAT,  /* (tensors) -> one string: `pattern` with a summary in place of each `mark` */
    SG_HOST_CALL,    /* (tensors) -> any number of tensors: see ir/host_function.h */

    /* Effects. They are never merged or dropped, and keep their order among themselves and with checks. */
    SG_HOST_FIND,   /* (keys, defaults) -> values; there is one default, or one for each key */
    SG_HOST_SIZE,   /* () -> int64 */
    SG_HOST_EXPORT, /* () -> int64: the number of rows it exports, as graph entries `entry` and `entry` + 1 */
    /* These have no result. */
    SG_HOST_INSERT,    /* (keys, values) */
    SG_HOST_REMOVE,    /* (keys) */
    SG_HOST_IMPORT,    /* (keys, values) become all of the table */
    SG_HOST_READ_FILE, /* (name): likewise, from the lines of one of the model's files */
    SG_HOST_ASSERT,    /* (bool ok, tensors): unless it is ok, the run fails with their summaries */
    SG_HOST_KIND_COUNT
} sg_host_kind;

/* Values of key_index and value_index that do not name a column. */
enum { SG_LINE_NUMBER = -1, SG_WHOLE_LINE = -2 };

typedef struct sg_text_file_attrs {
    int64_t key_index, value_index;
    int64_t vocab_size; /* the lines to read; -1 for all */
    int64_t offset;     /* added to line numbers and to columns of int32 */
    const char *delimiter;
} sg_text_file_attrs;

enum { SG_MAX_SUMMARISED = 64 };

/* The IR keeps copies of `arguments` and `results`. What the arguments point to is borrowed. */
typedef struct sg_host_call_attrs {
    const struct sg_host_function *function;
    const void *arguments;
    size_t argument_bytes;
    const sg_type *results;
    int result_count; /* at least 1 */
    /* The function sizes its results, and leaves them with the session as these entries of the graph. Those
     * in the IR only hold their places. */
    bool exports;
    int32_t first_entry;
} sg_host_call_attrs;

/* Its pointers are borrowed, except as stated for a call. */
typedef struct sg_host_attrs {
    sg_host_kind kind;
    struct sg_table *table; /* the runtime's */
    union {
        const void *handles;
        int32_t entry;
        struct {
            uint64_t strings; /* bit i: input i holds strings */
            int64_t edge;     /* items shown at each end of an axis; negative for all */
            const char *pattern, *mark;
        } summary;
        sg_text_file_attrs file;
        sg_host_call_attrs call;
    };
} sg_host_attrs;

typedef union sg_prim_attrs {
    struct {
        int32_t index;
    } input;
    struct {
        const void *data;             /* dense, row-major, on the host */
        const char *name;             /* of a parameter, whose bytes are borrowed; NULL if the IR owns them */
        struct sg_original *original; /* if not NULL, a reader of `data` must hold or keep it */
    } constant;
    struct {
        int order[SG_MAX_RANK]; /* result axis i is input axis order[i] */
    } permute;
    sg_slice_attrs slice; /* SLICE and UPDATE */
    struct {
        int64_t before[SG_MAX_RANK];
        sg_number value;
    } pad;
    struct {
        int axis;
    } along; /* CONCAT, GATHER, SCATTER and SCAN */
    struct {
        sg_axes axes; /* one axis for ARG_REDUCE */
        sg_reduction kind;
    } reduce;
    struct {
        int axis;
        bool descending;
        int64_t count;
    } sort;
    struct {
        int axis;
        bool log;
    } softmax;
    struct {
        sg_axes axes;
        double epsilon;
        bool uncentred; /* the mean is taken to be 0, as in RMSNorm */
    } normalize;
    sg_conv_attrs conv; /* CONV, DECONV and INT_CONV */
    struct {
        bool nibbles; /* w is uint8, and below 16 */
    } dequant;
    sg_pool_attrs pool;
    sg_resample_attrs resample;
    sg_roi_attrs roi;
    sg_rnn_attrs rnn;
    sg_attention_attrs attention;
    sg_nms_attrs nms;
    struct {
        const char *message;
    } check;
    sg_loop_attrs loop;
    sg_if_attrs branch;
    sg_append_attrs append;
    sg_host_attrs host;
} sg_prim_attrs;
