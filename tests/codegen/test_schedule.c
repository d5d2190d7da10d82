/* What the schedule decides for the shapes of real networks. */
#include "codegen/schedule/views.h"
#include "ir/emit.h"
#include "ir/passes/passes.h"
#include "schedule_checker.h"
#include "support/testing.h"

static sg_builder *b;
static sg_ir *ir;
static sg_schedule *schedule;

/* What kernels on tensor cores ask for. */
static void gpu_needs(void *context, const sg_ir *graph, const sg_node *node, sg_need *inputs,
                      sg_need *outputs) {
    (void)context;
    bool conv = node->prim == SG_PRIM_CONV;
    if (!conv && node->prim != SG_PRIM_MATMUL && node->prim != SG_PRIM_ATTENTION) return;
    outputs[0].layout = conv ? SG_LAYOUT_UNIT_CHANNELS : SG_LAYOUT_UNIT_LAST;
    for (int32_t i = 0; i < (node->prim == SG_PRIM_ATTENTION ? 3 : 2); i++)
        inputs[i] =
            (sg_need){outputs[0].layout, SG_FLOAT16, conv ? 4 : 8, graph->values[node->inputs[i]].constant};
}

static void cpu_needs(void *context, const sg_ir *graph, const sg_node *node, sg_need *inputs,
                      sg_need *outputs) {
    (void)context;
    (void)graph;
    if (node->prim != SG_PRIM_CONV && node->prim != SG_PRIM_POOL) return;
    inputs[0].layout = outputs[0].layout = SG_LAYOUT_CHANNELS_LAST;
    if (node->prim == SG_PRIM_CONV) inputs[1].packed = true;
}

static const sg_policy gpu = {
    .needs = gpu_needs, .narrow_storage = SG_FLOAT16, .concurrent = true, .buffer_alignment = 256};
static const sg_policy cpu = {.needs = cpu_needs, .buffer_alignment = 64};

static void set_up(void) {
    ASSERT_OK(sg_builder_create(&b));
    ir = NULL;
    schedule = NULL;
}

static void tear_down(void) {
    sg_schedule_free(schedule);
    sg_ir_free(ir);
}

static void plan_unchecked(const sg_policy *policy, unsigned passes, const sg_value *outputs, int count) {
    ASSERT_OK(sg_builder_finish(b, outputs, count, &ir));
    ASSERT_OK(sg_optimize(&ir, passes, NULL, NULL, NULL));
    ASSERT_OK(sg_schedule_create(ir, policy, &schedule));
}

#define PLAN(policy, passes, ...) \
    do { \
        const sg_value results[] = {__VA_ARGS__}; \
        plan_unchecked(policy, passes, results, SG_COUNT_OF(results)); \
        check_schedule(schedule, policy); \
    } while (0)

static const unsigned fused =
    SG_PASS_DROP_DEAD | SG_PASS_COMPOSE_VIEWS | SG_PASS_FUSE_MAPS | SG_PASS_FUSE_EPILOGUES;

/* The steps that the schedule added. */
static int copies(void) {
    int count = 0;
    for (int32_t s = 0; s < schedule->step_count; s++)
        count += schedule->steps[s].outputs[0].value == SG_NO_VALUE;
    return count;
}

/* The number of the nth step of that primitive, copies aside. */
static int32_t find(sg_prim prim, int nth) {
    for (int32_t s = 0; s < schedule->step_count; s++)
        if (schedule->steps[s].node->prim == prim && schedule->steps[s].outputs[0].value != SG_NO_VALUE &&
            nth-- == 0)
            return s;
    ck_abort_msg("too few steps of %s", sg_prim_name(prim));
    return 0;
}

static const sg_view *result_of(sg_prim prim, int nth) {
    return &schedule->steps[find(prim, nth)].outputs[0];
}

static void assert_strides(const sg_view *view, sg_shape strides) {
    ck_assert_int_eq(view->shape.rank, strides.rank);
    for (int axis = 0; axis < strides.rank; axis++) ck_assert_int_eq(view->stride[axis], strides.dim[axis]);
}

static sg_value input(sg_shape shape) {
    return sg_input(b, &(sg_type){SG_FLOAT32, shape});
}

/* Each differs from all others, and takes no memory. */
static sg_value weight(sg_shape shape) {
    sg_value counting = sg_reshape(b, sg_iota(b, SG_FLOAT32, sg_shape_count(&shape)), shape);
    return sg_with_scalar(b, SG_FN_MOD, sg_with_scalar(b, SG_FN_ADD, counting, counting), 2);
}

