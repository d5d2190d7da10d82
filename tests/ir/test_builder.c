/* The builder, the verifier, the printer and copies. */
#include "ir/emit.h"
#include "ir/expr.h"
#include "values.h"

static void assert_refused(sg_builder *b, sg_code code, const char *part) {
    sg_ir *ir;
    ASSERT_FAILS(sg_builder_finish(b, NULL, 0, &ir), code, part);
    ck_assert_ptr_null(ir);
}

/* `call` has a builder b and its input x, of shape (2, 3, 4). */
#define REFUSES(call, code, part) \
    do { \
        sg_builder *b = new_builder(); \
        sg_value x = input_of(b, SG_SHAPE(2, 3, 4)); \
        call; \
        assert_refused(b, code, part); \
    } while (0)

START_TEST(wrong_operands_are_refused) {
    REFUSES(sg_add(b, x, input_of(b, SG_SHAPE(3))), SG_ERR_INVALID, "(2, 3, 4) and (3,) do not broadcast");
    REFUSES(sg_add(b, x, sg_int64(b, 1)), SG_ERR_INVALID, "ADD mixes float32 and int64");
    REFUSES(sg_unary(b, SG_FN_EXP, sg_cast(b, x, SG_INT32)), SG_ERR_UNSUPPORTED,
            "EXP is not defined for int32");
    REFUSES(sg_select(b, x, x, x), SG_ERR_INVALID, "bool condition");
    REFUSES(sg_cast(b, x, SG_STRING), SG_ERR_INVALID, "dtype");
    REFUSES(sg_reshape(b, x, SG_SHAPE(5, SG_UNKNOWN)), SG_ERR_INVALID, "cannot reshape (2, 3, 4)");
    REFUSES(sg_broadcast(b, x, SG_SHAPE(1, 3, 4)), SG_ERR_INVALID, "cannot broadcast");
    REFUSES(sg_permute(b, x, (int[]){0, 1, 1}), SG_ERR_INVALID, "axis 1 appears twice");
    REFUSES(sg_slice_axis(b, x, 1, 2, 2), SG_ERR_INVALID, "do not fit axis 1");
    REFUSES(sg_softmax(b, x, 3, false), SG_ERR_INVALID, "no axis 3");
    REFUSES(sg_concat(b, (sg_value[]){x, sg_swap_axes(b, x, 1, 2)}, 2, 0), SG_ERR_INVALID, "concat: input 1");
    REFUSES(sg_pad(b, x, (int64_t[3]){-1}, (int64_t[3]){1}, 0), SG_ERR_INVALID, "negative");
    REFUSES(sg_take(b, sg_slice_axis(b, x, 0, 0, 0), sg_int64(b, 0), 0), SG_ERR_INVALID, "empty axis");
    REFUSES(sg_sort(b, x, 0, false, 3), SG_ERR_INVALID, "cannot take 3");
    REFUSES(sg_matmul(b, x, x), SG_ERR_INVALID, "matmul: input 1");
    REFUSES(sg_conv(b, x, x, &(sg_conv_attrs){window_of(1, 4, 1, 0), 2}), SG_ERR_INVALID, "2 groups");
    REFUSES(sg_pool(b, x, &(sg_pool_attrs){window_of(1, 5, 1, 0)}), SG_ERR_INVALID, "window is larger");
    REFUSES(sg_pool(b, x, &(sg_pool_attrs){window_of(1, 2, 0, 0)}), SG_ERR_INVALID, "must be positive");
    REFUSES(sg_check(b, x, "no"), SG_ERR_INVALID, "not bool");
    REFUSES(sg_add(b, x, SG_NO_VALUE), SG_ERR_INTERNAL, "not defined");
}
END_TEST

START_TEST(sizes_cannot_overflow) {
    int64_t huge = (int64_t)1 << 62;
    REFUSES(sg_broadcast(b, x, SG_SHAPE(huge, 2, 3, 4)), SG_ERR_LIMIT, "too large");
    REFUSES(sg_broadcast(b, x, SG_SHAPE(0, huge, 2, 3, 4)), SG_ERR_LIMIT, "too large");
    REFUSES(sg_pad(b, x, (int64_t[3]){huge}, (int64_t[3]){huge}, 0), SG_ERR_INVALID, "too large");
    REFUSES(sg_slice(b, x, &(sg_slice_attrs){.step = {1, huge, 1}}, SG_SHAPE(2, 3, 4)), SG_ERR_INVALID,
            "do not fit");
    REFUSES(sg_deconv(b, x, x, &(sg_conv_attrs){window_of(1, 4, huge, 0), 1}), SG_ERR_INVALID, "no result");
    REFUSES(for (int i = 0; i < 10; i++) x = sg_insert_axis(b, x, 0), SG_ERR_LIMIT, "rank 13");
}
END_TEST

