/* Maps, checks, gather and scatter. */
#include "trial.h"

static sg_node map_of(sg_fn fn, sg_dtype dtype) {
    return (sg_node){SG_PRIM_MAP, .expr = applied(fn, dtype)};
}

static void try_function(sg_fn fn, sg_dtype dtype) {
    const sg_fn_info *info = sg_fn_describe(fn);
    if (!(sg_dtype_is_float(dtype) ? info->float_form : info->integer_form)) return;
    if (fn == SG_FN_SCRAMBLE && dtype != SG_INT64) return;
    operand x = {dtype, SG_SHAPE(250), .filling = SPECIAL, .low = -3, .high = 3}, inputs[] = {x, x, x};
    if (fn == SG_FN_SELECT) inputs[0].dtype = SG_BOOL;
    TRY("map", map_of(fn, dtype), (operand){info->predicate ? SG_BOOL : dtype, x.shape}, inputs,
        info->operand_count);
}

START_TEST(every_scalar_function) {
    static const sg_dtype dtypes[] = {SG_FLOAT32, SG_FLOAT64, SG_INT8, SG_INT64, SG_UINT64, SG_BOOL};
    for (sg_fn fn = SG_FN_ADD; fn < SG_FN_COUNT; fn++)
        for (size_t i = 0; i < SG_COUNT_OF(dtypes); i++) try_function(fn, dtypes[i]);
    run_trials();
}

START_TEST(casts_saturate_wrap_and_round) {
    static const sg_dtype sources[] = {SG_FLOAT32, SG_FLOAT64, SG_INT64, SG_UINT64};
    for (size_t i = 0; i < SG_COUNT_OF(sources); i++) {
        for (sg_dtype to = SG_FLOAT32; to <= SG_BOOL; to++) {
            sg_expr_builder builder = {0};
            sg_expr cast = sg_expr_finish(
                &builder, sg_expr_cast(&builder, sg_expr_operand(&builder, sources[i], 0), to));
            TRY("map", (sg_node){SG_PRIM_MAP, .expr = cast}, (operand){to, SG_SHAPE(200)},
                INPUTS({sources[i], SG_SHAPE(200), .filling = SPECIAL, .low = -300, .high = 300}));
        }
    }
    run_trials();
}

START_TEST(literals_keep_their_bits) {
    for (sg_dtype dtype = SG_FLOAT32; dtype <= SG_BOOL; dtype++) {
        sg_expr_builder builder = {0};
        sg_number value = sg_dtype_is_unsigned(dtype) ? sg_dtype_highest(dtype) : sg_dtype_lowest(dtype);
        sg_expr fill = sg_expr_finish(&builder, sg_expr_literal(&builder, dtype, value));
        TRY("map", (sg_node){SG_PRIM_MAP, .expr = fill}, (operand){dtype, SG_SHAPE(4099)}, NULL, 0);
    }
    run_trials();
}

START_TEST(maps_take_any_strides) {
    sg_node add = map_of(SG_FN_ADD, SG_FLOAT32);
    for (layout from = 0; from < LAYOUT_COUNT; from++)
        for (layout to = 0; to < LAYOUT_COUNT; to += 2)
            TRY(NULL, add, (operand){F32(3, 14, 5, 13), to},
                INPUTS({F32(3, 14, 5, 13), from},
                       {F32(3, 14, 5, 13), to, .repeated = SG_AXIS(0) | SG_AXIS(3)}));
    TRY("map", add, (operand){SG_FLOAT32}, INPUTS({SG_FLOAT32}, {SG_FLOAT32}));
    TRY("map", add, (operand){F32(40001), .storage = SG_FLOAT16},
        INPUTS({F32(40001), .storage = SG_BFLOAT16}, {F32(40001)}));
    TRY("map", add, (operand){F32(9001), SCATTERED}, INPUTS({F32(9001), SCATTERED}, {F32(9001), SCATTERED}));
    run_trials();
}

