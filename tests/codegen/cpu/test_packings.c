/* A layer has one packing, whatever the shapes and the threads that it is planned for. */
#include <stdlib.h>

#include "codegen/weights.h"
#include "layers.h"

typedef enum ending { PLAIN, PRELU, SWISH } ending;

typedef struct layer {
    int rank;
    int64_t groups, inputs, outputs; /* of a group */
    int64_t size, stride, dilation;
    ending ends;
    bool transposed;
} layer;

static const layer layers[] = {
    {2, 1, 64, 64, 3, 1, 1},
    {2, 1, 64, 96, 1, 1, 1, PRELU},
    {2, 1, 24, 144, 1, 2, 1, SWISH},
    {2, 1, 16, 40, 3, 1, 12},
    {2, 1, 3, 20, 16, 16, 1},
    {2, 32, 4, 4, 3, 1, 1},
    {2, 3, 32, 48, 1, 1, 1},
    {2, 1, 130, 150, 1, 1, 1, PRELU},
    {2, 1, 40, 80, 3, 2, 1},
    {2, 2, 32, 32, 3, 2, 1},
    {2, 40, 1, 1, 3, 1, 1, SWISH},
    {2, 40, 1, 1, 3, 1, 2, PRELU},
    {2, 20, 1, 2, 3, 1, 1},
    {1, 1, 48, 80, 3, 1, 8},
    {1, 36, 1, 1, 33, 1, 1},
    {3, 1, 16, 48, 3, 1, 1},
    {3, 24, 1, 1, 3, 2, 1},
    {2, 1, 16, 24, 4, 2, 1, .transposed = true},
    {1, 2, 16, 24, 3, 4, 2, .transposed = true},
    {3, 1, 16, 8, 2, 2, 1, .transposed = true},
    {2, 12, 1, 1, 16, 8, 1, .transposed = true},
};

enum { MOST_PLANS = 16 };

/* The plans stay, as in a model's cache. */
typedef struct plans {
    bench on;
    sg_compile_options options;
    int count;
    size_t bytes;
    bool has_onednn, has_packed;
    sg_ir *irs[MOST_PLANS];
    loaded programs[MOST_PLANS];
    sg_tensor *parameters[3];
} plans;

static plans open_plans(int setting) {
    static const char *const sets[] = {"", "", "baseline", "avx2"};
    setenv("SYMGRAPH_CPU_ISA", sets[setting], 1);
    plans p = {open_bench()};
    p.options = (sg_compile_options){setting == 1 ? SG_PRECISION_BF16 : SG_PRECISION_F32,
                                     .kernels = setting == 1 ? SG_KERNELS_AUTO : SG_KERNELS_OWN};
    return p;
}

#ifdef __x86_64__
enum { SETTINGS = 4 };
#else
enum { SETTINGS = 3 };
#endif

/* Small integers, like the inputs, so that products are exact in bfloat16 too. */
static sg_value parameter(plans *p, int index, sg_shape shape) {
    sg_tensor **tensor = &p->parameters[index];
    if (!*tensor) {
        ASSERT_OK(sg_tensor_allocate(&(sg_type){SG_FLOAT32, shape}, tensor));
        for (int64_t i = 0; i < sg_tensor_count(*tensor); i++)
            sg_tensor_set(*tensor, i, (double)random_between(-3, 3));
    }
    return sg_parameter(b, *tensor, (const char *[]){"first", "second", "third"}[index]);
}

static sg_value integers(sg_shape shape, bool fills) {
    return sg_cast(b, fills ? input_in(SG_INT8, shape, -4, 4) : sg_input(b, &(sg_type){SG_INT8, shape}),
                   SG_FLOAT32);
}

static void add_plan(plans *p, sg_value y, bool runs) {
    int i = p->count++;
    p->irs[i] = finish(&y, 1);
    p->options.threads = runs ? 1 + i % TEAM : 1 + 15 * (i % 2);
    p->programs[i] = load_with(&p->on, p->irs[i], p->options);
    if (runs) check_loaded(&p->programs[i], p->irs[i]);
    /* For a few rows, recurrent and dense layers read the weights as they lie. These kernels pack them, once
     * for all their plans. */
    const char *steps = steps_of(&p->programs[i]);
    bool first_packs = !p->has_packed && (strstr(steps, "rnn bands") || strstr(steps, "dense packed") ||
                                          strstr(steps, "dense pairs"));
    p->has_packed |= first_packs;
    if (i == 0 || first_packs) p->bytes = sg_weights_bytes(p->on.weights);
    ck_assert_uint_gt(p->bytes, 0);
    /* oneDNN picks among a few layouts by the shape. test_onednn.c bounds those. */
    p->has_onednn |= strstr(steps_of(&p->programs[i]), "onednn") != NULL;
    ck_assert_msg(p->has_onednn || sg_weights_bytes(p->on.weights) == p->bytes,
                  "plan %d (%s) takes %zu bytes after %zu", i, steps_of(&p->programs[i]),
                  sg_weights_bytes(p->on.weights), p->bytes);
}

static void close_plans(plans *p) {
    for (int i = 0; i < p->count; i++) {
        unload(&p->programs[i]);
        sg_ir_free(p->irs[i]);
    }
    close_bench(&p->on);
    for (size_t i = 0; i < SG_COUNT_OF(p->parameters); i++) sg_tensor_free(p->parameters[i]);
    unsetenv("SYMGRAPH_CPU_ISA");
}

