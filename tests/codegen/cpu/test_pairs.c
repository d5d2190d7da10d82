/* Products with paired terms, against sums in double. Where the processor has none, these test the plain
 * sums, and the test of 16 lanes has them in place of the baseline's. */
#include <stdlib.h>

#include "layers.h"

enum { ROWS = 101, INPUTS = 245, OUTPUTS = 670 };
typedef float results[ROWS][OUTPUTS];

/* Rows of every kind that a paired product must scale, or leave to plain sums. */
static float uneven_input(int row, int column) {
    float x = (float)random_real(-1, 1);
    switch (row) {
    case 3: return column == 7 ? 1e9F : x;
    case 17: return column == 100 ? INFINITY : x;
    case 18: return column == 244 ? NAN : x;
    case 40: return column < INPUTS / 2 ? x * 1e6F : x;
    case 41: return 0;
    case 64: return column % 50 ? 0 : x * 1e6F;
    case 65: return column % 48 < 16 ? 0 : x;
    case 70: return x * 1e30F;
    case 71: return x * 1e-30F;
    case 72: return x * 1e15F;
    default: return ldexpf(row % 2 ? x : fabsf(x), row % 50 - 25);
    }
}

/* With a wild column, no row can be paired. */
static float uneven_weight(int output, int column, bool has_wild) {
    float w = (float)random_real(-0.1, 0.1);
    switch (output) {
    case 2: return w * 1e-5F;
    case 20: return w * 1e5F;
    case 50: return column < INPUTS / 2 ? 0 : w;
    case 60: return column == 9 && has_wild ? INFINITY : w;
    case 99: return 0;
    case 200: return w * 3;
    case 110: return w * 1e-25F;
    default: return column == 7 || column % 50 == 0 ? w * (float)(output % 2) : w;
    }
}

/* Weights by output are read in place if the rows nearly fill their panels, and otherwise packed in each run.
 */
enum { BY_OUTPUT, BY_OUTPUT_RAGGED, BY_INPUT, POINTWISE, FORMS };

static int rows_of(int form) {
    return form == BY_OUTPUT_RAGGED ? ROWS - 4 : ROWS;
}

static void multiply(int form, const float *x, float w[OUTPUTS][INPUTS], int threads, results y) {
    static float turned[INPUTS][OUTPUTS];
    for (int i = 0; i < INPUTS * OUTPUTS; i++) turned[i % INPUTS][i / INPUTS] = w[i / INPUTS][i % INPUTS];
    begin();
    sg_value rows = input(SG_FLOAT32, SG_SHAPE(rows_of(form), INPUTS)), result;
    sg_value weights = form == BY_INPUT ? sg_constant(b, SG_FLOAT32, SG_SHAPE(INPUTS, OUTPUTS), turned)
                                        : sg_constant(b, SG_FLOAT32, SG_SHAPE(OUTPUTS, INPUTS), w);
    if (form == POINTWISE) {
        sg_value image = sg_move_axis(b, sg_reshape(b, rows, SG_SHAPE(1, ROWS, 1, INPUTS)), 3, 1);
        weights = sg_reshape(b, weights, SG_SHAPE(OUTPUTS, INPUTS, 1, 1));
        result = sg_move_axis(b, sg_conv(b, image, weights, &(sg_conv_attrs){square_window(1, 1), 1}), 1, 3);
    } else {
        result = sg_matmul(b, rows, form == BY_INPUT ? weights : sg_swap_axes(b, weights, 0, 1));
    }
    ASSERT_OK(run_once(&result, 1, threads, (const void *[]){x}, (void *[]){y}));
}

START_TEST(sums_err_in_proportion_to_their_own_terms) {
    static float x[ROWS][INPUTS], w[OUTPUTS][INPUTS];
    static results y, again;
    int form = _i % FORMS;
    if (_i >= 2 * FORMS) setenv("SYMGRAPH_CPU_ISA", "baseline", 1);
    for (int k = 0; k < INPUTS; k++) {
        for (int row = 0; row < ROWS; row++) x[row][k] = uneven_input(row, k);
        for (int output = 0; output < OUTPUTS; output++)
            w[output][k] = uneven_weight(output, k, _i / FORMS % 2);
    }
    multiply(form, x[0], w, 1, y);
    for (int row = 0; row < rows_of(form); row++)
        for (int output = 0; output < OUTPUTS; output++) {
            double sum = 0, bound = 0, found = y[row][output];
            for (int k = 0; k < INPUTS; k++) {
                sum += (double)x[row][k] * w[output][k];
                bound += fabs((double)x[row][k] * w[output][k]);
            }
            bool agrees = isfinite(sum) ? fabs(found - sum) <= 2e-6 * bound + 1e-36
                                        : found == sum || (isnan(found) && isnan(sum));
            if (!agrees) ck_abort_msg("[%d, %d] is %g, not %g", row, output, found, sum);
        }
    /* Neither the threads nor another row change a bit. */
    x[0][0] = NAN;
    multiply(form, x[0], w, TEAM, again);
    for (int row = 1; row < rows_of(form); row++)
        if (row != 17 && row != 18) ck_assert_mem_eq(y[row], again[row], sizeof y[row]);
    unsetenv("SYMGRAPH_CPU_ISA");
}
END_TEST

static sg_value ended(sg_value y, int ending) {
    if (ending % 2) y = sg_add(b, y, input(SG_FLOAT32, sg_shape_of(b, y)));
    return ending % 3 == 0 ? relu(y) : ending % 3 == 1 ? leaky(y, per_channel(y)) : y;
}

/* Every height of a tile, width of a strip and end of a row, and patches in several segments. */
START_TEST(layers_of_any_size_match) {
    for (int trial = 0; trial < 12; trial++) {
        begin();
        int64_t size = _i == 0 ? 1 : 2 + trial % 2, stride = _i == 0 ? 1 + trial % 5 / 4 : 2;
        sg_value x =
            input(SG_FLOAT32, SG_SHAPE(1, (130 + 5 * trial) / size / size, size, stride * (1 + trial)));
        check(ended(conv_layer(x, 100 + 7 * trial, size, stride, 1), trial));
    }
}
END_TEST

/* The front's rows are copied once for all its slices. */
START_TEST(chained_layers_match) {
    begin();
    sg_value x = input(SG_FLOAT32, SG_SHAPE(1, 80, _i ? 5 : 18, 7));
    sg_value y = relu(conv_layer(relu(conv_layer(x, 330, 1, 1, 1)), 330, 3, 1, 330));
    ASSERT_RAN(check(ended(conv_layer(y, 80, 1, 1, 1), 3)), "conv > depthwise");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, sums_err_in_proportion_to_their_own_terms, 0, 4 * FORMS);
    tcase_add_loop_test(tests, layers_of_any_size_match, 0, 2);
    tcase_add_loop_test(tests, chained_layers_match, 0, 2);
}
