/* Quantised layers, spelled as the dialects spell them. Scales are powers of two, so that folding them rounds
 * nothing, and bytes must equal those that the interpreter gives without any pass. */
#include <stdlib.h>

#include "codegen/cpu/onednn/onednn.h"
#include "codegen/weights.h"
#include "layers.h"
#include "ops/layers/quantize.h"

static void start(void) {
    tests_quantization = true;
    begin();
}

static int64_t lowest_of(sg_dtype dtype) {
    return dtype == SG_INT8 ? INT8_MIN : 0;
}

static sg_dtype any_byte(void) {
    return random_between(0, 1) ? SG_INT8 : SG_UINT8;
}

/* With `low` and `high` as offsets from the dtype's lowest value. */
static sg_value codes_in(sg_dtype dtype, sg_shape shape, int64_t low, int64_t high) {
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_allocate(&(sg_type){dtype, shape}, &tensor));
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++)
        sg_tensor_set(tensor, i, (double)(lowest_of(dtype) + random_between(low, high)));
    sg_value value = sg_constant(b, dtype, shape, tensor->data);
    sg_tensor_free(tensor);
    return value;
}

static sg_value codes(sg_dtype dtype, sg_shape shape) {
    return codes_in(dtype, shape, 0, UINT8_MAX);
}

static sg_value byte_input(sg_dtype dtype, sg_shape shape) {
    return input_in(dtype, shape, (double)lowest_of(dtype) - 0.99, (double)lowest_of(dtype) + 255.99);
}

/* `unit` times 1, 2 or 4. */
static sg_value scales(sg_shape shape, double unit) {
    sg_value exponents = sg_cast(b, codes_in(SG_UINT8, shape, 0, 2), SG_FLOAT32);
    return sg_with_scalar(b, SG_FN_MUL, sg_binary(b, SG_FN_POW, sg_scalar(b, SG_FLOAT32, 2), exponents),
                          unit);
}

typedef struct tensor {
    sg_value codes, scale, zero;
} tensor;

static tensor with_parameters(sg_value values, sg_dtype dtype, double scale) {
    return (tensor){values, sg_scalar(b, SG_FLOAT32, scale), codes_in(dtype, SG_SCALAR_SHAPE, 100, 150)};
}

static sg_value real(tensor x) {
    return sg_dequantize(b, x.codes, x.scale, x.zero);
}

static tensor quantized_like(sg_value x, tensor like) {
    sg_dtype dtype = sg_dtype_of(b, like.zero);
    like.codes = sg_quantize(b, x, like.scale, like.zero, dtype, (double)lowest_of(dtype),
                             (double)lowest_of(dtype) + UINT8_MAX);
    return like;
}

static tensor quantized(sg_value x, sg_dtype dtype, double scale) {
    tensor like = with_parameters(SG_NO_VALUE, dtype, scale);
    /* As after a ReLU, which has loops of its own. */
    if (random_between(0, 2) == 0) like.zero = codes_in(dtype, SG_SCALAR_SHAPE, 0, 0);
    return quantized_like(x, like);
}

static tensor quantized_input(sg_dtype dtype, sg_shape shape) {
    return with_parameters(byte_input(dtype, shape), dtype, 1.0 / 32);
}

/* By channel along `axis`. */
static sg_value real_weights(sg_shape shape, int axis, bool is_symmetric) {
    sg_dtype dtype = is_symmetric ? SG_INT8 : any_byte();
    sg_value w = codes(dtype, shape),
             zero = is_symmetric ? SG_NO_VALUE : codes(dtype, SG_SHAPE(shape.dim[axis]));
    return sg_dequantize(b, w,
                         sg_spread_parameter(b, scales(SG_SHAPE(shape.dim[axis]), 1.0 / 2048), w, axis, 0),
                         sg_spread_parameter(b, zero, w, axis, 0));
}

static sg_value with_bias(sg_value y) {
    sg_value bias = sg_dequantize(b, codes(SG_INT8, SG_SHAPE(sg_dim_of(b, y, 1))),
                                  sg_scalar(b, SG_FLOAT32, 1.0 / 64), SG_NO_VALUE);
    return sg_add(b, y, sg_along_axis(b, bias, y, 1));
}

