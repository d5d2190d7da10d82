/* What can be known of the library candidates without a GPU: which steps they take, and how they describe
 * them. */
#include <stdio.h>

#include "codegen/cuda/libraries/gemm.h"
#include "codegen/cuda/libraries/library.h"
#include "codegen/schedule/views.h"
#include "ir/expr.h"
#include "support/testing.h"

#ifdef SG_HAVE_CUDNN
#include "codegen/cuda/libraries/cudnn_conv.h"
#endif

enum { X, WEIGHT, BIAS, RESIDUAL, RESULT };

static sg_expr_builder builder;
static sg_node node;
static sg_view views[RESULT + 1];
static sg_step step;
static sg_cuda_kernel kernel;

static int operand(int input) {
    return sg_expr_operand(&builder, SG_FLOAT32, input == RESULT ? 0 : input - 1);
}

static int add(int x, int y) {
    return sg_expr_binary(&builder, SG_FN_ADD, x, y);
}

static int bound(sg_fn fn, int x, double value) {
    return sg_expr_binary(&builder, fn, x, sg_expr_literal(&builder, SG_FLOAT32, (sg_number){.real = value}));
}

static int whole_sum(void) {
    return add(operand(RESIDUAL), add(operand(RESULT), operand(BIAS)));
}

static void set_epilogue(int result) {
    node.expr = sg_expr_finish(&builder, result);
}

static sg_view with_unit(sg_shape shape, sg_dtype dtype, int axis) {
    sg_axis_order order = sg_with_innermost(shape.rank, axis, 1);
    return sg_view_arranged(&shape, dtype, &order);
}

/* float16 activations and float32 constants, with axis 1 innermost, and relu(product + bias + residual). */
static void make_step(sg_prim prim, sg_shape x, sg_shape weight, sg_shape result) {
    builder = (sg_expr_builder){0};
    kernel = (sg_cuda_kernel){0};
    node = (sg_node){.prim = prim, .input_count = RESULT, .operand_start = BIAS};
    node.attrs.conv = (sg_conv_attrs){{x.rank - 2, {3, 3, 3}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}}, 1};
    views[X] = with_unit(x, SG_FLOAT16, 1);
    views[WEIGHT] = with_unit(weight, SG_FLOAT32, weight.rank - 1);
    views[BIAS] = (sg_view){.dtype = SG_FLOAT32, .shape = result, .stride = {0, 1}};
    views[WEIGHT].constant = views[BIAS].constant = true;
    views[RESIDUAL] = views[RESULT] = with_unit(result, SG_FLOAT16, 1);
    step = (sg_step){
        .node = &node, .input_count = RESULT, .output_count = 1, .inputs = views, .outputs = &views[RESULT]};
    set_epilogue(sg_expr_unary(&builder, SG_FN_RELU, whole_sum()));
}

static void make_matmul(void) {
    make_step(SG_PRIM_MATMUL, SG_SHAPE(5, 3), SG_SHAPE(3, 2), SG_SHAPE(5, 2));
}

/* Packs 1, 2, 3, ... of this shape as the kernel says, into float16. */
static void assert_packs(int input, sg_shape shape, const float *expected, size_t count) {
    float counting[32];
    uint16_t packed[32] = {0};
    for (size_t i = 0; i < SG_COUNT_OF(counting); i++) counting[i] = (float)i + 1;
    const sg_cuda_packing *packing = &kernel.packing[input];
    ck_assert_uint_eq(packing->bytes, count * sizeof *packed);
    packing->pack(packing->plan, &(sg_tensor){.type = {SG_FLOAT32, shape}, .data = counting}, packed);
    for (size_t i = 0; i < count; i++) ck_assert_float_eq(sg_float16_to_float(packed[i]), expected[i]);
}

START_TEST(a_clamp_is_an_activation_in_either_order) {
    make_matmul();
    set_epilogue(_i ? bound(SG_FN_MIN, bound(SG_FN_MAX, whole_sum(), -1), 6)
                    : bound(SG_FN_MAX, bound(SG_FN_MIN, whole_sum(), 6), -1));
    sg_fused_epilogue epilogue;
    ck_assert(sg_match_epilogue(&step, 1, &epilogue));
    ck_assert(epilogue.activation == SG_FN_MIN && epilogue.low == -1 && epilogue.high == 6);
    ck_assert(epilogue.bias == BIAS && epilogue.residual == RESIDUAL);
}
END_TEST

