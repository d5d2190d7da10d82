/* What the backend promises beyond right values. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "codegen/cpu/program/program.h"
#include "layers.h"
#include "support/threads.h"

static sg_value batch_norm(sg_value x) {
    return sg_add(b, sg_mul(b, x, per_channel(x)), per_channel(x));
}

static sg_value bottleneck(sg_value x, int64_t filters, int64_t stride) {
    sg_value y = relu(batch_norm(conv_layer(x, filters / 4, 1, 1, 1)));
    y = relu(batch_norm(conv_layer(y, filters / 4, 3, stride, 1)));
    y = batch_norm(conv_layer(y, filters, 1, 1, 1));
    if (sg_dim_of(b, x, 1) != filters) x = batch_norm(conv_layer(x, filters, 1, stride, 1));
    return relu(sg_add(b, y, x));
}

static sg_value inverted_residual(sg_value x) {
    int64_t channels = sg_dim_of(b, x, 1);
    sg_value y = sg_clamp(b, batch_norm(conv_layer(x, 2 * channels, 1, 1, 1)), 0, 6);
    y = sg_clamp(b, batch_norm(conv_layer(y, 2 * channels, 3, 1, 2 * channels)), 0, 6);
    return sg_add(b, batch_norm(conv_layer(y, channels, 1, 1, 1)), x);
}

enum { NETWORK_LAYERS = 12 };

static sg_ir *small_network(void) {
    begin();
    sg_value x = relu(batch_norm(conv_layer(input(SG_FLOAT32, SG_SHAPE(1, 3, 64, 64)), 32, 7, 2, 1)));
    x = sg_pool(b, x, &(sg_pool_attrs){square_window(3, 2), SG_POOL_MAX});
    x = inverted_residual(bottleneck(bottleneck(x, 64, 2), 64, 1));
    return finish(&x, 1);
}

START_TEST(residual_blocks_are_one_tuned_call_for_each_layer) {
    sg_ir *ir = small_network();
    bench on = open_bench();
    loaded program = load_with(
        &on, ir, (sg_compile_options){.threads = _i ? TEAM : 1, .switched_off = SG_SWITCH_CHAIN_LAYERS});
    check_loaded(&program, ir);
    const sg_program_report *report = sg_cpu_backend.report(program.program);
    ck_assert_int_eq(report->step_count, NETWORK_LAYERS + 1);
    ck_assert_str_eq(report->steps[NETWORK_LAYERS].implementation, "copy");
    for (int i = 0; i < NETWORK_LAYERS; i++) {
        const char *name = report->steps[i].implementation;
        ck_assert_msg(!strstr(name, "taps") && !strstr(name, "copy") && !strstr(name, "map"), "step %d is %s",
                      i, name);
    }
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

enum { NETWORK_OUTPUTS = 64 * 8 * 8 };

typedef struct client {
    sg_stream *stream;
    sg_instance *instance;
    float x[3 * 64 * 64], serial[NETWORK_OUTPUTS], y[NETWORK_OUTPUTS];
    int failures;
} client;

static void *run_often(void *context) {
    client *c = context;
    for (int i = 0; i < 20; i++) {
        sg_error *error = sg_cpu_backend.run(c->instance, (const void *[]){c->x}, (void *[]){c->y}, NULL);
        c->failures += error != NULL;
        for (int j = 0; j < NETWORK_OUTPUTS; j++) c->failures += c->y[j] != c->serial[j];
        sg_error_free(error);
    }
    return NULL;
}

START_TEST(threads_share_a_program_and_get_the_serial_result) {
    sg_ir *ir = small_network();
    bench on = open_bench();
    loaded program = load(&on, ir, 2);
    static client clients[3];
    pthread_t threads[3];
    for (client *c = clients; c < clients + 3; c++) {
        for (size_t i = 0; i < SG_COUNT_OF(c->x); i++) c->x[i] = (float)random_real(-1, 1);
        ASSERT_OK(sg_cpu_backend.run(program.instance, (const void *[]){c->x}, (void *[]){c->serial}, NULL));
        ASSERT_OK(sg_cpu_backend.create_stream(on.device, &c->stream));
        ASSERT_OK(sg_cpu_backend.instantiate(c->stream, program.program, &c->instance));
    }
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run_often, &clients[i]), 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(clients[i].failures, 0);
        sg_cpu_backend.free_instance(clients[i].instance);
        sg_cpu_backend.free_stream(clients[i].stream);
    }
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

/* Relies on the fresh process that Check gives each test. */
START_TEST(only_work_that_repays_it_starts_threads) {
    static float x[512 * 64], y[512 * 100];
    int before = threads_in_process();
    for (int64_t rows = 4; rows <= 512; rows *= 128) {
        begin();
        sg_value hidden =
            sg_matmul(b, input(SG_FLOAT32, SG_SHAPE(rows, 64)), weight(SG_FLOAT32, SG_SHAPE(64, 100), 1));
        sg_value result = sg_softmax(b, relu(hidden), 1, false);
        ASSERT_OK(run_once(&result, 1, TEAM, (const void *[]){x}, (void *[]){y}));
        ck_assert_int_eq(threads_in_process(), rows == 4 ? before : before + TEAM - 1);
    }
}
END_TEST