static sg_value layer(tensor x, int64_t filters, int64_t size, int64_t stride, int64_t groups) {
    sg_value w = real_weights(SG_SHAPE(filters, sg_dim_of(b, x.codes, 1) / groups, size, size), 0, true);
    return with_bias(sg_conv(b, real(x), w, &(sg_conv_attrs){square_window(size, stride), groups}));
}

/* One of the ways in which a layer ends. */
static sg_value any_ending(sg_value y) {
    if (random_between(0, 2) == 0) y = real(quantized(y, any_byte(), 1.0 / 8));
    switch (random_between(0, 5)) {
    case 0: y = sg_add(b, y, real(quantized_input(any_byte(), sg_shape_of(b, y)))); break;
    case 1:
        y = sg_add(b, real(quantized(strided_input(SG_FLOAT32, sg_shape_of(b, y)), SG_UINT8, 1.0 / 64)), y);
        break;
    case 2: y = sg_mul(b, y, sg_along_axis(b, scales(SG_SHAPE(sg_dim_of(b, y, 1)), -0.5), y, 1)); break;
    default: break;
    }
    switch (random_between(0, 5)) {
    case 0: y = relu(y); break;
    case 1: y = sg_clamp(b, y, -1.3125, 6); break;
    case 2: y = leaky(y, sg_scalar(b, SG_FLOAT32, 0.25)); break;
    default: break;
    }
    return random_between(0, 3) ? quantized(y, any_byte(), 1.0 / 16).codes : y;
}

static sg_window any_window(int rank, sg_shape *x) {
    sg_window window = {rank};
    for (int i = 0; i < rank; i++) {
        window.size[i] = random_between(1, rank == 3 ? 3 : 5);
        window.stride[i] = random_between(1, 2);
        window.dilation[i] = random_between(0, 3) ? 1 : 2;
        window.pad_begin[i] = random_between(0, 2);
        window.pad_end[i] = random_between(0, 2);
        x->dim[x->rank++] = (window.size[i] - 1) * window.dilation[i] + random_between(1, rank == 3 ? 3 : 9);
    }
    return window;
}

START_TEST(convolutions_of_any_form_are_exact) {
    static const int64_t channels[][3] = {{1, 3, 20}, {1, 1, 7},  {1, 8, 64}, {1, 13, 70},
                                          {3, 4, 17}, {19, 1, 1}, {80, 1, 1}, {2, 6, 3}};
    const int64_t groups = channels[_i][0], inputs = channels[_i][1], outputs = channels[_i][2];
    bool is_depthwise = groups > 1 && inputs == 1;
    int depthwise = 0;
    for (int round = 0; round < 8; round++) {
        start();
        sg_shape shape = SG_SHAPE(random_between(1, 2), groups * inputs),
                 filters = SG_SHAPE(groups * outputs, inputs);
        sg_window window = any_window((int)random_between(1, is_depthwise ? 2 : 3), &shape);
        for (int i = 0; i < window.rank; i++) filters.dim[filters.rank++] = window.size[i];
        sg_dtype dtype = any_byte();
        tensor x = with_parameters(round % 4 ? byte_input(dtype, shape) : strided_input(dtype, shape), dtype,
                                   1.0 / 32);
        sg_value y =
            sg_conv(b, real(x), real_weights(filters, 0, round % 2), &(sg_conv_attrs){window, groups});
        const char *steps = check(any_ending(with_bias(y)));
        ASSERT_RAN(steps, "int8 ");
        depthwise += strstr(steps, "int8 depthwise") != NULL;
    }
    /* With narrow vectors, the general kernel is estimated to be faster for some windows. */
    ck_assert_int_ge(depthwise, is_depthwise ? 4 : 0);
}
END_TEST