static sg_window square_window(int64_t size, int64_t stride) {
    return (sg_window){2, {size, size}, {stride, stride}, {1, 1}, {size / 2, size / 2}, {size / 2, size / 2}};
}

static sg_value conv(sg_value x, int64_t filters, int64_t size, int64_t stride) {
    sg_value w = weight(SG_SHAPE(filters, sg_dim_of(b, x, 1), size, size));
    return sg_add(b, sg_conv(b, x, w, &(sg_conv_attrs){square_window(size, stride), 1}),
                  weight(SG_SHAPE(filters, 1, 1)));
}

static sg_value max_pool(sg_value x, int64_t stride) {
    return sg_pool(b, x, &(sg_pool_attrs){square_window(3, stride), SG_POOL_MAX});
}

static sg_value relu(sg_value x) {
    return sg_unary(b, SG_FN_RELU, x);
}

static sg_value dense(sg_value x, int64_t units) {
    return sg_add(b, sg_matmul(b, x, weight(SG_SHAPE(sg_dim_of(b, x, -1), units))), weight(SG_SHAPE(units)));
}

static sg_value flatten(sg_value x) {
    return sg_reshape(b, x, SG_SHAPE(sg_dim_of(b, x, 0), SG_UNKNOWN));
}

static sg_value resnet50(int64_t batch) {
    sg_value x = max_pool(relu(conv(input(SG_SHAPE(batch, 3, 224, 224)), 64, 7, 2)), 2);
    const int depths[] = {3, 4, 6, 3};
    for (int stage = 0; stage < 4; stage++) {
        for (int block = 0; block < depths[stage]; block++) {
            int64_t width = 64 << stage, stride = stage > 0 && block == 0 ? 2 : 1;
            sg_value shortcut = block == 0 ? conv(x, 4 * width, 1, stride) : x;
            sg_value y = relu(conv(relu(conv(x, width, 1, 1)), width, 3, stride));
            x = relu(sg_add(b, conv(y, 4 * width, 1, 1), shortcut));
        }
    }
    return dense(flatten(sg_mean(b, x, SG_AXIS(2) | SG_AXIS(3))), 1000);
}

START_TEST(resnet_copies_only_its_image_and_fits_16_mb) {
    PLAN(_i % 2 ? &gpu : &cpu, _i / 2 ? fused : 0, resnet50(1));
    ck_assert_int_eq(copies(), 1);
    ck_assert_uint_lt(schedule->arena_bytes, 16000000);
}
END_TEST

START_TEST(resnet_is_narrow_between_its_ends) {
    PLAN(&gpu, fused, resnet50(4));
    ck_assert_int_eq(copies(), 1);
    const sg_view *image = &schedule->steps[find(SG_PRIM_CONV, 0)].inputs[0];
    assert_strides(image, SG_SHAPE(224 * 224 * 4, 1, 224 * 4, 4));
    for (int32_t s = 0; s < schedule->step_count; s++)
        ck_assert_int_eq(schedule->steps[s].outputs[0].dtype,
                         s == schedule->step_count - 1 ? SG_FLOAT32 : SG_FLOAT16);
}
END_TEST

START_TEST(a_shortcut_runs_beside_its_block) {
    PLAN(&gpu, fused, resnet50(_i ? 32 : 1));
    int shortcuts = 0;
    for (int n = 1; n < 51; n++) {
        const sg_step *step = &schedule->steps[find(SG_PRIM_CONV, n)], *next = step + 1;
        if (next->inputs[0].buffer != step->inputs[0].buffer) continue;
        shortcuts++;
        int32_t s = find(SG_PRIM_CONV, n);
        ck_assert(!must_follow(schedule, s, s + 1) && !must_follow(schedule, s, s + 2) &&
                  must_follow(schedule, s, s + 3));
    }
    ck_assert_int_eq(shortcuts, 4);
}
END_TEST

static sg_value inception_block(sg_value x) {
    sg_value stem = conv(x, 8, 1, 1), split[] = {conv(stem, 4, 1, 1), conv(stem, 4, 3, 1)};
    sg_value branches[] = {conv(x, 4, 1, 1), sg_concat(b, split, 2, 1), max_pool(x, 1)};
    return sg_concat(b, branches, 3, 1);
}

START_TEST(nested_concats_are_written_in_place) {
    sg_value x = inception_block(inception_block(conv(input(SG_SHAPE(2, 3, 5, 5)), 8, 3, 1)));
    PLAN(&gpu, fused, conv(x, 4, 5, 5));
    ck_assert_int_eq(copies(), 1);
    ck_assert(!must_follow(schedule, find(SG_PRIM_CONV, 2), find(SG_PRIM_CONV, 3)));
}
END_TEST

