/* Reductions, scans, softmax, normalisation and sorting. */
#include "trial.h"

/* Rows along axis 1 that take each path: short, held in registers, read again, and split among blocks. */
static const struct {
    const char *implementation;
    int64_t before, length, after;
    layout layout;
} paths[] = {
    {"rows", 37, 5, 1},          {"rows", 3, 768, 1},         {"rows", 5, 2501, 1},
    {"rows_split", 2, 40000, 1}, {"rows_across", 2, 49, 64},  {"rows_across", 1, 21, 8200},
    {"rows_split", 1, 9001, 3},  {NULL, 3, 70, 5, SCATTERED},
};

static void try_paths(sg_node node, operand x) {
    for (size_t i = 0; i < SG_COUNT_OF(paths); i++) {
        x.shape = SG_SHAPE(paths[i].before, paths[i].length, paths[i].after);
        x.layout = paths[i].layout;
        TRY(paths[i].implementation, node, (operand){.layout = x.layout}, &x, 1);
    }
}

static sg_node reduce(sg_prim prim, sg_reduction kind, sg_axes axes) {
    return (sg_node){prim, .attrs.reduce = {axes, kind}};
}

START_TEST(reductions) {
    try_paths(reduce(SG_PRIM_REDUCE, SG_REDUCE_SUM, SG_AXIS(1)),
              (operand){SG_FLOAT32, .low = -0.5, .high = 1});
    for (sg_reduction kind = SG_REDUCE_SUM; kind <= SG_REDUCE_MIN; kind++) {
        sg_node node = reduce(SG_PRIM_REDUCE, kind, SG_AXIS(0) | SG_AXIS(2));
        static const sg_dtype dtypes[] = {SG_FLOAT64, SG_FLOAT16, SG_INT8, SG_UINT64, SG_BOOL};
        for (size_t i = 0; i < SG_COUNT_OF(dtypes); i++)
            TRY(NULL, node, (operand){0}, INPUTS({dtypes[i], SG_SHAPE(2, 40, 3), (layout)i}));
        TRY(NULL, node, (operand){0}, INPUTS({F32(0, 5, 3)}));
        TRY(NULL, node, (operand){0}, INPUTS({F32(2, 300, 1), .filling = SPECIAL}));
    }
    sg_node scaled = reduce(SG_PRIM_REDUCE, SG_REDUCE_SUM, SG_AXIS(2) | SG_AXIS(3));
    scaled.expr = applied(SG_FN_MUL, SG_FLOAT32);
    TRY("rows_across", scaled, (operand){.storage = SG_FLOAT16},
        INPUTS({F32(2, 64, 7, 7), CHANNELS_LAST, .storage = SG_FLOAT16},
               {F32(2, 64, 1, 1), .repeated = SG_AXIS(0)}));
    run_trials();
}

START_TEST(arg_reductions_take_the_first) {
    try_paths(reduce(SG_PRIM_ARG_REDUCE, SG_REDUCE_MAX, SG_AXIS(1)),
              (operand){SG_FLOAT32, .filling = WHOLE, .low = -90, .high = 90});
    for (sg_reduction kind = SG_REDUCE_MAX; kind <= SG_REDUCE_MIN; kind++) {
        sg_node node = reduce(SG_PRIM_ARG_REDUCE, kind, SG_AXIS(1));
        TRY(NULL, node, (operand){0}, INPUTS({SG_FLOAT64, SG_SHAPE(90, 40), .filling = SPECIAL}));
        TRY(NULL, node, (operand){0}, INPUTS({F32(900, 2), .filling = SPECIAL}));
        TRY(NULL, node, (operand){0}, INPUTS({SG_BOOL, SG_SHAPE(90, 3)}));
    }
    run_trials();
}

START_TEST(scans) {
    sg_node scan = {SG_PRIM_SCAN, .attrs.along = {1}};
    try_paths(scan, (operand){SG_INT32});
    TRY(NULL, scan, (operand){0}, INPUTS({F32(3, 1000), .low = 0, .high = 1}));
    TRY(NULL, scan, (operand){0}, INPUTS({F32(90, 3), .filling = SPECIAL, .low = 0, .high = 1}));
    TRY(NULL, scan, (operand){0}, INPUTS({SG_UINT8, SG_SHAPE(3, 1000)}));
    run_trials();
}

