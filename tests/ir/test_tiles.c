/* Layers that run a tile at a time give the interpreter's results for the whole. */
#include "ir/passes/tile_layers.h"
#include "passes.h"

static uint64_t seed;

static int64_t below(int64_t bound) {
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(seed >> 33) % bound;
}

static sg_window any_window(int rank, bool keeps_size, bool dilates) {
    sg_window window = {rank};
    for (int i = 0; i < rank; i++) {
        window.size[i] = 1 + below(3);
        window.stride[i] = keeps_size || below(3) ? 1 : 2 + below(2);
        window.dilation[i] = dilates ? 1 + below(2) : 1;
        int64_t reach = (window.size[i] - 1) * window.dilation[i];
        window.pad_begin[i] = below(reach + 1);
        window.pad_end[i] = reach - window.pad_begin[i] * (keeps_size || below(2));
    }
    return window;
}

static sg_value convolved(sg_value x, int64_t outputs, bool keeps_size) {
    sg_conv_attrs attrs = {any_window(sg_rank_of(b, x) - 2, keeps_size, true), 1};
    sg_shape shape = {sg_rank_of(b, x), {outputs, sg_dim_of(b, x, 1)}};
    memcpy(shape.dim + 2, attrs.window.size, sizeof attrs.window.size);
    sg_value y = sg_conv(b, x, weights(shape), &attrs);
    return sg_unary(b, SG_FN_TANH, sg_add(b, y, sg_along_axis(b, weights(SG_SHAPE(outputs)), y, 1)));
}

static sg_value any_layer(sg_value x) {
    switch (below(6)) {
    case 0: return sg_add(b, x, convolved(x, sg_dim_of(b, x, 1), true));
    case 1: return sg_concat(b, (sg_value[]){x, convolved(x, 1, true)}, 2, 1);
    case 2:
        return sg_pool(
            b, x, &(sg_pool_attrs){any_window(sg_rank_of(b, x) - 2, false, false), (sg_pool_kind)below(4)});
    case 3:
        return sg_sub(b, x,
                      below(2) ? weights(sg_shape_of(b, x)) : sg_reduce(b, SG_REDUCE_MAX, x, SG_AXIS(2)));
    default: return convolved(x, 2, false);
    }
}

static int count_of(const sg_ir *ir, sg_prim prim) {
    int count = 0;
    for (int32_t n = 0; n < ir->node_count; n++) count += ir->nodes[n].prim == prim;
    return count;
}

/* Returns whether anything was cut. */
static bool check_tiles(sg_tiling tiling) {
    sg_ir *whole = optimized_copy(original, SG_PASS_ALL);
    ASSERT_OK(sg_tile_layers(whole, tiling, NULL, &optimized));
    bool is_cut = optimized && count_of(optimized, SG_PRIM_CONV) > count_of(whole, SG_PRIM_CONV);
    if (is_cut) {
        ASSERT_OK(sg_ir_verify(optimized));
        tensors inputs = {1, {wavy_tensor(sg_ir_type(whole, whole->inputs[0]), 1)}};
        tensors wanted = interpret_ir(whole, &inputs), got = interpret_ir(optimized, &inputs);
        assert_outputs_agree("tiles", optimized, &got, &wanted, (double[]){1e-6, 1e-6});
        tensors_free(&inputs);
        tensors_free(&wanted);
        tensors_free(&got);
    }
    sg_ir_free(whole);
    return is_cut;
}

START_TEST(tiles_cover_any_layers) {
    const sg_shape shapes[] = {SG_SHAPE(1, 2, 900), SG_SHAPE(1, 2, 53, 70), SG_SHAPE(5, 2, 9, 11),
                               SG_SHAPE(2, 1, 17, 19, 22)};
    int cut = 0;
    for (int trial = 0; trial < 12; trial++) {
        seed = (uint64_t)_i * 100 + (uint64_t)trial;
        sg_value x = convolved(sg_input(b, &(sg_type){SG_FLOAT32, shapes[_i]}), 2, true);
        for (int layer = 0; layer < 4; layer++) x = any_layer(x);
        finish(x);
        int64_t count = sg_shape_count(&shapes[_i]);
        cut += check_tiles((sg_tiling){count / 8, count / 4});
        tear_down();
        set_up();
    }
    ck_assert_int_ge(cut, 6);
    finish(weights(SG_SHAPE(1)));
}
END_TEST

START_TEST(small_tensors_stay_whole) {
    sg_value x = sg_input(b, &(sg_type){SG_FLOAT32, SG_SHAPE(4, 2, 9, 9)});
    finish(convolved(convolved(x, 2, true), 2, true));
    ck_assert_int_eq(check_tiles((sg_tiling){4 * 2 * 9 * 9 + _i, 200}), !_i);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, tiles_cover_any_layers, 0, 4);
    tcase_add_loop_test(tests, small_tensors_stay_whole, 0, 2);
}