START_TEST(detection_heads_write_the_output_side_by_side) {
    sg_value x = input(SG_SHAPE(2, 4, 32, 32)), heads[4];
    for (int i = 0; i < 4; i++) {
        x = conv(conv(x, 16, 1, 1), 16, 3, 2);
        heads[i] = flatten(sg_move_axis(b, conv(x, 12, 3, 1), 1, 3));
    }
    PLAN(&gpu, fused, sg_concat(b, heads, 4, 1));
    ck_assert_int_eq(copies(), 1);
    for (int head = 2; head < 12; head += 3) {
        ck_assert_int_eq(schedule->buffers[result_of(SG_PRIM_CONV, head)->buffer].kind, SG_BUFFER_OUTPUT);
        for (int later = head + 1; later < 12; later++)
            ck_assert(!must_follow(schedule, find(SG_PRIM_CONV, head), find(SG_PRIM_CONV, later)));
    }
}
END_TEST

static sg_value attention(sg_value x) {
    sg_value qkv = sg_reshape(b, dense(x, 3 * 64), SG_SHAPE(2, 10, 3 * 4, 16)), operands[3];
    for (int i = 0; i < 3; i++) operands[i] = sg_swap_axes(b, sg_slice_axis(b, qkv, 2, 4 * i, 4), 1, 2);
    sg_value y = sg_emit(
        b, &(sg_node){.prim = SG_PRIM_ATTENTION, .input_count = 3, .operand_start = 3, .inputs = operands},
        NULL);
    return dense(sg_reshape(b, sg_swap_axes(b, y, 1, 2), SG_SHAPE(2, 10, 64)), 64);
}

START_TEST(a_transformer_has_no_copies) {
    sg_value tokens = sg_with_scalar(b, SG_FN_SUB, input(SG_SHAPE(2, 10)), 1);
    sg_value x = sg_add(b, sg_take(b, weight(SG_SHAPE(5000, 64)), tokens, 0), weight(SG_SHAPE(10, 64)));
    for (int layer = 0; layer < 2; layer++) {
        x = sg_normalize(b, x, SG_AXIS(2), 1e-5);
        x = sg_add(b, x, attention(x));
    }
    PLAN(&gpu, _i ? fused : 0, sg_normalize(b, x, SG_AXIS(2), 1e-5));
    ck_assert_int_eq(copies(), 0);
    ck_assert_int_ne(result_of(SG_PRIM_MAP, 0)->dtype, SG_FLOAT16);
    ck_assert_int_eq(result_of(SG_PRIM_GATHER, 0)->dtype, SG_FLOAT16);
    ck_assert_int_eq(result_of(SG_PRIM_MATMUL, 1)->dtype, SG_FLOAT16);
    ck_assert_int_eq(result_of(SG_PRIM_MATMUL, 3)->dtype, SG_FLOAT32);
    assert_strides(result_of(SG_PRIM_ATTENTION, 0), SG_SHAPE(640, 16, 64, 1));
}
END_TEST

START_TEST(what_decides_an_order_or_a_region_stays_wide) {
    sg_value features = conv(input(SG_SHAPE(1, 8, 5, 5)), 8, 1, 1);
    sg_value boxes = sg_unary(b, SG_FN_EXP, sg_reshape(b, conv(features, 4, 1, 1), SG_SHAPE(20, 5)));
    sg_value order = sg_sort(b, sg_reshape(b, conv(features, 4, 3, 1), SG_SHAPE(100)), 0, true, 3).positions;
    sg_value regions = sg_roi_pool(b, features, sg_take(b, boxes, order, 0), 2, 2,
                                   &(sg_roi_attrs){.kind = SG_ROI_MAX, .scale = 1});
    PLAN(&gpu, fused, dense(flatten(regions), 8));
    ck_assert_int_eq(result_of(SG_PRIM_CONV, 0)->dtype, SG_FLOAT16);
    ck_assert_int_eq(result_of(SG_PRIM_ROI_POOL, 0)->dtype, SG_FLOAT16);
    for (int32_t s = find(SG_PRIM_CONV, 1); s < find(SG_PRIM_ROI_POOL, 0); s++)
        ck_assert_int_ne(schedule->steps[s].outputs[0].dtype, SG_FLOAT16);
}
END_TEST

