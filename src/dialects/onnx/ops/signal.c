/* Fourier transforms, windows and the mel filter bank. */
#include <math.h>

#include "dialects/onnx/ops/ops.h"
#include "dialects/onnx/ops/short_frames.h"
#include "ops/signal/fourier.h"

typedef struct {
    double alpha, beta,
        gamma; /* of a window: the weights of 1, the cosine, and the cosine of twice the angle */
    int64_t axis;
    bool inverse, onesided, periodic;
    sg_dtype output_datatype;
} signal_attrs;

#define DFT_ROWS(default_axis) \
    SG_FLAG(signal_attrs, inverse, "0"), SG_FLAG(signal_attrs, onesided, "0"), \
        SG_INT(signal_attrs, axis, default_axis)

static const sg_attr dft_schema[] = {DFT_ROWS("-2"), {0}};
static const sg_attr old_dft_schema[] = {DFT_ROWS("1"), {0}};

static void has_parts(sg_infer *in) {
    int64_t parts = sg_known_dim(in, SG_IN(0), -1);
    sg_float_only(in, SG_IN(0));
    sg_same_dtype(in, SG_IN(0), SG_OUT(0));
    if (parts == 0 || parts > 2) sg_reject(in, "a signal's last axis has size 1 or 2");
}

static sg_dim bins_of(sg_infer *in, sg_dim length, bool onesided) {
    return onesided ? sg_dim_affine(sg_symbols_of(in), length, 1, 2, 2) : length;
}

static void dft_infer(sg_infer *in, const void *attrs) {
    const signal_attrs *a = attrs;
    bool gives_real = a->inverse && a->onesided;
    has_parts(in);
    sg_same_rank(in, SG_IN(0), SG_OUT(0));
    sg_dim along = sg_onnx_scalar(in, 2, a->axis);
    int rank = sg_known_rank(in, SG_IN(0)),
        axis = sg_dim_is_number(along) ? sg_resolve_axis(in, along.number, rank) : SG_UNKNOWN;
    if (axis < 0) return;
    if (axis == rank - 1) sg_reject(in, "the last axis holds the parts, and cannot be transformed");
    sg_same_dims_except(in, SG_IN(0), SG_OUT(0), SG_AXIS(axis) | SG_AXIS(rank - 1));
    sg_has_dim(in, SG_OUT(0), -1, gives_real ? 1 : 2);
    sg_dim length = sg_get_dim(in, SG_IN(0), axis);
    if (gives_real) length = sg_dim_affine(sg_symbols_of(in), length, 2, -2, 1);
    if (sg_onnx_given(in, 1)) length = sg_onnx_size(in, 1, 1);
    if (sg_dim_surely_less(sg_symbols_of(in), length, SG_DIM(1))) sg_reject(in, "the signal is empty");
    sg_set_dim(in, SG_OUT(0), axis, bins_of(in, length, a->onesided && !a->inverse));
}

static void dft_lower(sg_builder *b, const sg_call *call) {
    const signal_attrs *a = call->attrs;
    int axis = sg_wrap_axis(sg_onnx_call_scalar(call, 2, a->axis), sg_rank_of(b, call->x[0]));
    int64_t length = a->inverse ? call->y_types[0].shape.dim[axis]
                                : sg_onnx_call_scalar(call, 1, sg_dim_of(b, call->x[0], axis));
    call->y[0] =
        sg_dft(b, call->x[0],
               (sg_fourier){axis, length, a->inverse, a->onesided, a->inverse ? 1 / (double)length : 1});
}

enum { SIGNAL, STEP, WINDOW, LENGTH };

/* PyTorch's exporter leaves out the last axis of a real signal. */
static void stft_infer(sg_infer *in, const void *attrs) {
    sg_symbols *s = sg_symbols_of(in);
    int rank = sg_known_rank(in, SG_IN(SIGNAL));
    sg_same_dtype(in, SG_IN(SIGNAL), SG_OUT(0));
    if (rank == 3)
        has_parts(in);
    else if (rank >= 0)
        sg_has_rank(in, SG_IN(SIGNAL), 2);
    sg_has_rank(in, SG_IN(WINDOW), 1);
    sg_dim total = sg_get_dim(in, SG_IN(SIGNAL), 1),
           length = sg_onnx_given(in, WINDOW) ? sg_get_dim(in, SG_IN(WINDOW), 0) : total;
    if (sg_onnx_given(in, LENGTH)) sg_set_dim(in, SG_IN(WINDOW), 0, length = sg_onnx_size(in, LENGTH, 1));
    if (sg_dim_surely_less(s, total, length)) sg_reject(in, "the signal is shorter than a frame");
    sg_dim frames =
        sg_dim_add(s, sg_dim_div(s, sg_dim_sub(s, total, length), sg_onnx_size(in, STEP, 1)), SG_DIM(1));
    sg_set_dims(in, SG_OUT(0),
                &SG_DIM_LIST(sg_get_dim(in, SG_IN(SIGNAL), 0), frames,
                             bins_of(in, length, ((const signal_attrs *)attrs)->onesided), SG_DIM(2)));
}

