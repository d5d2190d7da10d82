#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "harness.h"

static const double edges[] = {0,  -0.0, 1,   -1,  0.5,  -0.5,  1.5,      2.5,       -2.5, 3,
                               -7, 20.5, -30, 127, -128, 65504, INFINITY, -INFINITY, NAN};
enum { EDGES = SG_COUNT_OF(edges) };

/* Random values, then every pair of edge values. */
static sg_value operand(sg_dtype dtype, int position) {
    sg_value x = input(dtype, SG_SHAPE(EDGES * EDGES + 70));
    for (int i = 0; i < EDGES * EDGES; i++)
        sg_tensor_set(latest_input(), 70 + i, edges[position ? i / EDGES : i % EDGES]);
    return x;
}

START_TEST(every_function_matches_in_every_dtype) {
    sg_dtype dtype = all_dtypes[_i];
    begin();
    sg_value x = operand(dtype, 0), y = operand(dtype, 1), results[SG_FN_COUNT];
    sg_value condition = input(SG_BOOL, sg_shape_of(b, x));
    int count = 0;
    for (sg_fn fn = SG_FN_ADD; fn < SG_FN_COUNT; fn++) {
        const sg_fn_info *info = sg_fn_describe(fn);
        if (!(sg_dtype_is_float(dtype) ? info->float_form : info->integer_form)) continue;
        if (fn == SG_FN_SCRAMBLE && dtype != SG_INT64) continue;
        results[count++] = info->operand_count == 1   ? sg_unary(b, fn, x)
                           : info->operand_count == 2 ? sg_binary(b, fn, x, y)
                                                      : sg_select(b, condition, x, y);
    }
    check_all(results, count);
}
END_TEST

START_TEST(every_cast_matches) {
    begin();
    sg_value x = operand(all_dtypes[_i], 0), results[SG_COUNT_OF(all_dtypes)];
    const double large[] = {0x1p31, -0x1p40, 0x1p63, -0x1p63, 0x1.8p63, 1e30, 65520, 3e-6};
    for (size_t i = 0; i < SG_COUNT_OF(large); i++) sg_tensor_set(latest_input(), (int64_t)i, large[i]);
    for (size_t i = 0; i < SG_COUNT_OF(results); i++) results[i] = sg_cast(b, x, all_dtypes[i]);
    check_all(results, SG_COUNT_OF(results));
}
END_TEST

START_TEST(narrow_integers_wrap_inside_a_fused_map) {
    begin();
    sg_value x = input(SG_INT8, SG_SHAPE(300)), y = input(SG_INT8, SG_SHAPE(300));
    ck_assert_str_eq(check(sg_cast(b, sg_div(b, sg_mul(b, x, y), sg_add(b, x, x)), SG_FLOAT32)), "map");
}
END_TEST

static sg_shape random_shape(void) {
    const int64_t sizes[] = {1, 2, 3, 4, 7, 16, 33, 130, 1100};
    for (;;) {
        sg_shape shape = {(int)random_between(0, 5)};
        for (int i = 0; i < shape.rank; i++) shape.dim[i] = sizes[random_between(0, SG_COUNT_OF(sizes) - 1)];
        if (sg_shape_count(&shape) <= 50000) return shape;
    }
}

START_TEST(colour_planes_become_pixels_and_back) {
    begin();
    sg_value planes = input(SG_FLOAT32, SG_SHAPE(2, 3, 101)), pixels = input(SG_INT32, SG_SHAPE(2, 101, 3));
    check_all((sg_value[]){sg_swap_axes(b, planes, 1, 2), sg_swap_axes(b, pixels, 1, 2)}, 2);
}
END_TEST

START_TEST(copies_follow_any_strides) {
    const sg_dtype dtypes[] = {SG_UINT8, SG_FLOAT16, SG_FLOAT32, SG_INT64};
    for (int trial = 0; trial < 100; trial++) {
        begin();
        ck_assert_str_eq(check(strided_input(dtypes[trial % 4], random_shape())), "copy");
    }
}
END_TEST

START_TEST(maps_follow_any_strides_and_broadcasts) {
    for (int trial = 0; trial < 80; trial++) {
        begin();
        sg_dtype dtype = trial % 2 ? SG_FLOAT32 : all_dtypes[random_between(0, 11)];
        sg_shape shape = random_shape();
        sg_value x[3];
        for (int i = 0; i < 3; i++) {
            sg_shape own = shape;
            for (int axis = 0; i > 0 && axis < shape.rank; axis++)
                if (random_between(0, 1)) own.dim[axis] = 1;
            x[i] = strided_input(dtype, own);
        }
        sg_value product = sg_with_scalar(b, SG_FN_ADD, sg_mul(b, x[0], x[1]), 3);
        check(sg_select(b, sg_less(b, x[0], x[2]), product, x[2]));
    }
}
END_TEST

