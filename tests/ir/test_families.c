/* An IR that is served by a family must compute what it computes without the passes, at any size. */
#include <stdio.h>

#include "ir/passes/family/families.h"
#include "support/ir_runs.h"
#include "support/testing.h"

/* Builds from an input of `rows` x `columns` x 4. */
typedef sg_value formula(sg_builder *b, sg_value x, int seed);

static sg_ir *build(formula *f, int seed, int64_t rows, int64_t columns) {
    sg_builder *b = new_builder();
    sg_value y = f(b, sg_input(b, &(sg_type){SG_FLOAT32, SG_SHAPE(rows, columns, 4)}), seed);
    return finish_ir(b, &y, 1);
}

/* Returns whether the passes were left out. */
static bool check_size(sg_families *families, formula *f, int seed, int64_t rows, int64_t columns) {
    sg_ir *plain = build(f, seed, rows, columns), *served = build(f, seed, rows, columns);
    bool reused = false;
    ASSERT_OK(sg_optimize_any_size(families, &served, SG_PASS_ALL, NULL, &reused));
    ASSERT_OK(sg_ir_verify(served));
    tensors inputs = {1};
    ASSERT_OK(sg_tensor_create(SG_FLOAT32, 3, (int64_t[]){rows, columns, 4}, &inputs.at[0]));
    for (int64_t i = 0; i < rows * columns * 4; i++) sg_tensor_set(inputs.at[0], i, (double)(i * 7 % 61) / 8);
    tensors got = interpret_ir(served, &inputs), wanted = interpret_ir(plain, &inputs);
    char what[64];
    snprintf(what, sizeof what, "seed %d at %d x %d", seed, (int)rows, (int)columns);
    assert_outputs_agree(what, served, &got, &wanted, (double[]){1e-3});
    tensors_free(&inputs);
    tensors_free(&got);
    tensors_free(&wanted);
    sg_ir_free(plain);
    sg_ir_free(served);
    return reused;
}

/* The first ones agree in ways that the later ones do not: with each other, with 4, and in their ratio. */
static const int64_t sizes[][2] = {{4, 4}, {6, 6}, {8, 8},  {6, 3}, {8, 4},  {10, 5}, {5, 7}, {7, 5},
                                   {9, 2}, {1, 6}, {6, 1},  {1, 1}, {2, 2},  {3, 13}, {4, 9}, {11, 4},
                                   {2, 3}, {1, 9}, {12, 7}, {5, 5}, {13, 6}, {1, 3},  {3, 8}, {14, 11}};

static int count_reuses(formula *f, int seed) {
    sg_families *families;
    ASSERT_OK(sg_families_create(&families));
    int reuses = 0;
    for (size_t i = 0; i < SG_COUNT_OF(sizes); i++)
        reuses += check_size(families, f, seed, sizes[i][0], sizes[i][1]);
    sg_families_free(families);
    return reuses;
}

static sg_value table(sg_builder *b, sg_shape shape) {
    float values[256];
    for (int i = 0; i < 256; i++) values[i] = (float)(i * 5 % 17 - 8) / 16;
    return sg_constant(b, SG_FLOAT32, shape, values);
}

