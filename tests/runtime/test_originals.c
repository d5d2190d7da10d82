/* A large weight leaves memory once it is packed, and every later reader still finds it whole. */
#include <math.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/layouts/transposed.h"
#include "model/model.h"
#include "support/models.h"

enum { CHANNELS = 96, SIDE = 6, THREADS = 4 };

#define LAYER(op, attrs) \
    SYMBOL(VARIABLE("data") VARIABLE("layer_weight") \
               NODE(op, "layer", "'no_bias':'True'," attrs, "[0,0],[1,0]"), \
           "[2,0]", VERSION(10901))

static const char *const layers[] = {
    LAYER("Convolution", "'kernel':'(3,3)','num_filter':'101'"),
    LAYER("Convolution", "'kernel':'(3,3)','stride':'(2,2)','num_filter':'101'"),
    LAYER("Convolution", "'kernel':'(5,3)','num_filter':'210','num_group':'3'"),
    LAYER("Convolution", "'kernel':'(5,5)','num_filter':'1440','num_group':'48'"),
    LAYER("Deconvolution", "'kernel':'(5,4)','stride':'(2,3)','num_filter':'50'"),
    LAYER("Deconvolution", "'kernel':'(3,5)','stride':'(4,2)','dilate':'(1,2)','num_filter':'50'"),
    SYMBOL(VARIABLE("data") VARIABLE("layer_weight") NODE(
               "Convolution", "layer", "'no_bias':'True','kernel':'(3,3)','num_filter':'101'", "[0,0],[1,0]")
               VARIABLE("bn_gamma") VARIABLE("bn_beta") VARIABLE("bn_moving_mean") VARIABLE("bn_moving_var")
                   NODE("BatchNorm", "bn", "'fix_gamma':'False'", "[2,0],[3,0],[4,0],[5,0],[6,0]"),
           "[7,0]", VERSION(10901)),
};

/* The twin has the same weight, and never packs it. */
static sg_model *model, *twin;
static sg_tensor *input, *expected;

static sg_session *run(const sg_model *on, sg_session_options options) {
    sg_session *session = NULL;
    ASSERT_OK(sg_session_create(on, &options, &session));
    ASSERT_OK(RUN(session, input));
    return session;
}

static void assert_runs_right(const sg_model *on, sg_session_options options) {
    sg_session *session = run(on, options);
    const float *y = sg_tensor_data(sg_session_output(session, 0)), *wanted = expected->data;
    int wrong = 0;
    for (int64_t i = 0; i < sg_tensor_count(expected); i++) wrong += !(fabsf(y[i] - wanted[i]) <= 1e-4F);
    ck_assert_int_eq(wrong, 0);
    sg_session_free(session);
}

static bool weight_is_resident(void) {
    const sg_tensor *weight = sg_model_bound(model, model->lists[SG_LIST_PARAMETERS].at[0].entry)->tensor;
    if (sg_tensor_by_columns(weight)) weight = sg_tensor_by_columns(weight);
    char *middle = (char *)weight->data + sg_tensor_bytes(weight) / 2;
    unsigned char state = 0;
    ck_assert_int_eq(mincore(middle - (uintptr_t)middle % (size_t)sysconf(_SC_PAGESIZE), 1, &state), 0);
    return state & 1;
}

static void assert_has_weight(const sg_model *of) {
    const sg_tensor *wanted = sg_model_parameter(twin, 0);
    ck_assert(memcmp(sg_model_parameter(of, 0)->data, wanted->data, sg_tensor_bytes(wanted)) == 0);
}

#define OWN_KERNELS SESSION_OPTIONS(.device = "cpu", .threads = 1, .kernels = SG_KERNELS_OWN)

static void load_and_pack(const char *symbol) {
    model = load_seeded(symbol, FACT("data", 1, CHANNELS, SIDE, SIDE));
    twin = load_seeded(symbol, FACT("data", 1, CHANNELS, SIDE, SIDE));
    input = floats(SG_SHAPE(1, CHANNELS, SIDE, SIDE), NULL);
    for (int64_t i = 0; i < sg_tensor_count(input); i++) ((float *)input->data)[i] = sinf((float)i);
    sg_session *session = run(twin, SESSION_OPTIONS(.device = "reference"));
    const sg_tensor *y = sg_session_output(session, 0);
    expected = floats(y->type.shape, NULL);
    memcpy(expected->data, y->data, sg_tensor_bytes(y));
    sg_session_free(session);

    ck_assert(weight_is_resident());
    assert_runs_right(model, OWN_KERNELS);
    ck_assert(!weight_is_resident());
}

static void free_all(void) {
    sg_tensor_free(input);
    sg_tensor_free(expected);
    expected = NULL;
    sg_model_free(model);
    sg_model_free(twin);
}

START_TEST(the_caller_gets_every_bit_back_and_keeps_it) {
    load_and_pack(layers[_i]);
    assert_has_weight(model);
    sg_model_trim(model);
    assert_runs_right(model, OWN_KERNELS);
    ck_assert(weight_is_resident());
    free_all();
}
END_TEST