START_TEST(a_map_with_many_live_values_fits_its_workspace) {
    begin();
    sg_value terms[SG_MAX_OPERANDS];
    for (int i = 0; i < SG_MAX_OPERANDS; i++)
        terms[i] = sg_with_scalar(b, SG_FN_MUL, strided_input(SG_FLOAT64, SG_SHAPE(37, 41)), i + 2);
    sg_value sum = terms[SG_MAX_OPERANDS - 1];
    for (int i = SG_MAX_OPERANDS - 2; i >= 0; i--) sum = sg_sub(b, terms[i], sum);
    ck_assert_str_eq(check(sum), "map");
}
END_TEST

START_TEST(pad_concat_and_update_write_their_parts) {
    begin();
    sg_dtype dtype = all_dtypes[_i];
    sg_value x = strided_input(dtype, SG_SHAPE(5, 6, 7)), y = input(dtype, SG_SHAPE(5, 3, 7));
    sg_value joined = sg_concat(b, (sg_value[]){x, sg_binary(b, SG_FN_MAX, y, sg_reverse(b, y, 1)), x}, 3, 1);
    sg_value padded = sg_pad(b, joined, (int64_t[]){0, 2, 1}, (int64_t[]){1, 0, 3}, 1);
    check(sg_update(b, padded, &(sg_slice_attrs){{1, 1, 2}, {1, 2, 1}}, y));
}
END_TEST

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double gelu(double x) {
    return x / 2 * erfc(-x / sqrt(2));
}