START_TEST(matrix_products_of_any_size_are_exact) {
    static const int64_t sizes[][3] = {{1, 64, 100}, {7, 33, 1}, {61, 128, 65}, {130, 5, 48}, {9, 700, 400}};
    for (int round = 0; round < 8; round++) {
        start();
        tensor x = quantized_input(any_byte(), SG_SHAPE(sizes[_i][0], sizes[_i][1]));
        sg_value w =
            round % 4 < 2
                ? real_weights(SG_SHAPE(sizes[_i][1], sizes[_i][2]), 1, round % 2)
                : sg_swap_axes(b, real_weights(SG_SHAPE(sizes[_i][2], sizes[_i][1]), 0, round % 2), 0, 1);
        ASSERT_RAN(check(any_ending(with_bias(sg_matmul(b, real(x), w)))), "int8 dense");
    }
}
END_TEST

/* Two such products overflow the 16 bits in which vpmaddubsw adds them, and the longest sums are no float32.
 */
START_TEST(extreme_bytes_do_not_saturate) {
    static const struct {
        int64_t inputs, size, groups, side;
        const char *kernel;
    } layers[] = {{2047, 1, 1, 3, "int8 conv"},
                  {32, 3, 32, 9, "int8 depthwise"},
                  {64, 3, 1, 24, "F(4x4)"},
                  {128, 3, 1, 16, "int8 "}};
    start();
    int64_t inputs = layers[_i / 4].inputs, size = layers[_i / 4].size, groups = layers[_i / 4].groups,
            side = layers[_i / 4].side;
    sg_value x = input_in(SG_UINT8, SG_SHAPE(1, inputs, side, side), 255, 255);
    for (int64_t i = 0; _i & 2 && i < sg_tensor_count(latest_input()); i++)
        sg_tensor_set(latest_input(), i, (double)((i % side + i / side) % 2 * UINT8_MAX));
    int64_t extreme = _i & 1 ? UINT8_MAX : 0;
    sg_value w = codes_in(SG_INT8, SG_SHAPE(32, inputs / groups, size, size), extreme, extreme);
    sg_value y =
        sg_integer_conv(b, sg_less_zero_point(b, x, SG_NO_VALUE), sg_less_zero_point(b, w, SG_NO_VALUE),
                        &(sg_conv_attrs){square_window(size, 1), groups});
    ASSERT_RAN(check(y), layers[_i / 4].kernel);
}
END_TEST

START_TEST(winograd_is_exact_at_every_edge) {
    static const int64_t sizes[][5] = {{1, 64, 64, 23, 26}, {2, 49, 70, 16, 19}, {1, 100, 33, 28, 27}};
    start();
    tensor x = quantized_input(_i == 1 ? SG_INT8 : SG_UINT8,
                               SG_SHAPE(sizes[_i][0], sizes[_i][1], sizes[_i][3], sizes[_i][4]));
    ASSERT_RAN(check(any_ending(layer(x, sizes[_i][2], 3, 1, 1))), "int8 winograd");
}
END_TEST

/* Within 12 of `centre`, but for one in `period`, which is any byte. */
static sg_value sparse_input(sg_dtype dtype, sg_shape shape, int64_t centre, int64_t period) {
    sg_value x = byte_input(dtype, shape);
    for (int64_t i = 0; i < sg_tensor_count(latest_input()); i++)
        if (random_between(1, period) > 1)
            sg_tensor_set(
                latest_input(), i,
                (double)(lowest_of(dtype) + sg_min(sg_max(centre + random_between(-12, 12), 0), UINT8_MAX)));
    return x;
}

static void check_clipped(sg_value y) {
#ifdef __x86_64__
    sg_ir *ir = finish(&y, 1);
    setenv("SYMGRAPH_CPU_ISA", "avx2", 1);
    bench on = open_bench();
    for (int threads = 1; threads <= TEAM; threads += 2) {
        loaded program = load(&on, ir, threads);
        if (__builtin_cpu_supports("avx2")) ASSERT_RAN(steps_of(&program), "clipped");
        check_loaded(&program, ir);
        unload(&program);
    }
    close_bench(&on);
    sg_ir_free(ir);
#else
    check(y);
#endif
}