START_TEST(other_epilogues_are_refused) {
    make_matmul();
    const int refused[] = {
        add(sg_expr_unary(&builder, SG_FN_RELU, operand(RESULT)), operand(RESIDUAL)),
        add(operand(RESULT), operand(RESULT)),
        add(operand(BIAS), operand(RESIDUAL)),
        add(add(operand(RESULT), operand(BIAS)), operand(BIAS)),
        add(whole_sum(), operand(RESIDUAL)),
        sg_expr_binary(&builder, SG_FN_MUL, operand(RESULT), operand(BIAS)),
        bound(SG_FN_MIN, whole_sum(), 6),
        bound(SG_FN_MIN, bound(SG_FN_MAX, whole_sum(), 6), 0),
    };
    for (size_t i = 0; i < SG_COUNT_OF(refused); i++) {
        sg_expr_builder copy = builder;
        node.expr = sg_expr_finish(&copy, refused[i]);
        sg_fused_epilogue epilogue;
        ck_assert_msg(!sg_match_epilogue(&step, 1, &epilogue), "epilogue %zu", i);
    }
}
END_TEST

static void assert_matrix(const sg_blas_matrix *m, int pointer, bool transposed, int64_t rows,
                          int64_t columns, int64_t leading) {
    ck_assert(m->pointer == pointer && m->transposed == transposed && m->dtype == SG_FLOAT16);
    ck_assert(m->rows == rows && m->columns == columns && m->leading == leading);
}

START_TEST(a_dense_layer_is_one_gemm) {
    make_matmul();
    views[BIAS].offset = 3;
    views[BIAS].stride[1] = 2;
    views[RESIDUAL].offset = 2;
    views[RESIDUAL].stride[0] = 7;
    sg_blas_product gemm;
    ck_assert(sg_match_blas_product(&step, &kernel, &gemm));
    assert_matrix(&gemm.matrix[SG_BLAS_A], WEIGHT, true, 3, 2, 8);
    assert_matrix(&gemm.matrix[SG_BLAS_B], X, false, 3, 5, 3);
    assert_matrix(&gemm.matrix[SG_BLAS_C], RESIDUAL, false, 2, 5, 7);
    assert_matrix(&gemm.matrix[SG_BLAS_D], RESULT, false, 2, 5, 2);
    ck_assert(gemm.batch == 1 && gemm.matrix[SG_BLAS_C].alignment == 4 &&
              gemm.matrix[SG_BLAS_D].alignment == 16);
    assert_packs(WEIGHT, SG_SHAPE(3, 2), (float[16]){1, 3, 5, [8] = 2, 4, 6}, 16);
    ck_assert(kernel.packing[BIAS].from_buffer);
    assert_packs(BIAS, SG_SHAPE(6), (float[]){4, 6}, 2);

    views[RESIDUAL].dtype = SG_FLOAT32;
    ck_assert(!sg_match_blas_product(&step, &kernel, &gemm));
}
END_TEST

START_TEST(batch_axes_must_merge) {
    make_matmul();
    node.expr.count = 0;
    step.input_count = 2;
    views[X] = with_unit(SG_SHAPE(2, 3, 5, 4), SG_FLOAT16, 3);
    views[WEIGHT] = with_unit(SG_SHAPE(2, 3, 4, 6), SG_FLOAT16, 2);
    views[RESULT] = with_unit(SG_SHAPE(2, 3, 5, 6), SG_FLOAT16, 3);
    sg_blas_product gemm;
    ck_assert(sg_match_blas_product(&step, &kernel, &gemm));
    assert_matrix(&gemm.matrix[SG_BLAS_A], WEIGHT, true, 4, 6, 4);
    ck_assert(gemm.batch == 6 && gemm.matrix[SG_BLAS_A].batch_stride == 24 &&
              gemm.matrix[SG_BLAS_B].batch_stride == 20);
    ck_assert_ptr_null(kernel.packing[WEIGHT].name);
    views[X].stride[0] = 0;
    ck_assert(!sg_match_blas_product(&step, &kernel, &gemm));
}
END_TEST