START_TEST(the_first_error_sticks) {
    sg_builder *b = new_builder();
    sg_value x = input_of(b, SG_SHAPE(2)), bad = sg_drop_axis(b, x, 0);
    ck_assert_int_eq(bad, SG_NO_VALUE);
    ck_assert(sg_rank_of(b, bad) == 0 && sg_dtype_of(b, bad) == SG_FLOAT32);
    ck_assert_int_eq(sg_matmul(b, sg_take(b, bad, x, 0), sg_mean(b, bad, 1)), SG_NO_VALUE);
    assert_refused(b, SG_ERR_INVALID, "cannot reshape (2,) to ()");
}
END_TEST

START_TEST(identities_add_no_nodes) {
    sg_builder *b = new_builder();
    sg_value x = input_of(b, SG_SHAPE(2, 1));
    ck_assert_int_eq(sg_cast(b, x, SG_FLOAT32), x);
    ck_assert_int_eq(sg_swap_axes(b, x, 1, -1), x);
    ck_assert_int_eq(sg_reverse(b, x, SG_AXIS(1)), x);
    ck_assert_int_eq(sg_broadcast(b, x, SG_SHAPE(2, 1)), x);
    ck_assert_int_eq(sg_reduce(b, SG_REDUCE_MAX, x, SG_AXIS(1)), x);
    ck_assert_int_eq(sg_builder_ir(b)->node_count, 1);
    ck_assert_int_eq(sg_drop_axis(b, sg_insert_axis(b, x, 0), 0), x);
    sg_builder_free(b);
}
END_TEST

START_TEST(a_map_runs_on_the_smallest_shape_and_prints) {
    sg_builder *b = new_builder();
    sg_value x = input_of(b, SG_SHAPE(2, 1)), half = sg_full(b, SG_FLOAT32, SG_SHAPE(2, 50), 0.5);
    sg_builder_set_source(b, "scale");
    sg_value y = sg_mul(b, sg_broadcast(b, x, SG_SHAPE(2, 50)), half);
    sg_ir *ir;
    ASSERT_OK(sg_ir_extract(sg_builder_ir(b), &x, 1, &y, 1, &ir));
    sg_text text = {0};
    sg_ir_print(ir, &text);
    ck_assert_str_eq(sg_text_chars(&text), "%0 float32(2, 1) = input index=0\n"
                                           "%1 float32(2, 1) = map %0 {MUL(x0, 0.5)}  # scale\n"
                                           "%2 float32(2, 50) = broadcast %1  # scale\n"
                                           "return %2\n");
    sg_text_release(&text);
    sg_ir_free(ir);
    sg_builder_free(b);
}
END_TEST

static sg_hash identity_of(const char *name, double factor, int unrelated_nodes) {
    sg_builder *b = new_builder();
    while (unrelated_nodes-- > 0) input_of(b, SG_SHAPE(1));
    sg_tensor weight = {{SG_FLOAT32, SG_SHAPE(2)}, (float[]){1, 2}};
    sg_value y = sg_with_scalar(b, SG_FN_MUL, sg_parameter(b, &weight, name), factor);
    sg_value_info info = sg_builder_ir(b)->values[y];
    ck_assert(info.constant);
    sg_builder_free(b);
    return info.identity;
}

START_TEST(an_identity_follows_the_expression_alone) {
    ck_assert(sg_hash_equal(identity_of("w", 2, 0), identity_of("w", 2, 5)));
    ck_assert(!sg_hash_equal(identity_of("w", 2, 0), identity_of("v", 2, 0)));
    ck_assert(!sg_hash_equal(identity_of("w", 2, 0), identity_of("w", 3, 0)));
}
END_TEST

START_TEST(a_stretch_keeps_its_own_checks) {
    sg_builder *b = new_builder();
    sg_value x = input_of(b, SG_SHAPE(2)), other = input_of(b, SG_SHAPE(2)), middle = sg_add(b, x, other);
    sg_check(b, sg_less(b, x, other), "before");
    int32_t second_half = sg_builder_ir(b)->node_count;
    sg_check(b, sg_not(b, middle), "after");
    sg_value y = sg_mul(b, middle, middle);
    sg_ir *whole = finish_ir(b, &y, 1), *part;
    ASSERT_OK(sg_ir_extract_range(whole, second_half, whole->node_count, &middle, 1, &y, 1, &part));
    ASSERT_OK(sg_ir_verify(part));
    ck_assert_int_eq(part->node_count, 4);
    ck_assert_str_eq(part->nodes[2].attrs.check.message, "after");
    sg_ir_free(part);
    ASSERT_FAILS(sg_ir_extract(whole, &x, 1, &y, 1, &part), SG_ERR_INTERNAL, "lacks input 1");
    sg_ir_free(whole);
}
END_TEST