/* The periods give bands with few excesses, with about as many as their list holds, and with more. */
START_TEST(clipped_products_are_exact) {
    static const int64_t centres[] = {0, 9, 128, 250}, periods[] = {60, 9, 1};
    for (int round = 0; round < 6; round++) {
        start();
        sg_dtype dtype = any_byte();
        int64_t centre = centres[_i % 4], inputs = random_between(64, 100),
                outputs = random_between(128, 165);
        sg_shape shape = SG_SHAPE(round < 2 ? random_between(1, 200) : 1 + (round < 4), inputs),
                 filters = SG_SHAPE(outputs, inputs);
        sg_window window = any_window(round < 2 ? 0 : round < 4 ? 1 : 2, &shape);
        for (int i = 0; i < window.rank; i++) filters.dim[filters.rank++] = window.size[i];
        sg_value x = sg_dequantize(b, sparse_input(dtype, shape, centre, periods[_i / 4]),
                                   sg_scalar(b, SG_FLOAT32, 1.0 / 32),
                                   codes_in(dtype, round ? SG_SCALAR_SHAPE : SG_SHAPE(shape.dim[0], 1),
                                            centre, centre + (round ? 0 : 5))),
                 w = real_weights(filters, 0, round % 2);
        check_clipped(round < 2 ? sg_matmul(b, x, sg_swap_axes(b, w, 0, 1))
                                : sg_conv(b, x, w, &(sg_conv_attrs){window, 1}));
    }
}
END_TEST

/* Eight weights of -128 or 127 allow codes up to 31 or 32. */
START_TEST(clipped_sums_reach_the_ends_of_16_bits) {
    start();
    int64_t code = 31 + _i / 2, extreme = _i % 2 * UINT8_MAX;
    sg_value x = input_in(SG_UINT8, SG_SHAPE(5, 64), (double)code - 0.9, (double)code - 0.1);
    for (int64_t i = 0; i < 16; i++) sg_tensor_set(latest_input(), i, (double)code);
    sg_value w = codes_in(SG_INT8, SG_SHAPE(64, 128), extreme, extreme);
    check_clipped(
        sg_integer_matmul(b, sg_less_zero_point(b, x, SG_NO_VALUE), sg_less_zero_point(b, w, SG_NO_VALUE)));
}
END_TEST

/* Not in a build without oneDNN, nor where the processor lacks VNNI or the environment hides it. */
static bool onednn_has_vnni(void) {
    sg_error *missing = sg_onednn_require();
    sg_error_free(missing);
#ifdef __x86_64__
    return !missing && __builtin_cpu_supports("avx512vnni") && !getenv("ONEDNN_MAX_CPU_ISA") &&
           !getenv("SYMGRAPH_CPU_ISA");
#else
    return false;
#endif
}

START_TEST(onednn_is_exact_across_bands_and_blocks) {
    static const int64_t sizes[][7] = {{1, 24, 61, 70, 3, 1, 1}, {5, 150, 5, 300, 3, 2, 1},
                                       {2, 40, 50, 36, 1, 1, 1}, {1, 32, 60, 48, 1, 2, 1},
                                       {1, 32, 30, 64, 3, 1, 2}, {700, 90, 0, 100},
                                       {3, 600, 0, 500}};
    const int64_t *n = sizes[_i / 2];
    bool has_vnni = onednn_has_vnni();
    start();
    if (has_vnni) kernels_under_test = SG_KERNELS_ONEDNN;
    sg_dtype dtype = _i % 2 ? SG_INT8 : SG_UINT8;
    sg_value y =
        n[2] ? layer(quantized_input(dtype, SG_SHAPE(n[0], n[1], n[2], n[2] - 1)), n[3], n[4], n[5], n[6])
             : sg_matmul(b, real(quantized_input(dtype, SG_SHAPE(n[0], n[1]))),
                         real_weights(SG_SHAPE(n[1], n[3]), 1, _i % 4 == 0));
    ASSERT_RAN(check(any_ending(y)), has_vnni ? " in int8" : "int8 ");
}
END_TEST