/* The padding follows from the side, as TensorFlow's does. */
static sg_value apply(plans *p, const layer *l, int64_t batch, int64_t side, bool runs) {
    sg_conv_attrs attrs = {{l->rank}, l->groups};
    sg_shape x = {2 + l->rank, {batch, l->groups * l->inputs}};
    sg_shape w = {
        2 + l->rank,
        {l->groups * (l->transposed ? l->inputs : l->outputs), l->transposed ? l->outputs : l->inputs}};
    int64_t span = (l->size - 1) * l->dilation + 1;
    int64_t pad =
        l->transposed ? (span - 1) * (side % 2) : sg_max((side - 1) / l->stride * l->stride + span - side, 0);
    for (int i = 0; i < l->rank; i++) {
        x.dim[2 + i] = side;
        attrs.window.size[i] = w.dim[2 + i] = l->size;
        attrs.window.stride[i] = l->stride;
        attrs.window.dilation[i] = l->dilation;
        attrs.window.pad_begin[i] = pad / 2;
        attrs.window.pad_end[i] = pad - pad / 2;
    }
    sg_shape channels = SG_SHAPE(l->groups * l->outputs);
    sg_value y = (l->transposed ? sg_deconv : sg_conv)(b, integers(x, runs), parameter(p, 0, w), &attrs);
    y = sg_add(b, y, sg_along_axis(b, parameter(p, 1, channels), y, 1));
    if (l->ends == PRELU) return leaky(y, sg_along_axis(b, parameter(p, 2, channels), y, 1));
    return l->ends == SWISH ? sg_mul(b, y, sg_unary(b, SG_FN_SIGMOID, y)) : y;
}

/* The small shapes also run. */
START_TEST(a_convolution_has_one_packing) {
    const int64_t shapes[][2] = {{1, 1},  {1, 2},  {2, 3},  {1, 4},  {1, 7},  {64, 1},
                                 {1, 14}, {8, 14}, {1, 28}, {1, 55}, {3, 57}, {32, 17}};
    for (const layer *l = layers; l < layers + SG_COUNT_OF(layers); l++) {
        plans p = open_plans(_i);
        for (size_t i = 0; i < SG_COUNT_OF(shapes); i++) {
            begin();
            bool runs = i < 4;
            add_plan(&p, apply(&p, l, shapes[i][0], shapes[i][1] * (l->rank == 1 && !runs ? 37 : 1), runs),
                     runs);
        }
        close_plans(&p);
    }
}
END_TEST

/* Matrices of rank 3 repeat along the batch. */
START_TEST(a_matrix_has_one_packing) {
    const sg_shape matrices[] = {SG_SHAPE(128, 192),    SG_SHAPE(4, 10),     SG_SHAPE(15, 300),
                                 SG_SHAPE(2, 128, 520), SG_SHAPE(3, 40, 33), SG_SHAPE(2, 5, 6)};
    const int64_t shapes[][2] = {{1, 1}, {1, 3}, {2, 7}, {3, 33}, {1, 200}, {16, 1}, {5, 4096}};
    for (const sg_shape *w = matrices; w < matrices + SG_COUNT_OF(matrices); w++) {
        plans p = open_plans(_i);
        for (size_t i = 0; i < SG_COUNT_OF(shapes); i++) {
            begin();
            sg_shape x =
                SG_SHAPE(shapes[i][0], w->rank == 3 ? w->dim[0] : 1, shapes[i][1], w->dim[w->rank - 2]);
            add_plan(&p, sg_matmul(b, integers(x, i < 4), parameter(&p, 0, *w)), i < 4);
        }
        close_plans(&p);
    }
}
END_TEST

START_TEST(a_recurrent_layer_has_one_packing) {
    const int64_t shapes[][2] = {{1, 1}, {7, 1}, {2, 3}, {5, 17}, {300, 64}};
    for (int64_t units = 8; units < 100; units *= 9) {
        plans p = open_plans(_i);
        for (size_t i = 0; i < SG_COUNT_OF(shapes); i++) {
            begin();
            sg_value x[SG_RNN_INPUT_COUNT], results[3];
            for (int j = 0; j < SG_RNN_INPUT_COUNT; j++) x[j] = SG_NO_VALUE;
            x[SG_RNN_X] = integers(SG_SHAPE(shapes[i][0], shapes[i][1], units), false);
            x[SG_RNN_FIRST_H] = x[SG_RNN_FIRST_C] = integers(SG_SHAPE(shapes[i][1], units), false);
            x[SG_RNN_INPUT_WEIGHT] = parameter(&p, 0, SG_SHAPE(4 * units, units));
            x[SG_RNN_HIDDEN_WEIGHT] = parameter(&p, 1, SG_SHAPE(4 * units, units));
            x[SG_RNN_INPUT_BIAS] = x[SG_RNN_HIDDEN_BIAS] = parameter(&p, 2, SG_SHAPE(4 * units));
            sg_rnn(b, x, &(sg_rnn_attrs){SG_RNN_LSTM}, results);
            add_plan(&p, results[0], false);
        }
        close_plans(&p);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_convolution_has_one_packing, 0, SETTINGS);
    tcase_add_loop_test(tests, a_matrix_has_one_packing, 0, SETTINGS);
    tcase_add_loop_test(tests, a_recurrent_layer_has_one_packing, 0, SETTINGS);
}