START_TEST(softmax) {
    try_paths((sg_node){SG_PRIM_SOFTMAX, .attrs.softmax = {1}},
              (operand){SG_FLOAT32, .low = 195, .high = 200});
    for (int log = 0; log < 2; log++) {
        sg_node node = {SG_PRIM_SOFTMAX, .attrs.softmax = {1, log}};
        TRY("rows", node, (operand){0}, INPUTS({SG_FLOAT64, SG_SHAPE(900, 2), .filling = SPECIAL}));
        TRY("rows", node, (operand){0}, INPUTS({SG_FLOAT16, SG_SHAPE(4, 1000)}));
        /* Nearly all of these round to minus infinity, as a mask's do. */
        TRY("rows_split", node, (operand){0},
            INPUTS({F32(1, 20001), .storage = SG_FLOAT16, .low = -3e8, .high = 0}));
    }
    run_trials();
}

START_TEST(normalisation) {
    try_paths((sg_node){SG_PRIM_NORMALIZE, .attrs.normalize = {SG_AXIS(1), 1e-5}},
              (operand){SG_FLOAT32, .low = 0, .high = 5});
    sg_node node = {SG_PRIM_NORMALIZE, .expr = applied(SG_FN_MUL, SG_FLOAT32),
                    .attrs.normalize = {SG_AXIS(2) | SG_AXIS(3), 0.01}};
    for (layout l = 0; l < LAYOUT_COUNT; l++)
        TRY(NULL, node, (operand){.layout = l, .storage = SG_BFLOAT16},
            INPUTS({F32(2, 16, 9, 8), l, .storage = SG_FLOAT16},
                   {F32(2, 16, 9, 8), .repeated = ~SG_AXIS(1)}));
    run_trials();
}

static sg_node sort(bool descending, int64_t count) {
    return (sg_node){SG_PRIM_SORT, .attrs.sort = {1, descending, count}};
}

START_TEST(sorts_are_stable) {
    static const sg_dtype dtypes[] = {SG_FLOAT32, SG_FLOAT64, SG_FLOAT16, SG_INT8,
                                      SG_UINT32,  SG_INT64,   SG_BOOL};
    for (size_t i = 0; i < SG_COUNT_OF(dtypes); i++)
        TRY("sort", sort(i % 2, 37 - (int64_t)i), (operand){.layout = SCATTERED},
            INPUTS({dtypes[i], SG_SHAPE(3, 37, 3), SCATTERED, .filling = SPECIAL}));
    TRY("sort", sort(false, 1), (operand){0}, INPUTS({F32(70, 1)}));
    TRY("sort", sort(true, 2048), (operand){0}, INPUTS({F32(2, 2048)}));
    TRY("sort_merging", sort(false, 9000), (operand){0}, INPUTS({F32(2, 9000), .filling = SPECIAL}));
    TRY("sort_merging", sort(true, 1500), (operand){0}, INPUTS({SG_INT64, SG_SHAPE(1, 4096)}));
    run_trials();
}

START_TEST(top_k_selects) {
    TRY("sort_selecting", sort(true, 5), (operand){0}, INPUTS({F32(3, 1000)}));
    TRY("sort_selecting", sort(false, 1), (operand){0}, INPUTS({SG_INT8, SG_SHAPE(2, 300, 2)}));
    TRY("sort_selecting", sort(true, 400), (operand){0},
        INPUTS({F32(2, 49200), .filling = WHOLE, .low = -1, .high = 0.005}));
    TRY("sort_selecting", sort(true, 1024), (operand){0},
        INPUTS({SG_FLOAT64, SG_SHAPE(1, 70001), .filling = SPECIAL}));
    run_trials();
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, reductions);
    tcase_add_test(tests, arg_reductions_take_the_first);
    tcase_add_test(tests, scans);
    tcase_add_test(tests, softmax);
    tcase_add_test(tests, normalisation);
    tcase_add_test(tests, sorts_are_stable);
    tcase_add_test(tests, top_k_selects);
}