START_TEST(lengths_and_sums_of_squares_stay_wide) {
    sg_value x = dense(input(SG_SHAPE(4, 8)), 8),
             lengths = sg_with_scalar(b, SG_FN_SUB, input(SG_SHAPE(4, 1)), 1);
    sg_value norm = sg_unary(b, SG_FN_SQRT, sg_reduce(b, SG_REDUCE_SUM, sg_mul(b, x, x), SG_AXIS(1)));
    sg_value kept = sg_less(b, sg_iota(b, SG_FLOAT32, 8), lengths);
    PLAN(&gpu, 0, dense(sg_select(b, kept, sg_div(b, x, norm), x), 8));
    const sg_value wide[] = {lengths, norm, norm - 1, norm - 2};
    int seen = 0;
    for (int32_t s = 0; s < schedule->step_count; s++)
        for (size_t i = 0; i < SG_COUNT_OF(wide); i++)
            seen += schedule->steps[s].outputs[0].value == wide[i] &&
                    schedule->steps[s].outputs[0].dtype == SG_FLOAT32;
    ck_assert_int_eq(seen, 4);
}
END_TEST

START_TEST(one_copy_serves_all_consumers) {
    sg_value x = input(SG_SHAPE(1, 3, 3, 3));
    PLAN(&gpu, fused, conv(x, 4, 3, 3), conv(x, 5, 3, 3), conv(x, 6, 1, 3));
    ck_assert_int_eq(copies(), 1);
    check_results(schedule);
}
END_TEST

START_TEST(a_reshape_on_the_way_out_is_copied_once) {
    PLAN(&cpu, fused, flatten(conv(relu(input(SG_SHAPE(2, 3, 4, 4))), 4, 3, 1)));
    ck_assert_int_eq(copies(), 1);
    check_results(schedule);
}
END_TEST

START_TEST(evenly_spaced_copies_are_one_step) {
    enum { CLASSES = 12 };
    sg_value scores = relu(input(SG_SHAPE(2, 5, CLASSES))), boxes = input(SG_SHAPE(2, 5, 4)), rows[CLASSES];
    for (int i = 0; i < CLASSES; i++)
        rows[i] = sg_concat(b, (sg_value[]){sg_slice_axis(b, scores, 2, i, 1), boxes}, 2, 2);
    PLAN(&gpu, 0, sg_concat(b, rows, CLASSES, 1));
    ck_assert_int_eq(copies(), 2);
    check_results(schedule);
}
END_TEST

START_TEST(a_map_overwrites_only_a_dying_operand) {
    sg_value x = relu(input(SG_SHAPE(16, 16))), y = relu(relu(x));
    PLAN(&cpu, 0, relu(sg_add(b, sg_add(b, y, sg_swap_axes(b, y, 0, 1)), x)));
    const int32_t expected[] = {-1, -1, 0, -1, 0, -1};
    ck_assert_int_eq(schedule->step_count, SG_COUNT_OF(expected));
    for (int32_t s = 0; s < schedule->step_count; s++)
        ck_assert_int_eq(schedule->steps[s].overwritten_input, expected[s]);
    check_results(schedule);
}
END_TEST

/* Every slice of the concat depends on every part, yet the waits must not multiply. */
START_TEST(wide_graphs_stay_linear) {
    int parts = _i / 2 ? 25000 : 150;
    sg_value x = input(SG_SHAPE(parts, 3)), *values = sg_builder_scratch(b, (size_t)parts, sizeof *values);
    ck_assert_ptr_nonnull(values);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < parts; i++)
            values[i] = sg_scan(b, sg_scan(b, sg_slice_axis(b, x, 0, i, 1), 1), 1);
        x = sg_concat(b, values, parts, 0);
    }
    const sg_policy *policy = _i % 2 ? &gpu : &cpu;
    plan_unchecked(policy, 0, &x, 1);
    ck_assert_int_eq(schedule->step_count, 4 * parts);
    int64_t waits = 0;
    for (int32_t s = 0; s < schedule->step_count; s++) waits += schedule->steps[s].after_count;
    ck_assert_int_le(waits, 3 * schedule->step_count);
    if (parts > 1000) return;
    check_schedule(schedule, policy);
    check_results(schedule);
}
END_TEST

START_TEST(concurrency_at_most_doubles_the_arena) {
    enum { BRANCHES = 40, BYTES = 4 << 20 };
    sg_value x = input(SG_SHAPE(BYTES / 4)), sums[BRANCHES];
    for (int i = 0; i < BRANCHES; i++) sums[i] = sg_reduce(b, SG_REDUCE_SUM, sg_scan(b, x, 0), SG_AXIS(0));
    PLAN(&gpu, 0, sg_concat(b, sums, BRANCHES, 0));
    ck_assert_uint_eq(schedule->arena_bytes, 2 * BYTES + (4 << 20));
    /* The three places are taken in turn, so that three branches always run at once. */
    for (int i = 2; i < BRANCHES; i++)
        ck_assert(!must_follow(schedule, 2 * i - 2, 2 * i) && !must_follow(schedule, 2 * i - 4, 2 * i));
}
END_TEST