START_TEST(a_huge_scale_still_clamps) {
    start();
    tensor x = quantized_input(SG_UINT8, SG_SHAPE(9, 70));
    sg_value y =
        sg_with_scalar(b, SG_FN_MUL, sg_matmul(b, real(x), real_weights(SG_SHAPE(70, 70), 1, true)), 0x1p40);
    x.zero = codes_in(SG_UINT8, SG_SCALAR_SHAPE, 0, 0);
    ASSERT_RAN(check(quantized_like(_i ? sg_add(b, y, real(x)) : y, x).codes), "int8 dense");
}
END_TEST

START_TEST(sums_that_may_not_fit_stay_in_floats) {
    start();
    tensor x = {input_in(SG_UINT8, SG_SHAPE(1, 70000), 255, 255), sg_scalar(b, SG_FLOAT32, 1), SG_NO_VALUE};
    sg_value w = sg_dequantize(b, codes_in(SG_INT8, SG_SHAPE(70000, 2), 0, 0), x.scale, SG_NO_VALUE);
    ck_assert(!strstr(check(sg_matmul(b, real(x), w)), "int8 dense"));
}
END_TEST

START_TEST(scales_and_zero_points_may_come_with_the_input) {
    start();
    sg_shape each = SG_SHAPE(_i & 1 ? 37 : 1, 1);
    sg_value x = byte_input(SG_UINT8, SG_SHAPE(37, 50)), zero = byte_input(SG_UINT8, each),
             scale = input(SG_FLOAT32, each);
    for (int64_t i = 0; i < each.dim[0]; i++)
        sg_tensor_set(latest_input(), i, i == 3 ? NAN : ldexp(1, (int)random_between(-6, -4)));
    sg_value y;
    if (_i & 2) {
        sg_value w = sg_less_zero_point(b, codes(SG_UINT8, SG_SHAPE(50, 70)), codes(SG_UINT8, SG_SHAPE(70)));
        y = sg_cast(b, sg_integer_matmul(b, sg_less_zero_point(b, x, zero), w), SG_FLOAT32);
        y = sg_mul(b, y, sg_mul(b, scale, scales(SG_SHAPE(70), 1.0 / 2048)));
    } else {
        y = sg_matmul(b, sg_dequantize(b, x, scale, zero), real_weights(SG_SHAPE(50, 70), 1, true));
    }
    y = with_bias(y);
    ASSERT_RAN(check(_i & 4 ? quantized(y, SG_INT8, 0.125).codes : y), "int8 dense");
}
END_TEST

static sg_value channels_last_input(sg_shape shape) {
    return sg_permute(b, byte_input(SG_UINT8, shape), (int[]){0, 3, 1, 2});
}

START_TEST(activations_stay_bytes_through_a_network) {
    start();
    tensor x = quantized_input(SG_UINT8, SG_SHAPE(1, 3, 30, 30));
    x = quantized(relu(layer(x, 16, 7, 2, 1)), SG_UINT8, 1.0 / 16);
    x = quantized_like(sg_pool(b, real(x), &(sg_pool_attrs){square_window(3, 2), SG_POOL_MAX}), x);
    tensor shortcut = quantized(layer(x, 24, 1, 2, 1), SG_UINT8, 1.0 / 8);
    x = quantized(sg_clamp(b, layer(x, 16, 3, 2, 16), 0, 6), SG_UINT8, 1.0 / 32);
    x = quantized(layer(x, 24, 1, 1, 1), SG_UINT8, 1.0 / 8);
    x = quantized(relu(sg_add(b, real(x), real(shortcut))), SG_UINT8, 1.0 / 16);
    x = quantized(sg_add(b, layer(x, 24, 1, 1, 1), real(x)), SG_UINT8, 1.0 / 8);
    const char *steps = check(sg_permute(b, x.codes, (int[]){0, 2, 3, 1}));
    ASSERT_RAN(steps, "int8 conv; int8 max pool; int8 ");
    ck_assert_msg(!strstr(steps, "map") && !strstr(steps, "copy"), "%s", steps);
}
END_TEST