START_TEST(a_weight_of_16_bits_comes_back_too) {
    sg_fact half = FACT("data", 1, CHANNELS, SIDE, SIDE);
    half.dtype = SG_FLOAT16;
    model = load_seeded(layers[0], half);
    twin = load_seeded(layers[0], half);
    ASSERT_OK(sg_tensor_create(half.dtype, half.rank, half.dims, &input));
    sg_session_free(run(model, OWN_KERNELS));
    ck_assert(!weight_is_resident());
    assert_has_weight(model);
    free_all();
}
END_TEST

START_TEST(it_outlives_the_plans_that_packed_it) {
    load_and_pack(layers[0]);
    sg_model_trim(model);
    ck_assert(weight_is_resident());
    assert_runs_right(model, OWN_KERNELS);
    ck_assert(!weight_is_resident());
    free_all();
}
END_TEST

START_TEST(other_kernels_and_devices_read_it) {
    load_and_pack(layers[0]);
    if (HAVE_ONEDNN) assert_runs_right(model, SESSION_OPTIONS(.device = "cpu", .kernels = SG_KERNELS_ONEDNN));
    ck_assert(!weight_is_resident());
    assert_runs_right(model, SESSION_OPTIONS(.device = "reference"));
    free_all();
}
END_TEST

START_TEST(a_compiled_file_has_it) {
    load_and_pack(layers[0]);
    char path[] = "/tmp/symgraph-XXXXXX";
    ck_assert_int_eq(close(mkstemp(path)), 0);
    ASSERT_OK(sg_model_save(model, path, NULL, NULL));
    sg_model *saved = NULL;
    ASSERT_OK(sg_model_load(path, NULL, &saved));
    ck_assert_int_eq(unlink(path), 0);
    assert_has_weight(saved);
    sg_model_free(saved);
    free_all();
}
END_TEST

/* ONNX's reader transposes a MatMul's weight where it lies. */
START_TEST(a_transposed_weight_goes_and_comes_back) {
    enum { ROWS = 8, INPUTS = 128, OUTPUTS = 256 };
    /* y = MatMul(x, w), in opset 17. The weight's 131,072 bytes end the file. */
    static const char head[] =
        "\10\10\102\2\20\21\72\322\200\10\12\21\12\1x\12\1w\22\1y\42\6MatMul\132\24\12\1x\22\17\12\15\10\1\22"
        "\11\12\2\10\10\12\3\10\200\1\142\24\12\1y\22\17\12\15\10\1\22\11\12\2\10\10\12\3\10\200\2\52\217\200"
        "\10\10\200\1\10\200\2\20\1\102\1w\112\200\200\10";
    static char file[sizeof head - 1 + sizeof(float) * INPUTS * OUTPUTS];
    static float values[INPUTS * OUTPUTS];
    for (size_t i = 0; i < SG_COUNT_OF(values); i++) values[i] = (float)i;
    /* Some kernels scale each column. */
    static const float scales[] = {0, -0.F, 0x1p-149F, 0x1p-100F, 0x1p100F, INFINITY};
    for (size_t i = 0; i < SG_COUNT_OF(values); i++)
        if (i % OUTPUTS < SG_COUNT_OF(scales)) values[i] *= scales[i % OUTPUTS];
    values[4 * OUTPUTS + 9] = __builtin_nansf("5");
    memcpy(file, head, sizeof head - 1);
    memcpy(file + sizeof head - 1, values, sizeof values);
    char path[] = "/tmp/symgraph-XXXXXX";
    int descriptor = mkstemp(path);
    ck_assert_int_eq(write(descriptor, file, sizeof file), sizeof file);
    ck_assert_int_eq(close(descriptor), 0);
    ASSERT_OK(sg_model_load(path, NULL, &model));
    ck_assert_int_eq(unlink(path), 0);
    input = floats(SG_SHAPE(ROWS, INPUTS), NULL);
    twin = NULL;
    sg_session_free(run(model, OWN_KERNELS));
    ck_assert(!weight_is_resident());
    ck_assert(
        memcmp((const char *)sg_model_parameter(model, 0)->data, file + sizeof head - 1, sizeof values) == 0);
    free_all();
}
END_TEST

static void *run_and_trim(void *kernels) {
    for (int round = 0; round < 8; round++) {
        assert_runs_right(model,
                          SESSION_OPTIONS(.device = "cpu", .threads = 1, .kernels = *(sg_kernels *)kernels));
        sg_model_trim(model);
    }
    return NULL;
}

START_TEST(threads_pack_and_drop_it_at_once) {
    load_and_pack(layers[0]);
    sg_kernels kernels[] = {SG_KERNELS_OWN, HAVE_ONEDNN ? SG_KERNELS_ONEDNN : SG_KERNELS_OWN};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_and_trim, &kernels[i % 2]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    assert_has_weight(model);
    free_all();
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_caller_gets_every_bit_back_and_keeps_it, 0, SG_COUNT_OF(layers));
    tcase_add_test(tests, a_weight_of_16_bits_comes_back_too);
    tcase_add_test(tests, it_outlives_the_plans_that_packed_it);
    tcase_add_test(tests, other_kernels_and_devices_read_it);
    tcase_add_test(tests, a_compiled_file_has_it);
    tcase_add_test(tests, a_transposed_weight_goes_and_comes_back);
    tcase_add_test(tests, threads_pack_and_drop_it_at_once);
}
