/* Matrix products, convolutions, attention and recurrent layers. */
#include "trial.h"

static void try_matmul(const char *name, int64_t rows, int64_t depth, int64_t columns, layout left,
                       layout right) {
    TRY(name, (sg_node){SG_PRIM_MATMUL, .expr = applied(SG_FN_ADD, SG_FLOAT32)}, (operand){.layout = left},
        INPUTS({F32(rows, depth), left}, {F32(depth, columns), right},
               {F32(rows, columns), .repeated = SG_AXIS(0)}));
}

START_TEST(matrix_products) {
    for (layout right = ROW_MAJOR; right <= SCATTERED; right += 2) {
        try_matmul("product_tiled", 68, 36, 44, SCATTERED - right, right);
        try_matmul("product_narrow", 3, 200, 52, ROW_MAJOR, right);
    }
    try_matmul("product_tiled", 200, 20, 136, ROW_MAJOR, COLUMN_MAJOR);
    try_matmul("product_tiled_split", 20, 600, 21, ROW_MAJOR, ROW_MAJOR);
    try_matmul("product_narrow", 70, 100, 2, ROW_MAJOR, ROW_MAJOR);
    try_matmul("product_narrow_split", 2, 9001, 1, ROW_MAJOR, COLUMN_MAJOR);
    try_matmul("product_narrow_split", 1, 3000, 16, ROW_MAJOR, ROW_MAJOR);
    try_matmul("product_narrow", 3, 0, 4, ROW_MAJOR, ROW_MAJOR);
    try_matmul("product_tiled", 9, 0, 9, ROW_MAJOR, ROW_MAJOR);
    static const sg_dtype dtypes[] = {SG_FLOAT64, SG_FLOAT16, SG_INT8, SG_INT64};
    for (size_t i = 0; i < SG_COUNT_OF(dtypes); i++)
        for (int64_t rows = 2; rows < 40; rows += 31)
            TRY(NULL, (sg_node){SG_PRIM_MATMUL}, (operand){0},
                INPUTS({dtypes[i], SG_SHAPE(2, 3, rows, 20), (layout)i},
                       {dtypes[i], SG_SHAPE(2, 3, 20, 12), .repeated = SG_AXIS(0)}));
    run_trials();
}