START_TEST(steps_are_printed_and_weighed) {
    sg_builder_set_source(b, "sum");
    sg_value x = input(SG_SHAPE(2, 3));
    PLAN(&cpu, 0, sg_add(b, x, sg_slice_axis(b, x, 0, 1, 1)));
    sg_text text = {0};
    sg_schedule_print(schedule, &text);
    ck_assert_str_eq(sg_text_chars(&text), "1 steps, an arena of 0 bytes\n"
                                           "0: map of sum\n"
                                           "    reads float32(2, 3) at input 0 + 0, strides 3 1\n"
                                           "    reads float32(2, 3) at input 0 + 3, strides 0 1\n"
                                           "    writes float32(2, 3) at output 0 + 0, strides 3 1\n");
    sg_text_release(&text);
    ck_assert_double_eq(sg_step_bytes(&schedule->steps[0]), (6 + 3 + 6) * sizeof(float));
}
END_TEST

START_TEST(layouts_are_recognised) {
    sg_builder_free(b);
    const struct {
        int64_t stride[3];
        const char *has; /* by sg_layout */
    } cases[] = {
        {{12, 4, 1}, "111001"}, {{12, 1, 3}, "110110"}, {{1, 2, 6}, "110000"},   {{40, 8, 1}, "100001"},
        {{0, 1, 5}, "100010"},  {{4, 0, 1}, "100001"},  {{-12, 4, 1}, "100000"}, {{24, 8, 2}, "100000"},
    };
    for (size_t i = 0; i < SG_COUNT_OF(cases); i++) {
        sg_view view = {.shape = SG_SHAPE(2, 3, 4)};
        memcpy(view.stride, cases[i].stride, sizeof cases[i].stride);
        for (int layout = 0; layout <= SG_LAYOUT_UNIT_LAST; layout++)
            ck_assert_msg(sg_view_meets(&view, &(sg_need){(sg_layout)layout}) ==
                              (cases[i].has[layout] == '1'),
                          "case %zu, layout %d", i, layout);
    }
}
END_TEST

START_TEST(simplified_views_merge_what_all_allow) {
    sg_builder_free(b);
    sg_view views[] = {{.shape = SG_SHAPE(2, 3, 1, 4, 5), .stride = {60, 1, 7, 15, 3}},
                       {.shape = SG_SHAPE(2, 3, 1, 4, 5), .stride = {0, 1, 0, 0, 0}}};
    sg_views_simplify(views, 2);
    ck_assert(sg_shape_equal(&views[0].shape, &SG_SHAPE(40, 3)) &&
              sg_shape_equal(&views[1].shape, &SG_SHAPE(40, 3)));
    assert_strides(&views[0], SG_SHAPE(3, 1));
    assert_strides(&views[1], SG_SHAPE(0, 1));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, resnet_copies_only_its_image_and_fits_16_mb, 0, 4);
    tcase_add_test(tests, resnet_is_narrow_between_its_ends);
    tcase_add_loop_test(tests, a_shortcut_runs_beside_its_block, 0, 2);
    tcase_add_test(tests, nested_concats_are_written_in_place);
    tcase_add_test(tests, detection_heads_write_the_output_side_by_side);
    tcase_add_loop_test(tests, a_transformer_has_no_copies, 0, 2);
    tcase_add_test(tests, what_decides_an_order_or_a_region_stays_wide);
    tcase_add_test(tests, lengths_and_sums_of_squares_stay_wide);
    tcase_add_test(tests, one_copy_serves_all_consumers);
    tcase_add_test(tests, a_reshape_on_the_way_out_is_copied_once);
    tcase_add_test(tests, evenly_spaced_copies_are_one_step);
    tcase_add_test(tests, a_map_overwrites_only_a_dying_operand);
    tcase_add_loop_test(tests, wide_graphs_stay_linear, 0, 4);
    tcase_add_test(tests, concurrency_at_most_doubles_the_arena);
    tcase_add_test(tests, steps_are_printed_and_weighed);
    tcase_add_test(tests, layouts_are_recognised);
    tcase_add_test(tests, simplified_views_merge_what_all_allow);
}