/* %2 = matmul %0, %1; %3 = map %2 */
static sg_ir *small_ir(void) {
    sg_builder *b = new_builder();
    sg_value x = input_of(b, SG_SHAPE(2, 3)), w = floats(b, SG_SHAPE(3, 1), NUMBERS(1, 2, 3));
    return finish_ir(b, (sg_value[]){sg_unary(b, SG_FN_RELU, sg_matmul(b, x, w))}, 1);
}

START_TEST(a_multiply_add_counts_as_two) {
    sg_ir *ir = small_ir();
    ck_assert_double_eq(sg_node_flops(ir, &ir->nodes[1]), 0);
    ck_assert_double_eq(sg_node_flops(ir, &ir->nodes[2]), 12);
    ck_assert_double_eq(sg_node_flops(ir, &ir->nodes[3]), 2);
    sg_ir_free(ir);
}
END_TEST

#define NOTICES(damage, part) \
    do { \
        sg_ir *ir = small_ir(); \
        (damage); \
        ASSERT_FAILS(sg_ir_verify(ir), SG_ERR_INVALID, part); \
        sg_ir_free(ir); \
    } while (0)

START_TEST(the_verifier_notices_damage) {
    static const sg_value later[] = {0, 3};
    static const sg_instruction cast[] = {{SG_FN_OPERAND, SG_FLOAT32}, {SG_FN_CAST, SG_INT8}};
    static const sg_instruction circular[] = {{SG_FN_NEG, SG_FLOAT32}},
                                stray[] = {{SG_FN_OPERAND, SG_FLOAT32, {1}}};
    NOTICES(ir->nodes[2].inputs = later, "node 2 (matmul): input 1 is not defined before it");
    NOTICES(ir->nodes[2].input_count = 1, "wrong number");
    NOTICES(ir->values[2].type.shape.dim[1] = 2, "result 0 should be float32 (2, 1)");
    NOTICES(ir->values[3].constant = true, "constant flag");
    NOTICES(ir->values[1].identity.low ^= 1, "identity");
    NOTICES(ir->nodes[3].first_output = 2, "misnumbered");
    NOTICES(ir->outputs[0] = 4, "output 0");
    NOTICES((ir->nodes[2].expr = (sg_expr){2, cast}), "changes the dtype");
    NOTICES((ir->nodes[1].expr = (sg_expr){2, cast}), "takes no epilogue");
    NOTICES((ir->nodes[3].expr = (sg_expr){1, circular}), "does not precede it");
    NOTICES((ir->nodes[3].expr = (sg_expr){1, stray}), "no operand 1");
}
END_TEST

START_TEST(a_draft_reuses_prunes_and_overflows) {
    sg_expr_builder builder = {0};
    int x = sg_expr_operand(&builder, SG_FLOAT32, 0);
    sg_expr_unary(&builder, SG_FN_EXP, x);
    int negated = sg_expr_unary(&builder, SG_FN_NEG, x);
    ck_assert_int_eq(sg_expr_unary(&builder, SG_FN_NEG, x), negated);
    sg_expr expr = sg_expr_finish(&builder, negated);
    ck_assert_int_eq(expr.count, 2);
    ck_assert_double_eq(sg_expr_evaluate(&expr, &(sg_number){3}).real, -3);
    for (int i = 0; i < SG_MAX_INSTRUCTIONS; i++) {
        ck_assert(!builder.overflowed);
        x = sg_expr_unary(&builder, SG_FN_NEG, x);
    }
    ck_assert(builder.overflowed);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, wrong_operands_are_refused);
    tcase_add_test(tests, sizes_cannot_overflow);
    tcase_add_test(tests, the_first_error_sticks);
    tcase_add_test(tests, identities_add_no_nodes);
    tcase_add_test(tests, a_map_runs_on_the_smallest_shape_and_prints);
    tcase_add_test(tests, an_identity_follows_the_expression_alone);
    tcase_add_test(tests, a_stretch_keeps_its_own_checks);
    tcase_add_test(tests, a_multiply_add_counts_as_two);
    tcase_add_test(tests, the_verifier_notices_damage);
    tcase_add_test(tests, a_draft_reuses_prunes_and_overflows);
}
