/* Products flush denormals, and nothing else does, whatever mode the caller is in. */
#include <fenv.h>
#include <float.h>

#include "codegen/cpu/threads/float_mode.h"
#include "layers.h"

static const float tiny = 1e-38F;

static sg_value filled_input(sg_shape shape, double value) {
    return input_in(SG_FLOAT32, shape, value, value);
}

static sg_value logarithm(sg_value x) {
    return sg_unary(b, SG_FN_LOG, x);
}

START_TEST(maps_softmax_reductions_and_pooling_keep_denormals) {
    begin();
    sg_value x = input_in(SG_FLOAT32, SG_SHAPE(1, 32, 64, 64), 1e-39, 1e-38);
    sg_value zero = filled_input(SG_SHAPE(300, 300), 0), shifted = sg_with_scalar(b, SG_FN_ADD, zero, tiny);
    sg_value scores = input_of(SG_FLOAT32, SG_SHAPE(1, 2), (double[]){0, -90});
    sg_value results[] = {
        logarithm(shifted),
        sg_div(b, zero, shifted),
        logarithm(sg_softmax(b, scores, 1, false)),
        logarithm(sg_reduce(b, SG_REDUCE_SUM, x, SG_AXIS(1))),
        logarithm(sg_reduce(b, SG_REDUCE_MAX, x, SG_AXIS(3))),
        logarithm(sg_scan(b, x, 3)),
        logarithm(sg_pool(b, x, &(sg_pool_attrs){square_window(3, 2), SG_POOL_MAX})),
        logarithm(sg_pool(b, x, &(sg_pool_attrs){square_window(3, 2), SG_POOL_MEAN})),
        sg_arg_reduce(b, SG_REDUCE_MAX, x, 3),
        sg_sort(b, x, 3, true, 3).positions,
    };
    check_all(results, SG_COUNT_OF(results));
}
END_TEST

static const char *const kernels[] = {"dense dots", "dense panels", "dense packed", "gemm",     "onednn",
                                      "winograd",   "pointwise",    "depthwise",    "sub-pixel"};

/* Its inputs all have one value. Its weights are positive. */
static sg_value product(int kernel, double x, double weights) {
    static const sg_shape shapes[][2] = {
        {{2, {2, 64}}, {2, {64, 40}}},
        {{2, {7, 60}}, {2, {60, 40}}},
        {{2, {300, 8}}, {2, {8, 40}}},
        {{2, {200, 64}}, {2, {64, 40}}},
        {{3, {2, 20, 256}}, {3, {2, 256, 256}}},
        {{4, {1, 32, 16, 16}}, {4, {32, 32, 3, 3}}},
        {{4, {1, 32, 16, 16}}, {4, {32, 32, 1, 1}}},
        {{4, {1, 32, 16, 16}}, {4, {32, 1, 3, 3}}},
        {{4, {1, 32, 16, 16}}, {4, {32, 32, 3, 3}}},
    };
    if (kernel == 4) kernels_under_test = SG_KERNELS_ONEDNN;
    sg_shape shape = shapes[kernel][1];
    sg_value from = filled_input(shapes[kernel][0], x);
    sg_value w = kernel == 3 ? filled_input(shape, weights) : sg_full(b, SG_FLOAT32, shape, weights);
    if (shape.rank < 4) return sg_matmul(b, from, w);
    return (kernel == 8 ? sg_deconv : sg_conv)(
        b, from, w, &(sg_conv_attrs){square_window(shape.dim[2], 1), 32 / shape.dim[1]});
}

enum { EPILOGUES = 5 };

/* Each makes a denormal of a sum that is zero. */
static sg_value epilogue(int which, sg_value y) {
    sg_value channels = sg_along_axis(b, sg_iota(b, SG_FLOAT32, sg_dim_of(b, y, 1)), y, 1);
    switch (which) {
    case 0: return sg_with_scalar(b, SG_FN_ADD, y, tiny);
    case 1:
        return relu(
            sg_add(b, y, sg_with_scalar(b, SG_FN_MUL, sg_with_scalar(b, SG_FN_ADD, channels, 1), 1e-40)));
    case 2: return relu(sg_add(b, y, filled_input(sg_shape_of(b, y), tiny)));
    case 3: return sg_clamp(b, y, tiny, 1);
    default:
        return sg_unary(
            b, SG_FN_SIGMOID,
            sg_add(b, y, sg_with_scalar(b, SG_FN_SUB, sg_with_scalar(b, SG_FN_MUL, channels, 1e-3), 88)));
    }
}

START_TEST(the_epilogue_of_a_product_keeps_denormals) {
    if (_i == 4 && !HAVE_ONEDNN) return;
    for (int which = 0; which < EPILOGUES; which++) {
        begin();
        ASSERT_RAN(check(logarithm(epilogue(which, product(_i, 0, 1)))), kernels[_i]);
    }
}
END_TEST

START_TEST(a_product_takes_denormal_weights_for_zero) {
    static float y[300 * 40];
    begin();
    sg_value result = product(_i, 1e20, 1e-39);
    int64_t count = sg_count_of(b, result);
    static float x[300 * 64], w[64 * 40];
    for (size_t i = 0; i < SG_COUNT_OF(x); i++) x[i] = 1e20F;
    for (size_t i = 0; i < SG_COUNT_OF(w); i++) w[i] = 1e-39F;
    ASSERT_OK(run_once(&result, 1, TEAM, (const void *[]){x, w}, (void *[]){y}));
    int unflushed = 0;
    for (int64_t i = 0; i < count; i++) unflushed += y[i] != 0;
    ck_assert_int_eq(unflushed, 0);
}
END_TEST

START_TEST(the_callers_mode_has_no_effect_and_returns) {
    enum { COUNT = 1 << 18 };
    static float x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = i % 2 ? tiny : 1;
    begin();
    sg_value result = sg_with_scalar(b, SG_FN_ADD, input(SG_FLOAT32, SG_SHAPE(COUNT)), tiny);
    sg_ir *ir = finish(&result, 1);
    bench on = open_bench();
    loaded program = load(&on, ir, TEAM);
    sg_set_float_mode(SG_MODE_FLUSHING);
    fesetround(FE_UPWARD);
    sg_float_mode mode = sg_get_float_mode();
    ASSERT_OK(sg_cpu_backend.run(program.instance, (const void *[]){x}, (void *[]){y}, NULL));
    ck_assert_uint_eq(sg_set_float_mode(SG_MODE_IEEE), mode);
    fesetround(FE_TONEAREST);
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += y[i] != (i % 2 ? 2 * tiny : 1);
    ck_assert_int_eq(wrong, 0);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, maps_softmax_reductions_and_pooling_keep_denormals);
    tcase_add_loop_test(tests, the_epilogue_of_a_product_keeps_denormals, 0, SG_COUNT_OF(kernels));
    tcase_add_loop_test(tests, a_product_takes_denormal_weights_for_zero, 0, SG_COUNT_OF(kernels));
    tcase_add_test(tests, the_callers_mode_has_no_effect_and_returns);
}
