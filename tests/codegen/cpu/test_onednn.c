/* oneDNN's steps, tile by tile. The linker has convolutions ask it for float32, so that they run on any
 * processor. */
#include <stdlib.h>

#include "codegen/cpu/onednn/onednn.h"
#include "layers.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
extern const sg_cpu_kernel __real_sg_onednn_conv, __wrap_sg_onednn_conv;

static sg_cpu_offer offer_in_any_precision(const sg_cpu_planner *planner, const sg_node *node) {
    sg_cpu_planner in_bf16 = *planner;
    in_bf16.bf16 = true;
    return __real_sg_onednn_conv.offer(&in_bf16, node);
}

static sg_error *build(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return __real_sg_onednn_conv.build(planner, task);
}

const sg_cpu_kernel __wrap_sg_onednn_conv = {"oneDNN", offer_in_any_precision, build, true};
/* NOLINTEND(bugprone-reserved-identifier) */

/* Small integers are exact in bfloat16 too. */
static sg_value integers(sg_shape shape, bool constant) {
    return sg_cast(b, constant ? weight(SG_INT8, shape, 4) : input_in(SG_INT8, shape, -4, 4), SG_FLOAT32);
}

static void check_tiles(sg_value y, bool has_bf16_form) {
    sg_ir *ir = finish(&y, 1);
    bench on = open_bench();
    bool narrows = has_bf16_form && !sg_onednn_bf16_lack();
    for (int i = 0; i < (narrows ? 4 : 2); i++) {
        sg_compile_options options = {i < 2 ? SG_PRECISION_F32 : SG_PRECISION_BF16, i % 2 ? 7 : 1,
                                      .switched_off = SG_SWITCH_CHAIN_LAYERS};
        loaded program = load_with(&on, ir, options);
        ASSERT_RAN(steps_of(&program), i < 2 ? "oneDNN" : "in bf16");
        check_loaded(&program, ir);
        unload(&program);
    }
    close_bench(&on);
    sg_ir_free(ir);
}

static const struct {
    sg_shape x;
    int64_t outputs, groups, size, stride, dilation, pad;
} convolutions[] = {
    {{4, {1, 8, 25, 14}}, 272, 1, 3, 1, 1, 1},  {{4, {2, 8, 41, 37}}, 16, 1, 3, 2, 1, 1},
    {{4, {1, 16, 40, 40}}, 300, 1, 1, 2, 1, 0}, {{4, {7, 120, 3, 4}}, 70, 1, 3, 1, 1, 1},
    {{4, {1, 32, 20, 20}}, 32, 2, 3, 1, 1, 1},  {{4, {1, 8, 33, 33}}, 16, 1, 3, 1, 12, 12},
    {{4, {1, 8, 10, 30}}, 16, 1, 3, 1, 1, 6},   {{4, {2, 8, 1, 1500}}, 16, 1, 1, 1, 1, 0},
    {{3, {2, 8, 1500}}, 24, 1, 5, 1, 2, 3},     {{5, {1, 8, 9, 8, 7}}, 16, 1, 3, 1, 1, 1},
};

START_TEST(convolutions_match_across_bands_and_blocks) {
    __typeof__(*convolutions) *c = &convolutions[_i];
    sg_conv_attrs attrs = {{c->x.rank - 2}, c->groups};
    sg_shape w = {c->x.rank, {c->outputs, c->x.dim[1] / c->groups}};
    for (int i = 0; i < attrs.window.rank; i++) {
        w.dim[2 + i] = attrs.window.size[i] = c->size;
        attrs.window.stride[i] = c->stride;
        attrs.window.dilation[i] = c->dilation;
        attrs.window.pad_begin[i] = attrs.window.pad_end[i] = c->pad;
    }
    begin();
    sg_value x = integers(c->x, false), y = sg_conv(b, x, integers(w, true), &attrs);
    sg_value residual = relu(strided_input(SG_FLOAT32, sg_shape_of(b, y)));
    check_tiles(relu(sg_add(b, sg_add(b, y, per_channel(y)), residual)), true);
}
END_TEST