START_TEST(depthwise_layers_are_chained_with_their_neighbours) {
    static const struct {
        int64_t images, inputs, first_size, channels, size, stride, side;
        const char *kernel;
    } chains[] = {{1, 8, 1, 40, 3, 1, 37, "conv > depthwise > pointwise"},
                  {2, 12, 1, 70, 5, 2, 21, "conv > depthwise > pointwise"},
                  {3, 3, 3, 16, 3, 2, 40, "conv > depthwise > pointwise"},
                  {2, 24, 0, 24, 3, 1, 19, "int8 depthwise > pointwise"},
                  {1, 16, 1, 32, 1, 3, 70, "conv > depthwise > pointwise"},
                  {1, 16, 1, 33, 3, 1, 30, "conv > depthwise"}};
    start();
    const int64_t channels = chains[_i].channels, side = chains[_i].side;
    tensor x = quantized_input(any_byte(), SG_SHAPE(chains[_i].images, chains[_i].inputs, side, side - 2));
    if (chains[_i].first_size)
        x = quantized(leaky(layer(x, channels, chains[_i].first_size, 1, 1),
                            sg_along_axis(b, scales(SG_SHAPE(channels), 0.125), x.codes, 1)),
                      any_byte(), 1.0 / 32);
    sg_value y = layer(x, channels, chains[_i].size, chains[_i].stride, channels);
    if (_i < 5) y = layer(quantized(relu(y), any_byte(), 1.0 / 32), 20, 1, 1, 1);
    ASSERT_RAN(check(any_ending(y)), chains[_i].kernel);
}
END_TEST

START_TEST(quantising_divides_and_rounds_ties_to_even) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 0.15, 0.45, -0.75, 1e30, -0.0};
    start();
    sg_dtype dtype = _i & 1 ? SG_INT8 : SG_UINT8;
    sg_shape each = SG_SHAPE(_i & 2 ? 9 : 1, 1);
    sg_value x = input_in(SG_FLOAT32, SG_SHAPE(9, 83), -50, 50);
    for (size_t i = 0; i < SG_COUNT_OF(specials); i++)
        sg_tensor_set(latest_input(), 11 * (int64_t)i, specials[i]);
    tensor like = _i & 4
                      ? (tensor){.scale = input_in(SG_FLOAT32, each, 0.1, 1), .zero = byte_input(dtype, each)}
                      : with_parameters(x, dtype, 0.3);
    sg_value y =
        _i < 8 ? quantized_like(x, like).codes
               : sg_cast(b, sg_clamp(b, sg_unary(b, SG_FN_RINT, sg_mul(b, x, like.scale)), -7, 9), SG_INT8);
    ASSERT_RAN(check(y), "quantize");
}
END_TEST

START_TEST(padding_stands_for_the_zero_point) {
    start();
    tensor x = with_parameters(channels_last_input(SG_SHAPE(1, 6, 7, 8)), SG_UINT8, 1.0 / 32);
    sg_value padded = sg_pad(b, real(x), (int64_t[]){0, 0, 1, 0}, (int64_t[]){0, 0, 2, 1}, 0);
    sg_value y = sg_conv(b, padded, real_weights(SG_SHAPE(5, 8, 3, 3), 0, true),
                         &(sg_conv_attrs){square_window(3, 2), 1});
    ck_assert_str_eq(check(sg_permute(b, y, (int[]){0, 2, 3, 1})), "int8 conv");
}
END_TEST

START_TEST(bytes_are_pooled_in_any_window) {
    for (int round = 0; round < 12; round++) {
        start();
        sg_shape shape = SG_SHAPE(2, random_between(1, 90));
        sg_window window = any_window((int)random_between(1, 3), &shape);
        for (int i = 0; i < window.rank; i++) window.dilation[i] = 1;
        ASSERT_RAN(check(sg_pool(b, byte_input(any_byte(), shape), &(sg_pool_attrs){window, SG_POOL_MAX})),
                   "int8 max pool");
    }
}
END_TEST