START_TEST(copies_transpose) {
    sg_node copy = map_of(SG_FN_NEG, SG_FLOAT32);
    TRY("map_transposing", copy, (operand){F32(2, 45, 7, 10)}, INPUTS({F32(2, 45, 7, 10), CHANNELS_LAST}));
    TRY("map_transposing", copy, (operand){F32(64, 33), COLUMN_MAJOR, .storage = SG_FLOAT16},
        INPUTS({F32(64, 33)}));
    TRY("map", copy, (operand){F32(2, 3, 70, 71), PADDED_CHANNELS, .storage = SG_FLOAT16},
        INPUTS({F32(2, 3, 70, 71)}));
    TRY("map", copy, (operand){F32(2, 3, 30, 31), CHANNELS_LAST}, INPUTS({F32(2, 3, 30, 31)}));
    run_trials();
}

START_TEST(checks_report_their_step) {
    sg_node check = {SG_PRIM_CHECK, .attrs.check = {"false"}};
    TRY("check", check, (operand){0}, INPUTS({SG_BOOL, SG_SHAPE(7, 90), SCATTERED, .low = 1, .high = 2}));
    TRY("check", check, (operand){0}, INPUTS({SG_BOOL, SG_SHAPE(7, 90), SCATTERED, .low = 0, .high = 100}));
    TRY("check", check, (operand){0}, INPUTS({SG_BOOL, .low = 0, .high = 1}));
    run_trials();
}

START_TEST(gather_clamps) {
    sg_node rows = {SG_PRIM_GATHER, .attrs.along = {0}}, middle = {SG_PRIM_GATHER, .attrs.along = {1}};
    TRY("gather", rows, (operand){.storage = SG_FLOAT16},
        INPUTS({F32(50, 96)}, {SG_INT32, SG_SHAPE(40, 96), .repeated = SG_AXIS(1), .low = -5, .high = 55}));
    for (layout l = 0; l < LAYOUT_COUNT; l++)
        TRY("gather", middle, (operand){.layout = l},
            INPUTS({SG_INT16, SG_SHAPE(3, 9, 4), SCATTERED},
                   {SG_INT64, SG_SHAPE(3, 20, 4), l, .filling = SPECIAL, .low = -2, .high = 11}));
    run_trials();
}

START_TEST(scatter_lets_the_last_write_win) {
    sg_node scatter = {SG_PRIM_SCATTER, .attrs.along = {1}};
    static const int64_t counts[] = {0, 12, 70};
    for (size_t i = 0; i < SG_COUNT_OF(counts); i++) {
        const char *name = counts[i] > 32 ? "scatter_claiming" : "scatter_searching";
        sg_shape updates = SG_SHAPE(3, counts[i], 16);
        TRY(name, scatter, (operand){0},
            INPUTS({F32(3, 30, 16)}, {SG_INT32, updates, .repeated = SG_AXIS(2), .low = -3, .high = 33},
                   {SG_FLOAT32, updates}));
        TRY(name, scatter, (operand){.layout = SCATTERED},
            INPUTS({SG_INT8, SG_SHAPE(3, 30, 16), SCATTERED},
                   {SG_INT64, updates, SCATTERED, .filling = SPECIAL, .low = -3, .high = 33},
                   {SG_INT8, updates, SCATTERED}));
    }
    run_trials();
}