static const struct {
    sg_shape x, weight; /* the weight's as a forward convolution's */
    sg_conv_attrs attrs;
} layers[] = {
    {{4, {2, 8, 9, 7}}, {4, {12, 8, 3, 3}}, {{2, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1}},
    {{4, {1, 3, 12, 13}}, {4, {20, 3, 5, 4}}, {{2, {5, 4}, {2, 3}, {1, 1}, {2, 0}, {1, 2}}, 1}},
    {{4, {1, 64, 4, 4}}, {4, {8, 64, 3, 3}}, {{2, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1}},
    {{4, {2, 6, 8, 8}}, {4, {6, 1, 3, 3}}, {{2, {3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}}, 6}},
    {{4, {2, 32, 1, 1}}, {4, {12, 32, 1, 1}}, {{2, {1, 1}, {1, 1}, {1, 1}}, 1}},
    {{3, {2, 12, 21}}, {3, {18, 6, 3}}, {{1, {3}, {2}, {3}, {1}, {4}}, 2}},
    {{5, {1, 4, 5, 4, 6}},
     {5, {6, 4, 2, 3, 1}},
     {{3, {2, 3, 1}, {1, 1, 2}, {2, 1, 1}, {0, 1, 0}, {1, 1, 0}}, 1}},
};

static void try_layers(sg_prim prim) {
    for (size_t i = 0; i < SG_COUNT_OF(layers); i++) {
        sg_shape weight = layers[i].weight;
        if (prim == SG_PRIM_DECONV) {
            weight.dim[1] = weight.dim[0] / layers[i].attrs.groups;
            weight.dim[0] = layers[i].x.dim[1];
        }
        sg_node node = {prim, .attrs.conv = layers[i].attrs};
        sg_dtype other = i % 2 ? SG_FLOAT64 : SG_FLOAT16;
        layout odd = i % 2 ? ROW_MAJOR : SCATTERED;
        TRY(NULL, node, (operand){.layout = odd}, INPUTS({other, layers[i].x, odd}, {other, weight, odd}));
        node.expr = applied(SG_FN_RELU, SG_FLOAT32);
        bool packed = i != 2 && i != 3;
        TRY(NULL, node, (operand){.layout = CHANNELS_LAST},
            INPUTS({SG_FLOAT32, layers[i].x, CHANNELS_LAST},
                   {SG_FLOAT32, weight, packed ? ROW_MAJOR : CHANNELS_LAST, .constant = packed}));
    }
}

START_TEST(convolutions) {
    try_layers(SG_PRIM_CONV);
    TRY("product_tiled",
        (sg_node){SG_PRIM_CONV, .expr = applied(SG_FN_ADD, SG_FLOAT32), .attrs.conv = layers[5].attrs},
        (operand){0}, INPUTS({F32(2, 12, 21)}, {F32(18, 6, 3)}, {F32(2, 18, 10), SCATTERED}));
    run_trials();
}

START_TEST(transposed_convolutions) {
    try_layers(SG_PRIM_DECONV);
    sg_conv_attrs widened = {{1, {2}, {3}, {1}, {1}, {-2}}, 2};
    TRY("product_tiled",
        (sg_node){SG_PRIM_DECONV, .expr = applied(SG_FN_ADD, SG_FLOAT32), .attrs.conv = widened},
        (operand){0}, INPUTS({F32(2, 4, 7)}, {F32(4, 8, 2)}, {F32(2, 16, 21), SCATTERED}));
    run_trials();
}

static operand codes(sg_dtype dtype, sg_shape shape, layout order) {
    double low = dtype == SG_INT8 ? -128 : 0;
    return (operand){dtype, shape, order, .filling = WHOLE, .low = low, .high = low + 256};
}

/* The low byte of a sum. */
static sg_expr cast_to_byte(void) {
    static sg_expr_builder builder;
    sg_expr_begin(&builder);
    return sg_expr_finish(&builder, sg_expr_cast(&builder, sg_expr_operand(&builder, SG_INT32, 0), SG_UINT8));
}

START_TEST(integer_products) {
    static const struct {
        const char *name;
        int64_t rows, depth, columns;
    } sizes[] = {{"product_tiled", 36, 24, 44},
                 {"product_narrow", 3, 200, 12},
                 {"product_tiled_split", 20, 600, 21},
                 {"product_narrow_split", 1, 3000, 16}};
    for (size_t i = 0; i < SG_COUNT_OF(sizes); i++) {
        sg_dtype x = i % 2 ? SG_INT8 : SG_UINT8, w = i / 2 ? SG_UINT8 : SG_INT8;
        int64_t rows = sizes[i].rows, depth = sizes[i].depth, columns = sizes[i].columns;
        TRY(sizes[i].name, (sg_node){SG_PRIM_INT_MATMUL, .expr = i % 3 ? cast_to_byte() : (sg_expr){0}},
            (operand){0},
            INPUTS(codes(x, SG_SHAPE(rows, depth), i ? ROW_MAJOR : SCATTERED),
                   codes(w, SG_SHAPE(depth, columns), i == 1 ? COLUMN_MAJOR : ROW_MAJOR),
                   codes(w, SG_SHAPE(1, columns), SCATTERED), codes(x, SG_SHAPE(rows, 1), SCATTERED)));
    }
    for (size_t i = 0; i < SG_COUNT_OF(layers); i++) {
        sg_dtype x = i % 2 ? SG_INT8 : SG_UINT8, w = i % 3 ? SG_INT8 : SG_UINT8;
        operand weights = codes(w, layers[i].weight, i == 1 ? SCATTERED : ROW_MAJOR);
        weights.constant = i != 1 && i != 3;
        TRY(NULL,
            (sg_node){SG_PRIM_INT_CONV, .expr = i % 2 ? cast_to_byte() : (sg_expr){0},
                      .attrs.conv = layers[i].attrs},
            (operand){.layout = CHANNELS_LAST},
            INPUTS(codes(x, layers[i].x, i == 1 ? ROW_MAJOR : CHANNELS_LAST), weights,
                   codes(w, SG_SHAPE(layers[i].weight.dim[0]), SCATTERED),
                   codes(x, SG_SCALAR_SHAPE, ROW_MAJOR)));
    }
    run_trials();
}

START_TEST(products_with_narrow_weights) {
    static const struct {
        int64_t rows, blocks, block, columns;
        sg_dtype dtype;
        bool nibbles;
        layout left;
    } cases[] = {{1, 4, 32, 20, SG_UINT8, true}, {33, 3, 16, 24, SG_UINT8, true},
                 {2, 5, 6, 9, SG_UINT8, true},   {3, 2, 18, 8, SG_UINT8, true, SCATTERED},
                 {2, 4, 3, 8, SG_UINT8, true},   {4, 1, 200, 12, SG_INT8},
                 {20, 30, 20, 21, SG_INT8},      {2, 1, 40, 8, SG_BFLOAT16}};
    for (size_t i = 0; i < SG_COUNT_OF(cases); i++) {
        int64_t depth = cases[i].blocks * cases[i].block, columns = cases[i].columns;
        operand weights = {cases[i].dtype, SG_SHAPE(depth, columns), .high = cases[i].nibbles ? 16 : 0,
                           .constant = i != 6};
        TRY(NULL, (sg_node){SG_PRIM_DEQUANT_MATMUL, .attrs.dequant = {cases[i].nibbles}}, (operand){0},
            INPUTS({F32(cases[i].rows, depth), cases[i].left}, weights,
                   {F32(cases[i].blocks, columns), COLUMN_MAJOR, .high = 15},
                   {F32(cases[i].blocks, columns), cases[i].left}));
    }
    run_trials();
}

START_TEST(attention) {
    sg_node plain = {SG_PRIM_ATTENTION}, masked = plain;
    TRY("attention", plain, (operand){0}, INPUTS({F32(2, 70, 24)}, {F32(2, 130, 24)}, {F32(2, 130, 72)}));
    TRY("attention", plain, (operand){.layout = SCATTERED},
        INPUTS({SG_FLOAT64, SG_SHAPE(2, 2, 3, 5), SCATTERED}, {SG_FLOAT64, SG_SHAPE(2, 2, 40, 5), SCATTERED},
               {SG_FLOAT64, SG_SHAPE(2, 2, 40, 3), SCATTERED}));
    TRY("attention", plain, (operand){0}, INPUTS({F32(3, 4)}, {F32(0, 4)}, {F32(0, 2)}));
    masked.attrs.attention.score = applied(SG_FN_ADD, SG_FLOAT32);
    operand mask = {F32(3, 20, 150), .repeated = SG_AXIS(0), .storage = SG_FLOAT16, .low = -4e6, .high = 0};
    TRY("attention", masked, (operand){.storage = SG_FLOAT16},
        INPUTS({F32(3, 20, 16), .storage = SG_FLOAT16}, {F32(3, 150, 16), COLUMN_MAJOR}, {F32(3, 150, 16)},
               mask));
    masked.attrs.attention = (sg_attention_attrs){.weight = applied(SG_FN_ADD, SG_FLOAT32)};
    TRY("attention", masked, (operand){0},
        INPUTS({F32(3, 20, 16)}, {F32(3, 70, 16)}, {F32(3, 70, 8)}, {F32(3, 20, 70)}));
    run_trials();
}

typedef struct recurrence {
    sg_rnn_attrs attrs;
    int64_t steps, batch, units, inputs, projected;
    bool lengths;
    layout layout;
    sg_dtype dtype;
} recurrence;

static void try_rnn(recurrence r) {
    int64_t terms = sg_rnn_gate_count(r.attrs.cell) * r.units, width = r.projected ? r.projected : r.units;
    const sg_shape shapes[SG_RNN_INPUT_COUNT] = {SG_SHAPE(r.steps, r.batch, r.inputs ? r.inputs : terms),
                                                 SG_SHAPE(terms, r.inputs),
                                                 SG_SHAPE(terms),
                                                 SG_SHAPE(terms, width),
                                                 SG_SHAPE(terms),
                                                 SG_SHAPE(r.batch, width),
                                                 SG_SHAPE(r.batch, r.units),
                                                 SG_SHAPE(width, r.units)};
    operand x[SG_RNN_INPUT_COUNT] = {0};
    for (int i = 0; i < SG_RNN_LENGTHS; i++)
        x[i] = (operand){r.dtype ? r.dtype : SG_FLOAT32, shapes[i], r.layout, .low = -0.2, .high = 0.2};
    if (!r.inputs) x[SG_RNN_INPUT_WEIGHT] = x[SG_RNN_INPUT_BIAS] = (operand){0};
    if (r.attrs.cell != SG_RNN_LSTM) x[SG_RNN_FIRST_C] = (operand){0};
    if (!r.projected) x[SG_RNN_PROJECTION] = (operand){0};
    if (r.lengths)
        x[SG_RNN_LENGTHS] = (operand){SG_INT64, SG_SHAPE(r.batch), .low = 0, .high = (double)r.steps + 1};
    TRY("rnn", (sg_node){SG_PRIM_RNN, .attrs.rnn = r.attrs}, (operand){.layout = r.layout}, x,
        SG_RNN_INPUT_COUNT);
}

START_TEST(recurrent_layers) {
    for (sg_rnn_cell cell = SG_RNN_RELU; cell <= SG_RNN_GRU; cell++) {
        try_rnn((recurrence){{cell}, 4, 1, cell == SG_RNN_LSTM ? 132 : 20});
        try_rnn((recurrence){{cell, true}, 5, 11, 9, 6, .lengths = true, .layout = SCATTERED});
    }
    try_rnn((recurrence){
        {SG_RNN_LSTM, false, true, true, -0.05, 0.05}, 3, 3, 20, 0, 12, true, .dtype = SG_FLOAT64});
    try_rnn((recurrence){{SG_RNN_LSTM}, 3, 2, 4, 3, 10, .dtype = SG_FLOAT16});
    try_rnn((recurrence){{SG_RNN_LSTM}, 0, 2, 4});
    run_trials();
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, matrix_products);
    tcase_add_test(tests, convolutions);
    tcase_add_test(tests, transposed_convolutions);
    tcase_add_test(tests, integer_products);
    tcase_add_test(tests, products_with_narrow_weights);
    tcase_add_test(tests, attention);
    tcase_add_test(tests, recurrent_layers);
}