START_TEST(narrow_weights_are_multiplied_as_they_are) {
    static const int64_t rows[] = {1, 2, 3, 4, 11, 140};
    static const char *const kernels[] = {"int8 weights", "int8 weights",     "int4 weights",
                                          "int4 weights", " float16 weights", "bfloat16 weights"};
    for (size_t r = 0; r < SG_COUNT_OF(rows); r++) {
        start();
        sg_shape shape = SG_SHAPE(70, 224), blocks = SG_SHAPE(70, 7);
        sg_value w = _i < 2    ? codes(_i ? SG_UINT8 : SG_INT8, shape)
                     : _i == 2 ? sg_with_scalar(b, SG_FN_AND, codes(SG_UINT8, shape), 15)
                     : _i == 3 ? sg_clamp(b, codes_in(SG_INT8, shape, 118, 138), -8, 7)
                               : weight(_i == 4 ? SG_FLOAT16 : SG_BFLOAT16, shape, 0.1);
        if (_i == 0)
            w = sg_dequantize(b, w, sg_spread_parameter(b, weight(SG_FLOAT32, SG_SHAPE(70), 1e-3), w, 0, 0),
                              SG_NO_VALUE);
        else if (_i < 4)
            w = sg_dequantize(
                b, w, sg_spread_parameter(b, weight(SG_FLOAT32, blocks, 1e-2), w, 1, 32),
                sg_spread_parameter(b, codes_in(SG_UINT8, blocks, 0, _i == 1 ? 255 : 7), w, 1, 32));
        sg_value y = sg_matmul(b, input(SG_FLOAT32, SG_SHAPE(rows[r], 224)),
                               sg_swap_axes(b, sg_cast(b, w, SG_FLOAT32), 0, 1));
        ASSERT_RAN(check(r % 2 ? relu(sg_add(b, y, per_channel(y))) : y), kernels[_i]);
    }
}
END_TEST

START_TEST(a_table_is_looked_up_before_it_is_dequantised) {
    start();
    sg_value table = codes(SG_INT8, SG_SHAPE(300, 64));
    sg_value scale =
        _i == 0 ? sg_scalar(b, SG_FLOAT32, 0.3)
                : sg_spread_parameter(b, weight(SG_FLOAT32, _i == 1 ? SG_SHAPE(300) : SG_SHAPE(300, 2), 1),
                                      table, _i - 1, _i == 1 ? 0 : 32);
    sg_value y = sg_take(b, sg_dequantize(b, table, scale, SG_NO_VALUE),
                         input_in(SG_INT64, SG_SHAPE(2, 5), 0, 300), 0);
    sg_ir *ir = finish(&y, 1);
    bench on = open_bench();
    loaded program = load(&on, ir, 1);
    check_loaded(&program, ir);
    ck_assert_uint_lt(sg_weights_bytes(on.weights), (size_t)2 * 300 * 64);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, convolutions_of_any_form_are_exact, 0, 8);
    tcase_add_loop_test(tests, matrix_products_of_any_size_are_exact, 0, 5);
    tcase_add_loop_test(tests, extreme_bytes_do_not_saturate, 0, 16);
    tcase_add_loop_test(tests, winograd_is_exact_at_every_edge, 0, 3);
    tcase_add_loop_test(tests, onednn_is_exact_across_bands_and_blocks, 0, 14);
    tcase_add_loop_test(tests, clipped_products_are_exact, 0, 12);
    tcase_add_loop_test(tests, clipped_sums_reach_the_ends_of_16_bits, 0, 6);
    tcase_add_loop_test(tests, a_huge_scale_still_clamps, 0, 2);
    tcase_add_test(tests, sums_that_may_not_fit_stay_in_floats);
    tcase_add_loop_test(tests, scales_and_zero_points_may_come_with_the_input, 0, 8);
    tcase_add_test(tests, activations_stay_bytes_through_a_network);
    tcase_add_loop_test(tests, depthwise_layers_are_chained_with_their_neighbours, 0, 6);
    tcase_add_loop_test(tests, quantising_divides_and_rounds_ties_to_even, 0, 9);
    tcase_add_test(tests, padding_stands_for_the_zero_point);
    tcase_add_test(tests, bytes_are_pooled_in_any_window);
    tcase_add_loop_test(tests, narrow_weights_are_multiplied_as_they_are, 0, 6);
    tcase_add_loop_test(tests, a_table_is_looked_up_before_it_is_dequantised, 0, 3);
}