/* `frames` is [batch, frames, length, 1]. */
static sg_value transform_short_frames(sg_builder *b, sg_value frames, sg_shape result) {
    int64_t length = sg_dim_of(b, frames, 2);
    frames = sg_reshape(b, sg_cast(b, frames, SG_FLOAT64), SG_SHAPE(result.dim[0] * result.dim[1], length));
    return sg_reshape(b, sg_matmul(b, frames, sg_onnx_frame_matrix(b, (int)length, (int)result.dim[2])),
                      result);
}

/* The sums are in float64. In float32 a quiet bin is only rounding error, and often exactly 0. ONNX has no
 * atan2, so graphs take a phase as atan(imaginary / real), which would then be NaN. */
static void stft_lower(sg_builder *b, const sg_call *call) {
    sg_value x = call->x[SIGNAL], window = call->x[WINDOW];
    int64_t length = sg_onnx_call_scalar(call, LENGTH,
                                         window == SG_NO_VALUE ? sg_dim_of(b, x, 1) : sg_count_of(b, window));
    if (sg_rank_of(b, x) == 2) x = sg_insert_axis(b, x, 2);
    bool is_short =
        sg_dtype_of(b, x) == SG_FLOAT32 && sg_dim_of(b, x, 2) == 1 && sg_onnx_is_short_frame(length);
    x = sg_frames(b, is_short ? x : sg_cast(b, x, SG_FLOAT64), 1, length, sg_onnx_call_scalar(call, STEP, 1));
    if (window != SG_NO_VALUE)
        x = sg_mul(b, x, sg_along_axis(b, sg_cast(b, window, sg_dtype_of(b, x)), x, 2));
    sg_fourier how = {2, length, false, ((const signal_attrs *)call->attrs)->onesided, 1};
    sg_yield(b, call, is_short ? transform_short_frames(b, x, call->y_types[0].shape) : sg_dft(b, x, how));
}

#define DTYPE_ROW SG_DTYPE(signal_attrs, output_datatype, "float32")
#define WINDOW_ROWS DTYPE_ROW, SG_FLAG(signal_attrs, periodic, "1")

static const sg_attr window_schema[] = {WINDOW_ROWS, {0}};
static const sg_attr hamming_schema[] = {
    WINDOW_ROWS, SG_REAL(signal_attrs, alpha, "0.54"), SG_REAL(signal_attrs, beta, "0.46"), {0}};

static void window_infer(sg_infer *in, const void *attrs) {
    sg_has_dtype(in, SG_OUT(0), ((const signal_attrs *)attrs)->output_datatype);
    sg_set_dims(in, SG_OUT(0), &SG_DIM_LIST(sg_onnx_size(in, 0, 0)));
}

static void window_lower(sg_builder *b, const sg_call *call) {
    const signal_attrs *a = call->attrs;
    int64_t size = call->y_types[0].shape.dim[0];
    sg_value angle =
        sg_with_scalar(b, SG_FN_MUL, sg_iota(b, SG_FLOAT64, size), 2 * M_PI / (double)(size - !a->periodic));
    sg_value first = sg_with_scalar(b, SG_FN_MUL, sg_unary(b, SG_FN_COS, angle), a->beta);
    sg_value second = sg_with_scalar(b, SG_FN_MUL, sg_unary(b, SG_FN_COS, sg_add(b, angle, angle)), a->gamma);
    sg_yield(b, call, sg_with_scalar(b, SG_FN_ADD, sg_sub(b, second, first), a->alpha));
}

enum { BANDS, DFT_LENGTH, RATE, LOWEST, HIGHEST };

static void mel_infer(sg_infer *in, const void *attrs) {
    sg_has_dtype(in, SG_OUT(0), ((const signal_attrs *)attrs)->output_datatype);
    for (int i = RATE; i <= HIGHEST; i++) sg_onnx_one_element(in, i);
    sg_set_dims(in, SG_OUT(0),
                &SG_DIM_LIST(bins_of(in, sg_onnx_size(in, DFT_LENGTH, 1), true), sg_onnx_size(in, BANDS, 0)));
}

