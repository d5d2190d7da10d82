/* Float convolutions and recurrent layers whose weights stay in 8 or 16 bits. The expected results are the
 * interpreter's, without any pass. */
#include <stdlib.h>

#include "codegen/weights.h"
#include "layers.h"
#include "ops/layers/quantize.h"
#include "ops/layers/recurrent.h"

static const sg_dtype formats[] = {SG_FLOAT16, SG_BFLOAT16, SG_INT8};
static double narrow_bytes;

static void start(void) {
    tests_quantization = true;
    narrow_bytes = 0;
    begin();
}

/* In float32. Bytes have a scale for each position of `axis`. */
static sg_value widened(sg_dtype dtype, sg_shape shape, int axis) {
    int64_t outputs = shape.dim[axis], terms = sg_shape_count(&shape) / outputs;
    double bound = 2 / sqrt((double)terms);
    narrow_bytes += (double)sg_shape_count(&shape) * (double)sg_dtype_size(dtype);
    if (dtype != SG_INT8) return sg_cast(b, weight(dtype, shape, bound), SG_FLOAT32);
    sg_value codes = weight(dtype, shape, INT8_MAX),
             scales = weight(SG_FLOAT32, SG_SHAPE(outputs), bound / INT8_MAX);
    return sg_dequantize(b, codes, sg_spread_parameter(b, scales, codes, axis, 0), SG_NO_VALUE);
}

/* Checks the results, and that the program holds less than twice the codes' bytes, which floats would take.
 */
static void check_narrow(const sg_value *results, int count, const char *kernel) {
    sg_ir *ir = finish(results, count);
    static const char *const sets[] = {"baseline", "avx2", ""};
    for (size_t i = 0; i < SG_COUNT_OF(sets); i++) {
#ifndef __x86_64__
        if (i == 1) continue;
#endif
        setenv("SYMGRAPH_CPU_ISA", sets[i], 1);
        bench on = open_bench();
        loaded program = load(&on, ir, i ? TEAM : 1);
        check_loaded(&program, ir);
        ASSERT_RAN(steps_of(&program), kernel);
        ck_assert_double_lt((double)sg_weights_bytes(on.weights), 1.9 * narrow_bytes);
        unload(&program);
        close_bench(&on);
    }
    sg_ir_free(ir);
}

static sg_value batch_norm(sg_value y) {
    return sg_add(b, sg_mul(b, y, per_channel(y)), per_channel(y));
}

START_TEST(convolutions_widen_one_panel_at_a_time) {
    static const struct {
        int rank, inputs, outputs, groups, size, stride, dilation, side;
        bool is_transposed;
        const char *kernel;
    } layers[] = {{2, 150, 121, 1, 1, 1, 1, 5, false, "pointwise conv"},
                  {2, 20, 100, 1, 3, 1, 1, 16, false, "winograd"},
                  {2, 16, 120, 2, 5, 2, 1, 7, false, "grouped conv"},
                  {2, 31, 60, 1, 3, 1, 5, 8, false, "direct conv"},
                  {3, 10, 62, 1, 3, 1, 1, 3, false, "direct conv"},
                  {1, 60, 110, 1, 5, 3, 1, 9, true, "sub-pixel conv"}};
    start();
    sg_dtype format = formats[_i % 3];
    __typeof__(layers[0]) l = layers[_i / 3];
    sg_window window = {l.rank};
    sg_shape x = SG_SHAPE(1, l.inputs),
             w = l.is_transposed ? SG_SHAPE(l.inputs, l.outputs) : SG_SHAPE(l.outputs, l.inputs / l.groups);
    for (int i = 0; i < l.rank; i++) {
        x.dim[x.rank++] = l.side;
        w.dim[w.rank++] = window.size[i] = l.size;
        window.stride[i] = l.stride;
        window.dilation[i] = l.dilation;
        window.pad_begin[i] = window.pad_end[i] = l.size / 2 * l.dilation;
    }
    sg_value image = input(SG_FLOAT32, x);
    /* Winograd leaves this one's tile to the direct product. */
    sg_tensor_set(latest_input(), 1, NAN);
    sg_value y = (l.is_transposed ? sg_deconv : sg_conv)(b, image, widened(format, w, l.is_transposed),
                                                         &(sg_conv_attrs){window, l.groups});
    y = relu(_i % 2 ? batch_norm(y) : y);
    check_narrow(&y, 1, l.kernel);
}
END_TEST