START_TEST(offsets_beyond_32_bits) {
    operand bytes = {SG_INT8, SG_SHAPE(2, 40, 48), .far = true},
            halves = {SG_FLOAT16, SG_SHAPE(2, 40, 48), .far = true};
    operand indices = {SG_INT64, bytes.shape, .low = 0, .high = 40};
    sg_window window = {1, {3}, {1}, {1}, {1}, {1}};
    TRY("map", map_of(SG_FN_NEG, SG_INT8), (operand){SG_INT8, bytes.shape}, &bytes, 1);
    TRY("map_transposing", map_of(SG_FN_NEG, SG_INT8), (operand){SG_INT8, bytes.shape, CHANNELS_LAST}, &bytes,
        1);
    TRY(NULL, (sg_node){SG_PRIM_GATHER}, (operand){0}, INPUTS(bytes, indices));
    TRY(NULL, (sg_node){SG_PRIM_SCATTER, .attrs.along = {1}}, (operand){0},
        INPUTS(bytes, indices, {SG_INT8, bytes.shape}));
    TRY(NULL, (sg_node){SG_PRIM_ARG_REDUCE, .attrs.reduce = {SG_AXIS(0), SG_REDUCE_MAX}}, (operand){0},
        &bytes, 1);
    TRY(NULL, (sg_node){SG_PRIM_SCAN, .attrs.along = {2}}, (operand){0}, &bytes, 1);
    TRY(NULL, (sg_node){SG_PRIM_SORT, .attrs.sort = {1, false, 40}}, (operand){0}, &bytes, 1);
    TRY(NULL, (sg_node){SG_PRIM_SORT, .attrs.sort = {1, true, 4}}, (operand){0},
        INPUTS({SG_INT8, SG_SHAPE(2, 300), .far = true}));
    TRY(NULL, (sg_node){SG_PRIM_SOFTMAX, .attrs.softmax = {1}}, (operand){0}, &halves, 1);
    TRY(NULL, (sg_node){SG_PRIM_NORMALIZE, .attrs.normalize = {SG_AXIS(0) | SG_AXIS(2), 0.1}}, (operand){0},
        &halves, 1);
    TRY(NULL, (sg_node){SG_PRIM_POOL, .attrs.pool = {window}}, (operand){0}, &halves, 1);
    TRY(NULL, (sg_node){SG_PRIM_MATMUL}, (operand){0}, INPUTS(bytes, {SG_INT8, SG_SHAPE(2, 48, 9)}));
    TRY(NULL, (sg_node){SG_PRIM_CONV, .attrs.conv = {window, 1}}, (operand){0},
        INPUTS(halves, {SG_FLOAT16, SG_SHAPE(2, 40, 3)}));
    TRY(NULL, (sg_node){SG_PRIM_DECONV, .attrs.conv = {window, 1}}, (operand){0},
        INPUTS(halves, {SG_FLOAT16, SG_SHAPE(40, 9, 3)}));
    TRY(NULL, (sg_node){SG_PRIM_ATTENTION}, (operand){0},
        INPUTS(halves, {SG_FLOAT16, halves.shape}, {SG_FLOAT16, halves.shape}));
    TRY(NULL, (sg_node){SG_PRIM_ROI_POOL, .attrs.roi = {SG_ROI_ALIGN, 1}},
        (operand){SG_FLOAT16, SG_SHAPE(9, 3, 2, 2)},
        INPUTS({SG_FLOAT16, SG_SHAPE(2, 3, 8, 8), .far = true},
               {SG_FLOAT16, SG_SHAPE(9, 5), .filling = BOXES, .low = 0, .high = 6}));
    TRY(NULL, (sg_node){SG_PRIM_NMS, .attrs.nms = {0.1}}, (operand){0},
        INPUTS({F32(2, 50, 4), .filling = BOXES}, {SG_BOOL, SG_SHAPE(2, 50), .far = true},
               {SG_BOOL, SG_SHAPE(2, 50)}));
    TRY(NULL, (sg_node){SG_PRIM_RNN, .attrs.rnn = {SG_RNN_GRU}}, (operand){0},
        INPUTS(halves, {0}, {0}, {SG_FLOAT16, SG_SHAPE(48, 16)}, {SG_FLOAT16, SG_SHAPE(48)},
               {SG_FLOAT16, SG_SHAPE(40, 16)}, {0}, {0}, {0}));
    run_trials();
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, offsets_beyond_32_bits);
    tcase_add_test(tests, every_scalar_function);
    tcase_add_test(tests, casts_saturate_wrap_and_round);
    tcase_add_test(tests, literals_keep_their_bits);
    tcase_add_test(tests, maps_take_any_strides);
    tcase_add_test(tests, copies_transpose);
    tcase_add_test(tests, checks_report_their_step);
    tcase_add_test(tests, gather_clamps);
    tcase_add_test(tests, scatter_lets_the_last_write_win);
}
