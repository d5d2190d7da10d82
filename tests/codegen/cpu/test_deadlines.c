/* A step that would take a long time ends soon after its deadline. Each case takes from several seconds to
 * days if it runs to its end, and the bound is on the processor's time, which other work does not add to. */
#include <sys/mman.h>
#include <time.h>

#include "ir/interpreter.h"
#include "layers.h"

/* Pages that are never touched cost nothing, and those that are only read are all one page of zeros. */
static const size_t reserved_bytes = (size_t)1 << 33;

static void *reserve(void) {
    void *data = mmap(NULL, reserved_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert(data != MAP_FAILED);
    return data;
}

static sg_value zeros(sg_shape shape) {
    return sg_input(b, &(sg_type){SG_FLOAT32, shape});
}

static sg_value doubles(sg_shape shape) {
    return sg_input(b, &(sg_type){SG_FLOAT64, shape});
}

static sg_value ones(sg_shape shape) {
    return sg_full(b, SG_FLOAT32, shape, 1);
}

static sg_value repeated(int64_t count) {
    return sg_broadcast(b, zeros(SG_SHAPE(1)), SG_SHAPE(count));
}

static sg_value image(int64_t channels, int64_t height, int64_t width) {
    return sg_move_axis(b, zeros(SG_SHAPE(1, height, width, channels)), 3, 1);
}

static sg_value convolved(sg_value x, sg_value w, int64_t groups) {
    sg_window window = {2, {sg_dim_of(b, w, 2), sg_dim_of(b, w, 3)}, {1, 1}, {1, 1}};
    return sg_move_axis(b, sg_conv(b, x, w, &(sg_conv_attrs){window, groups}), 1, 3);
}

static sg_value attention(int64_t queries, int64_t keys) {
    sg_value k = zeros(SG_SHAPE(keys, 16)),
             scores = sg_matmul(b, zeros(SG_SHAPE(queries, 16)), sg_swap_axes(b, k, 0, 1));
    return sg_matmul(b, sg_softmax(b, scores, 1, false), k);
}

static sg_value lstm(int64_t steps, int64_t units) {
    sg_value x[SG_RNN_INPUT_COUNT] = {zeros(SG_SHAPE(steps, 1, 4 * units)), [SG_RNN_PROJECTION] = SG_NO_VALUE,
                                      SG_NO_VALUE},
             results[3];
    x[SG_RNN_INPUT_WEIGHT] = x[SG_RNN_INPUT_BIAS] = SG_NO_VALUE;
    x[SG_RNN_HIDDEN_WEIGHT] = ones(SG_SHAPE(4 * units, units));
    x[SG_RNN_HIDDEN_BIAS] = ones(SG_SHAPE(4 * units));
    x[SG_RNN_FIRST_H] = x[SG_RNN_FIRST_C] = ones(SG_SHAPE(1, units));
    sg_rnn(b, x, &(sg_rnn_attrs){SG_RNN_LSTM}, results);
    return results[0];
}

static sg_value suppression(int64_t boxes) {
    return sg_nms(b, zeros(SG_SHAPE(1, boxes, 4)), sg_full(b, SG_BOOL, SG_SHAPE(1, 1), 1),
                  ones(SG_SHAPE(1, 1)), &(sg_nms_attrs){2});
}

static const char *const kernels[] = {
    "gemm",    "gemm",    "dense", "winograd", "direct conv",   "depthwise",   "gemm by taps",
    "blocked", "blocked", "rnn",   "nms",      "pool",          "reduce",      "arg-reduce",
    "top-k",   "scatter", "map",   "regions",  "lanewise",      "direct conv", "rows",
    "rows",    "rows",    "pool",  "moments",  "winograd F(4)", "depthwise",
};

static sg_value long_step(int which) {
    const int64_t vast = (int64_t)1 << 37;
    switch (which) {
    case 0: return sg_matmul(b, zeros(SG_SHAPE(16000, 16000)), zeros(SG_SHAPE(16000, 16000)));
    case 1: return sg_matmul(b, doubles(SG_SHAPE(192, 4000000)), doubles(SG_SHAPE(4000000, 192)));
    case 2: return sg_matmul(b, zeros(SG_SHAPE(500000, 1024)), ones(SG_SHAPE(1024, 1024)));
    case 3: return convolved(image(256, 2000, 2000), ones(SG_SHAPE(256, 256, 3, 3)), 1);
    case 4: return convolved(image(64, 2000, 2000), ones(SG_SHAPE(64, 64, 9, 9)), 1);
    case 5: return convolved(image(64, 20000, 1000), ones(SG_SHAPE(64, 1, 15, 15)), 64);
    case 6: return convolved(image(64, 1, 100000), zeros(SG_SHAPE(64, 64, 1, 2000)), 1);
    case 7: return attention(400000, 400000);
    case 8: return attention(4000000, 8000);
    case 9: return lstm(400000, 512);
    case 10: return suppression(1000000);
    case 11:
        return sg_move_axis(
            b, sg_pool(b, image(16, 2000, 2000), &(sg_pool_attrs){square_window(301, 1), SG_POOL_MEAN}), 1,
            3);
    case 12: return sg_reduce(b, SG_REDUCE_SUM, repeated(vast), SG_AXIS(0));
    case 13: return sg_arg_reduce(b, SG_REDUCE_MAX, repeated(vast), 0);
    case 14: return sg_sort(b, repeated(vast), 0, true, 5).positions;
    case 15:
        return sg_scatter(b, zeros(SG_SHAPE(4)), sg_input(b, &(sg_type){SG_INT32, SG_SHAPE(1 << 30)}),
                          zeros(SG_SHAPE(1 << 30)), 0);
    case 16: return sg_unary(b, SG_FN_COS, sg_with_scalar(b, SG_FN_ADD, zeros(SG_SHAPE(1 << 30)), 1e9));
    case 17:
        return sg_roi_pool(b, image(64, 8, 8), zeros(SG_SHAPE(10000, 5)), 7, 7,
                           &(sg_roi_attrs){SG_ROI_ALIGN, 1, 0, 200});
    case 18: return convolved(image(64, 1, 4000000), ones(SG_SHAPE(64, 1, 1, 1001)), 64);
    case 19: return convolved(image(256, 2, 1000000), ones(SG_SHAPE(32, 256, 2, 127)), 1);
    case 20:
    case 21: return sg_softmax(b, zeros(SG_SHAPE(2000000000)), 0, which == 21);
    case 22:
    case 24: return sg_normalize(b, zeros(SG_SHAPE(2000000000 - (which == 22))), SG_AXIS(0), 1e-5);
    case 25: return convolved(image(256, 2, 1000000), ones(SG_SHAPE(32, 256, 1, 127)), 1);
    case 23:
        return sg_pool(b, image(1, 45000, 45000),
                       &(sg_pool_attrs){{2, {44000, 45000}, {9000, 1}, {1, 1}}, SG_POOL_MEAN});
    default: return convolved(image(64, 1, 30000000), ones(SG_SHAPE(64, 1, 1, 7)), 64);
    }
}

static double processor_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

START_TEST(a_long_step_ends_at_its_deadline) {
    begin();
    sg_value y = long_step(_i);
    sg_ir *ir = finish(&y, 1);
    bench on = open_bench();
    sg_deadline deadline = {0};
    sg_cpu_backend.set_deadline(on.stream, &deadline);
    void *from = reserve(), *to = reserve();
    for (int round = 0; round < 2 + HAVE_ONEDNN; round++) {
        int threads = round ? 2 : 1;
        kernels_under_test = round < 2 ? SG_KERNELS_OWN : SG_KERNELS_ONEDNN;
        loaded program = load(&on, ir, threads);
        if (round < 2 || _i == 0) ASSERT_RAN(steps_of(&program), round < 2 ? kernels[_i] : "onednn");
        double start = processor_ms();
        deadline.at_ms = sg_now_ms() + 5;
        ASSERT_FAILS(sg_cpu_backend.run(program.instance, (const void *[]){from, from, from}, &to, NULL),
                     SG_ERR_DEADLINE, "deadline");
        ck_assert_double_lt((processor_ms() - start) / threads, 2000);
        unload(&program);
    }
    munmap(from, reserved_bytes);
    munmap(to, reserved_bytes);
    close_bench(&on);
    sg_ir_free(ir);
}
END_TEST

START_TEST(the_reference_device_ends_at_its_deadline) {
    begin();
    sg_value y = _i == 0   ? convolved(image(64, 100, 100), ones(SG_SHAPE(1024, 64, 9, 9)), 1)
                 : _i == 1 ? sg_matmul(b, zeros(SG_SHAPE(20000, 200)), zeros(SG_SHAPE(200, 20000)))
                           : suppression(300000);
    sg_ir *ir = finish(&y, 1);
    void *from = reserve(), *to = reserve();
    double start = processor_ms();
    ASSERT_FAILS(sg_interpret_until(&(sg_deadline){sg_now_ms() + 100}, ir, (const void *[]){from, from}, &to),
                 SG_ERR_DEADLINE, "deadline");
    ck_assert_double_lt(processor_ms() - start, 5000);
    munmap(from, reserved_bytes);
    munmap(to, reserved_bytes);
    sg_ir_free(ir);
}
END_TEST

/* These are long enough to be computed in several pieces. */
START_TEST(pieces_of_a_long_row_add_up) {
    begin();
    if (_i == 3) {
        ASSERT_RAN(
            check(convolved(sg_move_axis(b, input_in(SG_FLOAT32, SG_SHAPE(1, 1, 20000, 16), -1, 1), 3, 1),
                            ones(SG_SHAPE(16, 1, 1, 7)), 16)),
            "depthwise");
        return;
    }
    sg_value x = input_in(SG_FLOAT32, SG_SHAPE(600000), -3, 3);
    check(_i == 2 ? sg_normalize(b, x, SG_AXIS(0), 1e-5)
                  : sg_with_scalar(b, SG_FN_MUL, sg_softmax(b, x, 0, _i), _i ? 1 : 600000));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_reference_device_ends_at_its_deadline, 0, 3);
    tcase_add_loop_test(tests, pieces_of_a_long_row_add_up, 0, 4);
    tcase_add_loop_test(tests, a_long_step_ends_at_its_deadline, 0, SG_COUNT_OF(kernels));
}