static sg_value pointwise(sg_dtype format, sg_value x, int64_t outputs) {
    sg_value w = widened(format, SG_SHAPE(outputs, sg_dim_of(b, x, 1), 1, 1), 0);
    return batch_norm(sg_conv(b, x, w, &(sg_conv_attrs){square_window(1, 1), 1}));
}

START_TEST(chained_layers_stay_narrow) {
    start();
    sg_value y = relu(pointwise(formats[_i], input(SG_FLOAT32, SG_SHAPE(1, 96, 42, 14)), 190));
    y = pointwise(formats[_i], relu(conv_layer(y, 190, 3, 2, 190)), 120);
    check_narrow(&y, 1, "conv > depthwise > pointwise");
}
END_TEST

START_TEST(a_model_in_16_bits_stays_narrow) {
    start();
    sg_value w = weight(formats[_i], SG_SHAPE(64, 32, 3, 3), 0.1);
    narrow_bytes = 2 * (double)sg_count_of(b, w);
    sg_value y =
        sg_conv(b, input(formats[_i], SG_SHAPE(1, 32, 9, 9)), w, &(sg_conv_attrs){square_window(3, 1), 1});
    check_narrow(&y, 1, "winograd");
}
END_TEST

START_TEST(recurrent_layers_stay_narrow) {
    static const struct {
        sg_rnn_cell cell;
        int64_t steps, batch, inputs, units, outputs;
    } layers[] = {{SG_RNN_LSTM, 4, 1, 90, 120, 120},
                  {SG_RNN_GRU, 3, 3, 5, 122, 122},
                  {SG_RNN_LSTM, 3, 2, 40, 118, 60},
                  {SG_RNN_TANH, 2, 135, 40, 126, 126},
                  {SG_RNN_LSTM, 3, 13, 70, 80, 80}};
    start();
    sg_dtype format = formats[_i % 3];
    __typeof__(layers[0]) l = layers[_i / 3];
    int64_t gates = sg_rnn_gate_count(l.cell), width = gates * l.units;
    sg_value x[SG_RNN_INPUT_COUNT], results[3];
    for (int i = 0; i < SG_RNN_INPUT_COUNT; i++) x[i] = SG_NO_VALUE;
    x[SG_RNN_X] = strided_input(SG_FLOAT32, SG_SHAPE(l.steps, l.batch, l.inputs));
    x[SG_RNN_INPUT_WEIGHT] = widened(format, SG_SHAPE(width, l.inputs), 0);
    x[SG_RNN_HIDDEN_WEIGHT] = widened(format, SG_SHAPE(width, l.outputs), 0);
    if (gates > 2)
        x[SG_RNN_HIDDEN_WEIGHT] =
            sg_reorder_gates(b, x[SG_RNN_HIDDEN_WEIGHT], (int[]){2, 0, 1, 3}, (int)gates);
    if (l.outputs != l.units) x[SG_RNN_PROJECTION] = widened(format, SG_SHAPE(l.outputs, l.units), 0);
    x[SG_RNN_INPUT_BIAS] = weight(SG_FLOAT32, SG_SHAPE(width), 1);
    x[SG_RNN_HIDDEN_BIAS] = strided_input(SG_FLOAT32, SG_SHAPE(width));
    x[SG_RNN_FIRST_H] = input(SG_FLOAT32, SG_SHAPE(l.batch, l.outputs));
    if (l.cell == SG_RNN_LSTM) x[SG_RNN_FIRST_C] = input(SG_FLOAT32, SG_SHAPE(l.batch, l.units));
    if (l.batch == 3) x[SG_RNN_LENGTHS] = input_in(SG_INT64, SG_SHAPE(l.batch), 0, 4);
    sg_rnn(b, x, &(sg_rnn_attrs){l.cell, .reverse = _i % 2}, results);
    check_narrow(results, l.cell == SG_RNN_LSTM ? 3 : 2,
                 l.batch == 13       ? "rnn bands"
                 : format == SG_INT8 ? "rnn, int8 weights"
                                     : "float16 weights");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, convolutions_widen_one_panel_at_a_time, 0, 18);
    tcase_add_loop_test(tests, chained_layers_stay_narrow, 0, 3);
    tcase_add_loop_test(tests, a_model_in_16_bits_stays_narrow, 0, 2);
    tcase_add_loop_test(tests, recurrent_layers_stay_narrow, 0, 15);
}