/* The weights are constant in the first three. */
static const sg_shape products[][2] = {
    {{3, {2, 300, 120}}, {3, {2, 120, 550}}},      {{4, {3, 2, 5, 1033}}, {3, {2, 1033, 65}}},
    {{4, {2, 3, 1, 4096}}, {4, {2, 1, 4096, 16}}}, {{2, {601, 100}}, {2, {100, 563}}},
    {{2, {3, 1000}}, {2, {1000, 11500}}},
};

START_TEST(products_match_across_bands_and_blocks) {
    begin();
    sg_value x = integers(products[_i][0], false), y = sg_matmul(b, x, integers(products[_i][1], _i < 3));
    check_tiles(sg_sub(b, strided_input(SG_FLOAT32, sg_shape_of(b, y)), relu(y)), false);
}
END_TEST

static sg_value activation(int which, sg_value y) {
    switch (which) {
    case 0: return relu(y);
    case 1: return sg_clamp(b, y, -0.5, 1);
    case 2: return leaky(y, sg_scalar_like(b, y, 0.1));
    case 3: return sg_unary(b, SG_FN_SIGMOID, y);
    case 4: return sg_unary(b, SG_FN_TANH, y);
    default: return sg_unary(b, SG_FN_GELU, y);
    }
}

START_TEST(nan_survives_activations) {
    begin();
    sg_value x = input(SG_FLOAT32, _i ? SG_SHAPE(2, 10, 256) : SG_SHAPE(400, 400));
    sg_tensor_set(latest_input(), 5, NAN);
    sg_value w = _i ? weight(SG_FLOAT32, SG_SHAPE(2, 256, 256), 0.1)
                    : input_in(SG_FLOAT32, SG_SHAPE(400, 400), 0, 0.1);
    check_tiles(activation(_i, sg_matmul(b, x, w)), false);
}
END_TEST

#ifdef __x86_64__
/* oneDNN's offers win in bfloat16, but held to AVX2 it has no fast code for them. */
START_TEST(the_next_offer_is_built_when_onednn_declines) {
    setenv("ONEDNN_MAX_CPU_ISA", "AVX2", true);
    begin();
    sg_value image = conv_layer(input(SG_FLOAT32, SG_SHAPE(1, 32, 16, 16)), 32, 3, 1, 1);
    sg_value rows =
        sg_matmul(b, input(SG_FLOAT32, SG_SHAPE(2, 64)), weight(SG_FLOAT32, SG_SHAPE(64, 64), 0.2));
    sg_ir *ir = finish((sg_value[]){image, rows}, 2);
    bench on = open_bench();
    loaded in_float32 = load_with(&on, ir, (sg_compile_options){SG_PRECISION_F32, 1});
    ASSERT_RAN(steps_of(&in_float32), "oneDNN");
    unload(&in_float32);
    loaded program = load_with(&on, ir, (sg_compile_options){SG_PRECISION_BF16, 1});
    ASSERT_RAN(steps_of(&program), "winograd");
    ASSERT_RAN(steps_of(&program), "dense dots");
    /* Only the winners packed: the filters, their bias and the matrix. */
    ck_assert_uint_eq(sg_weights_bytes(on.weights), (32 * 32 * 9 + 32 + 64 * 64) * sizeof(float));
    check_loaded(&program, ir);
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST
#endif

void add_tests(TCase *tests) {
#ifdef __x86_64__
    tcase_add_test(tests, the_next_offer_is_built_when_onednn_declines);
#endif
    tcase_add_loop_test(tests, convolutions_match_across_bands_and_blocks, 0, SG_COUNT_OF(convolutions));
    tcase_add_loop_test(tests, products_match_across_bands_and_blocks, 0, SG_COUNT_OF(products));
    tcase_add_loop_test(tests, nan_survives_activations, 0, 6);
}