static sg_value convolution(sg_builder *b, sg_value x, int seed) {
    (void)seed;
    sg_conv_attrs conv = {{2, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, 1};
    x = sg_conv(b, sg_insert_axis(b, sg_move_axis(b, x, 2, 0), 0), table(b, SG_SHAPE(1, 4, 3, 3)), &conv);
    x = sg_unary(b, SG_FN_RELU, sg_with_scalar(b, SG_FN_MUL, x, 3));
    sg_pool_attrs whole = {{2, {sg_dim_of(b, x, 2), sg_dim_of(b, x, 3)}, {1, 1}, {1, 1}}, SG_POOL_MEAN};
    return sg_pool(b, x, &whole);
}

static sg_value positions_and_attention(sg_builder *b, sg_value x, int seed) {
    (void)seed;
    x = sg_add(b, x, sg_take(b, table(b, SG_SHAPE(64, 4)), sg_iota(b, SG_INT64, sg_dim_of(b, x, 1)), 0));
    sg_value weights = sg_softmax(b, sg_matmul(b, x, sg_swap_axes(b, x, 1, 2)), 2, false);
    return sg_slice_axis(b, sg_matmul(b, weights, x), 1, sg_dim_of(b, x, 1) - 1, 1);
}

START_TEST(layers_go_through_the_passes_for_only_a_few_sizes) {
    ck_assert_int_ge(count_reuses(convolution, 0), 10);
}
END_TEST

/* The mask is all true up to 8 rows, and the passes would drop it. */
static sg_value window_mask(sg_builder *b, sg_value x, int seed) {
    (void)seed;
    sg_value inside = sg_with_scalar(b, SG_FN_LESS, sg_iota_like(b, x, 0), 8);
    return sg_mul(b, x, sg_cast(b, inside, SG_FLOAT32));
}

/* The sums are means only where there are `seed` columns, and only there is this a normalisation. */
static sg_value fixed_divisor(sg_builder *b, sg_value x, int seed) {
    x = sg_sub(b, x, sg_with_scalar(b, SG_FN_DIV, sg_reduce(b, SG_REDUCE_SUM, x, SG_AXIS(1)), seed));
    sg_value squares = sg_reduce(b, SG_REDUCE_SUM, sg_mul(b, x, x), SG_AXIS(1));
    squares = sg_with_scalar(b, SG_FN_ADD, sg_with_scalar(b, SG_FN_DIV, squares, seed), 1);
    return sg_div(b, x, sg_unary(b, SG_FN_SQRT, squares));
}

START_TEST(what_held_at_the_first_sizes_alone_is_not_carried_over) {
    count_reuses(positions_and_attention, 0);
    count_reuses(window_mask, 0);
    for (int divisor = 4; divisor <= 6; divisor++) count_reuses(fixed_divisor, divisor);
}
END_TEST

enum { SUM_IS_FIXED, ALSO_NORMALIZES, SUM_IS_A_SIZE, OFFSET_CASES };

/* The passes add the two offsets. At the first sizes the sum is always 15, or equals the columns. */
static sg_value slices_around_a_layer(sg_builder *b, sg_value x, int form) {
    sg_value y = sg_reshape(b, sg_reduce(b, SG_REDUCE_MAX, x, SG_AXIS(0) | SG_AXIS(1)), SG_SHAPE(1, 4));
    y = sg_slice_axis(b, sg_add(b, y, table(b, SG_SHAPE(64, 4))), 0, sg_dim_of(b, x, 0), 20);
    if (form == ALSO_NORMALIZES)
        y = sg_normalize(b, sg_matmul(b, y, table(b, SG_SHAPE(4, 4))), SG_AXIS(1), 1);
    y = sg_matmul(b, y, table(b, SG_SHAPE(4, 4)));
    return sg_slice_axis(b, y, 0, form == SUM_IS_A_SIZE ? 3 : sg_dim_of(b, x, 1), 1);
}

START_TEST(slices_that_meet_in_front_of_a_layer_keep_their_offsets) {
    sg_families *families;
    ASSERT_OK(sg_families_create(&families));
    for (int64_t rows = 2; rows < 6; rows++)
        check_size(families, slices_around_a_layer, _i, rows, _i == SUM_IS_A_SIZE ? rows + 3 : 15 - rows);
    check_size(families, slices_around_a_layer, _i, 6, 7);
    sg_families_free(families);
}
END_TEST

static int draw(uint64_t *state, int below) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)below);
}

/* Each draws as many numbers at every size, so one seed is one graph. */
static sg_value random_step(sg_builder *b, sg_value x, uint64_t *state) {
    int kind = draw(state, 11), axis = draw(state, 3), other = (axis + 1 + draw(state, 2)) % 3;
    int64_t amount = 1 + draw(state, 6), before[3] = {0}, after[3] = {0};
    sg_shape shape = sg_shape_of(b, x);
    int64_t length = shape.dim[axis], part = sg_min(amount, length);
    switch (kind) {
    case 0: return sg_swap_axes(b, x, axis, other);
    case 1:
        shape.dim[axis] = shape.dim[other];
        shape.dim[other] = length;
        return sg_reshape(b, x, shape);
    case 2:
        shape.dim[other] *= length;
        shape.dim[axis] = 1;
        return sg_reshape(b, x, shape);
    case 3: return sg_slice_axis(b, x, axis, 0, part);
    case 4: return sg_slice_axis(b, x, axis, length - part, part);
    case 5: return sg_concat(b, (sg_value[]){x, amount % 2 ? x : sg_slice_axis(b, x, axis, 0, 1)}, 2, axis);
    case 6: after[axis] = amount % 2 ? 1 : length % 2; return sg_pad(b, x, before, after, 0);
    case 7: return sg_add(b, x, sg_reverse(b, x, SG_AXIS(axis)));
    case 8:
        return sg_select(b, sg_with_scalar(b, SG_FN_LESS, sg_iota_like(b, x, axis), (double)amount + 3), x,
                         sg_scalar_like(b, x, 1));
    case 9: return sg_sub(b, x, sg_reduce(b, SG_REDUCE_MAX, x, SG_AXIS(axis)));
    default: return sg_with_scalar(b, SG_FN_ADD, x, (double)sg_min(length, 8));
    }
}

static sg_value random_views(sg_builder *b, sg_value x, int seed) {
    uint64_t state = (uint64_t)seed;
    for (int count = 2 + draw(&state, 4); count > 0; count--) x = random_step(b, x, &state);
    return x;
}

START_TEST(random_views_stay_right_at_sizes_that_were_not_seen) {
    enum { SEEDS = 300 };
    int reuses = 0;
    for (int seed = 0; seed < SEEDS; seed++) reuses += count_reuses(random_views, seed);
    ck_assert_int_gt(reuses, SEEDS);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, slices_that_meet_in_front_of_a_layer_keep_their_offsets, 0, OFFSET_CASES);
    tcase_add_test(tests, layers_go_through_the_passes_for_only_a_few_sizes);
    tcase_add_test(tests, what_held_at_the_first_sizes_alone_is_not_carried_over);
    tcase_add_test(tests, random_views_stay_right_at_sizes_that_were_not_seen);
}