/* The bounds that docs/cpu.md states. */
static double softplus(double x) {
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static const struct {
    sg_fn fn;
    double (*exact)(double);
    double ulps;
} accuracies[] = {
    {SG_FN_EXP, exp, 1.5},    {SG_FN_LOG, log, 1.5},       {SG_FN_TANH, tanh, 2},
    {SG_FN_ERF, erf, 1.5},    {SG_FN_SIGMOID, sigmoid, 3}, {SG_FN_GELU, gelu, 2.5},
    {SG_FN_EXPM1, expm1, 2},  {SG_FN_LOG1P, log1p, 2},     {SG_FN_SOFTPLUS, softplus, 3},
    {SG_FN_LOG2, log2, 0.51}, {SG_FN_LOG10, log10, 0.51},  {SG_FN_SINH, sinh, 3},
    {SG_FN_COSH, cosh, 3},    {SG_FN_ASINH, asinh, 3},     {SG_FN_ACOSH, acosh, 3},
    {SG_FN_ATANH, atanh, 3},  {SG_FN_SIN, sin, 1},         {SG_FN_COS, cos, 1},
    {SG_FN_TAN, tan, 1},      {SG_FN_ASIN, asin, 1},       {SG_FN_ACOS, acos, 1},
    {SG_FN_ATAN, atan, 1},    {SG_FN_CBRT, cbrt, 1},       {SG_FN_ERFC, erfc, 1.5},
    {SG_FN_ROUND, round, 0},
};

/* Goes through the floats in steps of SG_TEST_FLOAT_STEP, which may be 1. */
START_TEST(vector_functions_keep_their_stated_accuracy) {
    enum { COUNT = 1 << 16 };
    static float x[COUNT], y[COUNT];
    const char *asked = getenv("SG_TEST_FLOAT_STEP");
    uint64_t step = asked ? strtoull(asked, NULL, 10) : 4099;
    begin();
    sg_value result = sg_unary(b, accuracies[_i].fn, input(SG_FLOAT32, SG_SHAPE(COUNT)));
    sg_ir *ir = finish(&result, 1);
    bench on = open_bench();
    loaded program = load(&on, ir, 1);
    for (uint64_t first = 0; first <= UINT32_MAX; first += step * COUNT) {
        for (uint32_t i = 0; i < COUNT; i++)
            memcpy(&x[i], &(uint32_t){(uint32_t)(first + i * step)}, sizeof *x);
        ASSERT_OK(sg_cpu_backend.run(program.instance, (const void *[]){x}, (void *[]){y}, NULL));
        for (int i = 0; i < COUNT; i++) {
            double exact = accuracies[_i].exact(x[i]), error = fabs(y[i] - exact);
            if (y[i] == (float)exact || (isnan(exact) && isnan(y[i]))) continue;
            /* The sigmoid's exponential overflows there, as in the frameworks. */
            if (accuracies[_i].fn == SG_FN_SIGMOID && y[i] == 0 && exact < 1 / (double)FLT_MAX) continue;
            /* GELU's formula cancels for negative x, so its error is measured against x. */
            int exponent;
            (void)frexp(accuracies[_i].fn == SG_FN_GELU ? x[i] : exact, &exponent);
            double ulps = ldexp(error, FLT_MANT_DIG - (int)sg_max(exponent, FLT_MIN_EXP));
            if (!(ulps <= accuracies[_i].ulps))
                ck_abort_msg("%s at %.9g: %.9g is %g ulp from %.9g", sg_fn_describe(accuracies[_i].fn)->name,
                             x[i], y[i], ulps, exact);
        }
    }
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

START_TEST(powers_are_within_one_rounding_and_whole_ones_are_exact) {
    enum { COUNT = 100000 };
    static float x[COUNT], power[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        x[i] =
            i % 2 ? (float)random_between(-15, 15) : (float)exp(random_real(-1, 1) * exp(random_real(-9, 4)));
        power[i] =
            i % 2 ? (float)random_between(0, 6) : (float)(random_real(-80, 80) / log(x[i] + 1e-6 * x[i]));
    }
    begin();
    sg_value base = input(SG_FLOAT32, SG_SHAPE(COUNT));
    sg_value result = sg_binary(b, SG_FN_POW, base, input(SG_FLOAT32, SG_SHAPE(COUNT)));
    ASSERT_OK(run_once(&result, 1, 1, (const void *[]){x, power}, (void *[]){y}));
    for (int i = 0; i < COUNT; i++) {
        double exact = pow((double)x[i], (double)power[i]);
        double bound = i % 2 || !isnormal(exact) ? 0 : ldexp(0.51, ilogb(exact) + 1 - FLT_MANT_DIG) + FLT_MIN;
        if (!(fabs(y[i] - exact) <= bound) && y[i] != (float)exact)
            ck_abort_msg("%.9g to the %.9g is not %.9g", x[i], power[i], y[i]);
    }
}
END_TEST

/* Dividends lie right beside multiples of the divisor, where a rounded quotient would be off by one. */
START_TEST(remainders_are_exact) {
    enum { COUNT = 64000 };
    static float x[COUNT], divisor[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++) {
        divisor[i] = ldexpf((float)random_real(-2, 2), (int)random_between(-140, 80));
        x[i] = divisor[i] * (float)random_between(-(1LL << i / 2000), 1LL << i / 2000);
        if (i % 3) x[i] = nextafterf(x[i], i % 3 == 1 ? INFINITY : -INFINITY);
    }
    begin();
    sg_value dividends = input(SG_FLOAT32, SG_SHAPE(COUNT));
    sg_value result = sg_binary(b, SG_FN_MOD, dividends, input(SG_FLOAT32, SG_SHAPE(COUNT)));
    ASSERT_OK(run_once(&result, 1, 1, (const void *[]){x, divisor}, (void *[]){y}));
    for (int i = 0; i < COUNT; i++) {
        float exact = fmodf(x[i], divisor[i]);
        if (exact != 0 && (exact < 0) != (divisor[i] < 0)) exact += divisor[i];
        if (y[i] != exact && !(isnan(y[i]) && isnan(exact)))
            ck_abort_msg("%a modulo %a is not %a", x[i], divisor[i], y[i]);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, remainders_are_exact);
    tcase_add_loop_test(tests, every_function_matches_in_every_dtype, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_loop_test(tests, every_cast_matches, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_test(tests, narrow_integers_wrap_inside_a_fused_map);
    tcase_add_test(tests, powers_are_within_one_rounding_and_whole_ones_are_exact);
    tcase_add_test(tests, colour_planes_become_pixels_and_back);
    tcase_add_test(tests, copies_follow_any_strides);
    tcase_add_test(tests, maps_follow_any_strides_and_broadcasts);
    tcase_add_test(tests, a_map_with_many_live_values_fits_its_workspace);
    tcase_add_loop_test(tests, pad_concat_and_update_write_their_parts, 0, SG_COUNT_OF(all_dtypes));
    tcase_add_loop_test(tests, vector_functions_keep_their_stated_accuracy, 0, SG_COUNT_OF(accuracies));
}