START_TEST(a_step_that_no_library_takes_opens_none) {
    make_matmul();
    set_epilogue(sg_expr_unary(&builder, SG_FN_GELU, whole_sum()));
    const sg_cuda_target target = {.arch = 90, .precision = SG_PRECISION_TF32};
    for (const sg_cuda_library *const *library = sg_cuda_libraries; *library; library++) {
        void *call = &call;
        ASSERT_OK((*library)->prepare(&target, &step, 0, &kernel, &call));
        ck_assert_ptr_null(call);
    }
}
END_TEST

#ifdef SG_HAVE_CUDNN
START_TEST(cudnn_gets_channels_last_filters) {
    make_step(SG_PRIM_CONV, SG_SHAPE(1, 2, 7), SG_SHAPE(2, 2, 3), SG_SHAPE(1, 2, 7));
    sg_cudnn_conv conv;
    ck_assert(sg_cudnn_match_conv(&step, &kernel, &conv));
    assert_packs(WEIGHT, SG_SHAPE(2, 2, 3), (float[]){1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12}, 12);
    ck_assert_mem_eq(conv.weight.stride, ((int64_t[]){6, 1, 2, 2}), 4 * sizeof(int64_t));
    ck_assert(sg_shape_equal(&conv.bias.shape, &SG_SHAPE(1, 2, 1, 1)));
    ck_assert_mem_eq(conv.bias.stride, ((int64_t[]){2, 1, 2, 2}), 4 * sizeof(int64_t));
    ck_assert_mem_eq(conv.ids, ((int64_t[]){RESULT, X, WEIGHT, RESIDUAL, BIAS}), sizeof conv.ids);
    views[RESIDUAL] = with_unit(SG_SHAPE(1, 2, 7), SG_FLOAT16, 2);
    ck_assert(!sg_cudnn_match_conv(&step, &kernel, &conv));
}
END_TEST

/* cuDNN checks operations without a GPU. _i is the number of spatial axes. */
START_TEST(cudnn_accepts_the_operations) {
    sg_shape data = SG_SHAPE(2, 16, 5, 6, 7), weight = SG_SHAPE(16, 8, 3, 3, 3);
    data.rank = weight.rank = 2 + _i;
    make_step(SG_PRIM_CONV, data, weight, data);
    sg_cudnn_conv conv;
    ck_assert(sg_cudnn_match_conv(&step, &kernel, &conv));
    sg_cudnn_builder b = {0};
    sg_cudnn_descriptor operations[SG_CUDNN_MOST_OPERATIONS];
    const sg_fn activations[] = {SG_FN_RELU, SG_FN_MIN, SG_FN_GELU, SG_FN_SIGMOID, SG_FN_TANH};
    for (size_t i = 0; i < SG_COUNT_OF(activations); i++) {
        conv.epilogue = (sg_fused_epilogue){BIAS, RESIDUAL, activations[i], 0, 6};
        ck_assert_int_eq(sg_cudnn_conv_operations(&b, &conv, operations), 4);
    }
    ASSERT_OK(sg_cudnn_finish(&b));
    conv.window.stride[0] = 2;
    sg_cudnn_conv_operations(&b, &conv, operations);
    ASSERT_FAILS(sg_cudnn_finish_trial(&b), SG_ERR_DEVICE, "cudnnBackendFinalize(a convolution operation)");
}
END_TEST

static void add_cudnn_tests(TCase *tests) {
    tcase_add_test(tests, cudnn_gets_channels_last_filters);
    sg_error *missing = sg_cudnn_open();
    if (missing)
        printf("skipping the tests that call cuDNN: %s\n", sg_error_message(missing));
    else
        tcase_add_loop_test(tests, cudnn_accepts_the_operations, 1, 4);
    sg_error_free(missing);
}
#endif

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_clamp_is_an_activation_in_either_order, 0, 2);
    tcase_add_test(tests, other_epilogues_are_refused);
    tcase_add_test(tests, a_dense_layer_is_one_gemm);
    tcase_add_test(tests, batch_axes_must_merge);
    tcase_add_test(tests, a_step_that_no_library_takes_opens_none);
#ifdef SG_HAVE_CUDNN
    add_cudnn_tests(tests);
#endif
}