/* The frequency bins at which the triangles start, peak and end. They are evenly spaced in mels, which are
 * proportional to log(1 + hertz / 700). */
static sg_value mel_edges(sg_builder *b, const sg_call *call, int64_t count) {
    const double corner = 700;
    sg_value x[HIGHEST + 1];
    for (int i = DFT_LENGTH; i <= HIGHEST; i++)
        x[i] = sg_cast(b, sg_onnx_as_scalar(b, call->x[i]), SG_FLOAT64);
    for (int i = LOWEST; i <= HIGHEST; i++)
        x[i] = sg_unary(b, SG_FN_LOG1P, sg_with_scalar(b, SG_FN_DIV, x[i], corner));
    sg_value step = sg_with_scalar(b, SG_FN_DIV, sg_sub(b, x[HIGHEST], x[LOWEST]), (double)count);
    sg_value hertz = sg_with_scalar(
        b, SG_FN_MUL,
        sg_unary(b, SG_FN_EXPM1, sg_add(b, x[LOWEST], sg_mul(b, sg_iota(b, SG_FLOAT64, count), step))),
        corner);
    return sg_unary(b, SG_FN_FLOOR,
                    sg_div(b, sg_mul(b, sg_with_scalar(b, SG_FN_ADD, x[DFT_LENGTH], 1), hertz), x[RATE]));
}

static void mel_lower(sg_builder *b, const sg_call *call) {
    const int64_t *sizes = call->y_types[0].shape.dim;
    sg_value edges = mel_edges(b, call, sizes[1] + 2),
             bin = sg_insert_axis(b, sg_iota(b, SG_FLOAT64, sizes[0]), 1);
    sg_value peak = sg_slice_axis(b, edges, 0, 1, sizes[1]);
    sg_value foot = sg_select(b, sg_less(b, bin, peak), sg_slice_axis(b, edges, 0, 0, sizes[1]),
                              sg_slice_axis(b, edges, 0, 2, sizes[1]));
    sg_value is_inside = sg_less(b, sg_unary(b, SG_FN_ABS, sg_sub(b, bin, peak)),
                                 sg_unary(b, SG_FN_ABS, sg_sub(b, foot, peak)));
    sg_yield(b, call,
             sg_select(b, is_inside, sg_div(b, sg_sub(b, bin, foot), sg_sub(b, peak, foot)),
                       sg_cast(b, sg_equal(b, bin, peak), SG_FLOAT64)));
}

#define DFT \
    .slots = SG_SLOTS({"input"}, OPTIONAL_DECIDING("dft_length"), OPTIONAL_DECIDING("axis")), \
    .infer = dft_infer, .lower = dft_lower
#define WINDOW_OF(rows, ...) \
    SG_ATTRS(signal_attrs, rows), .preset = &(const signal_attrs){__VA_ARGS__}, \
                                  .slots = SG_SLOTS(DECIDING("size")), .infer = window_infer, \
                                  .lower = window_lower

const sg_op sg_onnx_signal_ops[] = {
    {"DFT", SG_ATTRS(signal_attrs, dft_schema), DFT, .first_version = 20},
    {"DFT", SG_ATTRS(signal_attrs, old_dft_schema), DFT, .last_version = 19},
    {"STFT", SG_ATTRS(signal_attrs, ((const sg_attr[]){SG_FLAG(signal_attrs, onesided, "1"), {0}})),
     .slots =
         SG_SLOTS({"signal"}, DECIDING("frame_step"), OPTIONAL("window"), OPTIONAL_DECIDING("frame_length")),
     .infer = stft_infer, .lower = stft_lower},
    {"HannWindow", WINDOW_OF(window_schema, 0.5, 0.5)},
    {"BlackmanWindow", WINDOW_OF(window_schema, 0.42, 0.5, 0.08)},
    {"HammingWindow", WINDOW_OF(hamming_schema, 0), .first_version = 29},
    {"HammingWindow", WINDOW_OF(window_schema, 25.0 / 46, 21.0 / 46), .last_version = 28},
    {"MelWeightMatrix", SG_ATTRS(signal_attrs, ((const sg_attr[]){DTYPE_ROW, {0}})),
     .slots = SG_SLOTS(DECIDING("num_mel_bins"), DECIDING("dft_length"), {"sample_rate"},
                       {"lower_edge_hertz"}, {"upper_edge_hertz"}),
     .infer = mel_infer, .lower = mel_lower},
    {0},
};