static sg_value small_integers(sg_shape shape, bool constant) {
    return sg_cast(b, constant ? weight(SG_INT16, shape, 6) : input_in(SG_INT16, shape, 0, 9), SG_FLOAT32);
}

/* Small integers are exact in bfloat16. On a processor without it, this tests that the layers are declined.
 */
START_TEST(layers_multiply_in_bfloat16_where_the_processor_can) {
    begin();
    sg_value x = small_integers(_i ? SG_SHAPE(2, 32, 9, 9) : SG_SHAPE(40, 64), false);
    sg_value w = small_integers(_i ? SG_SHAPE(48, 32, 3, 3) : SG_SHAPE(64, 48), true);
    sg_value y = _i ? sg_conv(b, x, w, &(sg_conv_attrs){square_window(3, 1), 1}) : sg_matmul(b, x, w);
    y = relu(sg_add(b, y, per_channel(y)));
    sg_ir *ir = finish(&y, 1);
    bench on = open_bench();
    loaded exact = load(&on, ir, 1),
           narrow = load_with(&on, ir, (sg_compile_options){SG_PRECISION_BF16, TEAM});
    check_loaded(&narrow, ir);
    const sg_program_report *report = sg_cpu_backend.report(narrow.program);
    int narrow_steps = 0;
    for (int32_t i = 0; i < report->step_count; i++)
        narrow_steps += strstr(report->steps[i].implementation, "in bf16") != NULL;
    ck_assert_int_eq(narrow_steps, sg_cpu_backend.precision_lack(on.device, SG_PRECISION_BF16) == NULL);
    unload(&exact);
    unload(&narrow);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

START_TEST(a_failed_check_names_its_node) {
    float x[] = {1, 2, 3, _i ? 9 : 4}, y[4];
    begin();
    sg_value values = input(SG_FLOAT32, SG_SHAPE(2, 2));
    sg_builder_set_source(b, "mask");
    sg_check(b, sg_swap_axes(b, sg_with_scalar(b, SG_FN_LESS, values, 5), 0, 1), "a length is out of range");
    if (_i)
        ASSERT_FAILS(run_once(&values, 1, 1, (const void *[]){x}, (void *[]){y}), SG_ERR_INVALID,
                     "node 'mask': a length is out of range");
    else
        ASSERT_OK(run_once(&values, 1, 1, (const void *[]){x}, (void *[]){y}));
}
END_TEST

START_TEST(an_unknown_instruction_set_is_refused) {
    sg_device *device;
    setenv("SYMGRAPH_CPU_ISA", "mmx", 1);
    ASSERT_FAILS(sg_cpu_backend.open(0, &device), SG_ERR_INVALID, "'mmx'");
    unsetenv("SYMGRAPH_CPU_ISA");
}
END_TEST

/* The input's pages are only reserved, so this needs little memory. */
START_TEST(positions_beyond_32_bits_are_reached) {
    const int64_t rows = (1 << 16) + 2, columns = 1 << 16, count = rows * columns, far = count - columns + 5;
    uint8_t *x =
        mmap(NULL, (size_t)count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(x != MAP_FAILED);
    x[5] = 3;
    x[far] = 40;
    begin();
    sg_value table = sg_input(b, &(sg_type){SG_UINT8, SG_SHAPE(rows, columns)});
    sg_value column = sg_slice_axis(b, table, 1, 5, 1);
    sg_value results[] = {
        sg_take(b, sg_reshape(b, table, SG_SHAPE(count)),
                sg_constant(b, SG_INT64, SG_SHAPE(2), (int64_t[]){far, 5}), 0),
        sg_reduce(b, SG_REDUCE_SUM, column, SG_AXIS(0)),
        sg_arg_reduce(b, SG_REDUCE_MAX, column, 0),
        sg_with_scalar(b, SG_FN_ADD, column, 1),
    };
    static uint8_t taken[2], sum, shifted[(1 << 16) + 2];
    int64_t position = 0;
    ASSERT_OK(run_once(results, 4, TEAM, (const void *[]){x}, (void *[]){taken, &sum, &position, shifted}));
    ck_assert(taken[0] == 40 && taken[1] == 3 && sum == 43 && position == rows - 1);
    ck_assert(shifted[0] == 4 && shifted[rows - 2] == 1 && shifted[rows - 1] == 41);
    munmap(x, (size_t)count);
}
END_TEST

/* The sums of the first layer are small integers too, so narrowing them loses nothing. */
START_TEST(tensors_between_bfloat16_layers_take_16_bits) {
    begin();
    sg_value x = sg_permute(b, small_integers(SG_SHAPE(1, 20, 20, 16), false), (int[]){0, 3, 1, 2});
    for (int i = 0; i < 2; i++) {
        sg_value w = small_integers(i ? SG_SHAPE(8, 512, 3, 3) : SG_SHAPE(512, 16, 1, 1), true);
        x = sg_clamp(b, sg_conv(b, x, w, &(sg_conv_attrs){square_window(1 + 2 * i, 1), 1}), -200,
                     i ? INFINITY : 200);
    }
    sg_ir *ir = finish(&x, 1);
    bench on = open_bench();
    if (!sg_cpu_backend.precision_lack(on.device, SG_PRECISION_BF16)) {
        loaded narrow = load_with(&on, ir, (sg_compile_options){SG_PRECISION_BF16, 1});
        check_loaded(&narrow, ir);
        const sg_program_report *report = sg_cpu_backend.report(narrow.program);
        for (int32_t i = 0; i < report->step_count; i++)
            ck_assert_double_lt(report->steps[i].bytes, 20 * 20 * 512 * sizeof(float));
        unload(&narrow);
    }
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

/* Each branch needs memory of its thread's own. The check in one of them may fail. */
START_TEST(small_branches_run_side_by_side) {
    begin();
    sg_value x = sg_move_axis(b, input(SG_FLOAT32, SG_SHAPE(1, 19, 19, 8)), 3, 1), ends[6];
    for (size_t i = 0; i < SG_COUNT_OF(ends); i++) {
        ends[i] = conv_layer(relu(conv_layer(x, 12, 3, 1, 1)), 8, 3, 1, 1);
        if (i == 2) sg_check(b, sg_with_scalar(b, SG_FN_LESS, ends[i], _i ? -1e9 : 1e9), "too large");
    }
    sg_ir *ir = finish(ends, SG_COUNT_OF(ends));
    bench on = open_bench();
    loaded program = load(&on, ir, TEAM);
    ck_assert_ptr_nonnull(program.program->stretches);
    for (int round = 0; !_i && round < 20; round++) check_loaded(&program, ir);
    static float image[19 * 19 * 8], y[6][19 * 19 * 8];
    if (_i)
        ASSERT_FAILS(sg_cpu_backend.run(program.instance, (const void *[]){image},
                                        (void *[]){y[0], y[1], y[2], y[3], y[4], y[5]}, NULL),
                     SG_ERR_INVALID, "too large");
    unload(&program);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

/* The tensor in the middle has 25 MB. */
START_TEST(large_images_pass_through_the_layers_in_tiles) {
    enum { SIDE = 640 };
    static float x[SIDE][SIDE], y[2][SIDE][SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) x[i / SIDE][i % SIDE] = (float)random_real(-1, 1);
    begin();
    sg_value result =
        conv_layer(relu(conv_layer(input(SG_FLOAT32, SG_SHAPE(1, 1, SIDE, SIDE)), 16, 3, 1, 1)), 1, 3, 1, 1);
    sg_ir *ir = finish(&result, 1);
    bench on = open_bench();
    for (int tiles = 0; tiles < 2; tiles++) {
        loaded program = load_with(&on, ir,
                                   (sg_compile_options){.threads = 2,
                                                        .kernels = SG_KERNELS_OWN,
                                                        .switched_off = tiles ? 0 : SG_SWITCH_TILE_LAYERS});
        ck_assert_int_eq(sg_cpu_backend.report(program.program)->arena_bytes < 10 << 20, tiles);
        ASSERT_OK(sg_cpu_backend.run(program.instance, (const void *[]){x}, (void *[]){y[tiles]}, NULL));
        unload(&program);
    }
    int wrong = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        wrong += !(fabsf(y[0][i / SIDE][i % SIDE] - y[1][i / SIDE][i % SIDE]) < 1e-5F);
    ck_assert_int_eq(wrong, 0);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, small_branches_run_side_by_side, 0, 2);
    tcase_add_test(tests, large_images_pass_through_the_layers_in_tiles);
    tcase_add_test(tests, tensors_between_bfloat16_layers_take_16_bits);
    tcase_add_loop_test(tests, residual_blocks_are_one_tuned_call_for_each_layer, 0, 2);
    tcase_add_test(tests, threads_share_a_program_and_get_the_serial_result);
    tcase_add_loop_test(tests, layers_multiply_in_bfloat16_where_the_processor_can, 0, 2);
    tcase_add_test(tests, only_work_that_repays_it_starts_threads);
    tcase_add_loop_test(tests, a_failed_check_names_its_node, 0, 2);
    tcase_add_test(tests, an_unknown_instruction_set_is_refused);
    tcase_add_test(tests, positions_beyond_32_bits_are_reached);
}
