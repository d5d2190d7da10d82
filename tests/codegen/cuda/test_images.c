/* Pooling, resampling, regions and non-maximum suppression. */
#include "trial.h"

START_TEST(pooling) {
    static const sg_window square = {2, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}},
                           whole = {2, {7, 7}, {1, 1}, {1, 1}};
    static const sg_window past_the_edge = {1, {2}, {3}, {1}, {3}, {4}};
    static const sg_window cube = {3, {2, 3, 4}, {1, 2, 1}, {1, 1, 1}, {0, 1, 2}, {1, 0, 2}};
    for (sg_pool_kind kind = SG_POOL_MAX; kind <= SG_POOL_MEAN_PADDED; kind++) {
        operand narrow = {.layout = CHANNELS_LAST, .storage = SG_FLOAT16};
        TRY("pool",
            (sg_node){SG_PRIM_POOL, .expr = applied(SG_FN_RELU, SG_FLOAT32), .attrs.pool = {square, kind}},
            narrow, INPUTS({F32(2, 32, 12, 11), CHANNELS_LAST, .storage = SG_FLOAT16}));
        TRY("rows_across", (sg_node){SG_PRIM_POOL, .attrs.pool = {whole, kind}}, narrow,
            INPUTS({F32(2, 32, 7, 7), CHANNELS_LAST}));
        TRY(NULL, (sg_node){SG_PRIM_POOL, .attrs.pool = {whole, kind}}, (operand){0},
            INPUTS({SG_INT8, SG_SHAPE(2, 3, 7, 7)}));
        TRY("pool", (sg_node){SG_PRIM_POOL, .attrs.pool = {past_the_edge, kind}}, (operand){0},
            INPUTS({F32(9, 9, 8), .filling = SPECIAL}));
        TRY("pool", (sg_node){SG_PRIM_POOL, .attrs.pool = {cube, kind}}, (operand){.layout = SCATTERED},
            INPUTS({SG_FLOAT64, SG_SHAPE(2, 2, 3, 5, 4), SCATTERED}));
    }
    run_trials();
}

START_TEST(resampling) {
    sg_node node = {SG_PRIM_RESAMPLE, .attrs.resample = {{0.4, 1.3}, {-0.3, 0.15}}};
    for (layout l = 0; l < LAYOUT_COUNT; l++)
        TRY("resample", node, (operand){F32(2, 8, 15, 6), l}, INPUTS({F32(2, 8, 6, 7), l}));
    run_trials();
}

START_TEST(region_pooling) {
    static const sg_roi_attrs kinds[] = {{SG_ROI_MAX, 0.5},           {SG_ROI_MEAN, 0.5, .groups = {2, 2}},
                                         {SG_ROI_MEAN, 0.25},         {SG_ROI_ALIGN, 0.5},
                                         {SG_ROI_ALIGN, 0.5, 0.5, 2}, {SG_ROI_ALIGN, 0.5, .groups = {2, 2}}};
    for (size_t i = 0; i < SG_COUNT_OF(kinds); i++)
        for (layout l = CHANNELS_LAST; l <= SCATTERED; l += SCATTERED - CHANNELS_LAST)
            TRY("roi_pool", (sg_node){SG_PRIM_ROI_POOL, .attrs.roi = kinds[i]},
                (operand){F32(24, kinds[i].groups[0] ? 2 : 8, 4, 3), l},
                INPUTS({F32(2, 8, 11, 12), l}, {F32(24, 5), l, .filling = BOXES, .low = -6, .high = 24}));
    run_trials();
}

static void try_nms(sg_nms_attrs attrs, int64_t boxes, double invalid_share, sg_dtype classes, layout l) {
    TRY("nms", (sg_node){SG_PRIM_NMS, .attrs.nms = attrs}, (operand){.layout = l},
        INPUTS({F32(2, boxes, 4), l, .filling = BOXES, .low = 0, .high = 40},
               {SG_BOOL, SG_SHAPE(2, boxes), l, .low = 1 - invalid_share, .high = 2 - invalid_share},
               {classes, SG_SHAPE(2, boxes), l, .filling = WHOLE, .low = 0, .high = 3}));
}

START_TEST(suppression) {
    try_nms((sg_nms_attrs){0.1}, 20, 0.1, SG_FLOAT32, SCATTERED);
    try_nms((sg_nms_attrs){0, true}, 90, 0.1, SG_INT64, ROW_MAJOR);
    try_nms((sg_nms_attrs){0.3, false, 1}, 900, 0.2, SG_INT32, ROW_MAJOR);
    try_nms((sg_nms_attrs){0.3, .keep_at_most = 200}, 900, 0, SG_FLOAT64, COLUMN_MAJOR);
    try_nms((sg_nms_attrs){0.01}, 1500, 0.99, SG_BOOL, ROW_MAJOR);
    try_nms((sg_nms_attrs){0.5}, 40, 1, SG_INT32, ROW_MAJOR);
    run_trials();
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, pooling);
    tcase_add_test(tests, resampling);
    tcase_add_test(tests, region_pooling);
    tcase_add_test(tests, suppression);
}
