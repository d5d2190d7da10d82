/* New sizes on the cuda device, against the reference interpreter. The shim also counts compilations. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/models.h"
#include "support/testing.h"

/* clang-format off */
static const char images[] = SYMBOL(
    VARIABLE("data") VARIABLE("first_weight") VARIABLE("first_bias")
    NODE("Convolution", "first", "'kernel':'(3,3)','stride':'(2,2)','pad':'(1,1)','num_filter':'16'", "[0,0],[1,0],[2,0]")
    NODE("relu", "active", "", "[3,0]") VARIABLE("each_weight")
    NODE("Convolution", "each", "'kernel':'(3,3)','pad':'(1,1)','num_filter':'16','num_group':'16','no_bias':'True'", "[4,0],[5,0]")
    VARIABLE("mix_weight")
    NODE("Convolution", "mix", "'kernel':'(1,1)','num_filter':'16','no_bias':'True'", "[6,0],[7,0]")
    NODE("elemwise_add", "sum", "", "[8,0],[4,0]")
    NODE("Pooling", "pool", "'kernel':'(3,3)','stride':'(2,2)','pad':'(1,1)','pool_type':'max'", "[9,0]")
    NODE("Pooling", "whole", "'kernel':'(1,1)','global_pool':'True','pool_type':'avg'", "[10,0]")
    VARIABLE("fc_weight")
    NODE("FullyConnected", "fc", "'num_hidden':'8','no_bias':'True'", "[11,0],[12,0]")
    NODE("softmax", "scores", "", "[13,0]"), "[14,0],[9,0]", VERSION(10901));

/* Takes (batch, length, 64). */
static const char sequences[] = SYMBOL(
    VARIABLE("data") VARIABLE("norm_gamma") VARIABLE("norm_beta")
    NODE("LayerNorm", "norm", "", "[0,0],[1,0],[2,0]") VARIABLE("fc_weight")
    NODE("FullyConnected", "fc", "'num_hidden':'32','no_bias':'True','flatten':'False'", "[3,0],[4,0]")
    NODE("_contrib_div_sqrt_dim", "scaled", "", "[5,0]")
    NODE("batch_dot", "scores", "'transpose_b':'True'", "[6,0],[5,0]")
    NODE("softmax", "weights", "", "[7,0]")
    NODE("batch_dot", "mixed", "", "[8,0],[5,0]")
    NODE("mean", "mean", "'axis':'1'", "[9,0]"), "[10,0]", VERSION(10901));
/* clang-format on */

typedef struct bench {
    sg_model *model;
    sg_session *gpu, *reference;
    double tolerance;
    char log[32];
} bench;

static bool on_the_shim(void) {
    return getenv("SYMGRAPH_SHIM_ARCH") != NULL;
}

/* The cache starts empty and stays in memory, since no folder can be made there. */
static bench open_bench(const char *graph, sg_load_options *options, sg_precision precision) {
    bench b = {.tolerance = precision == SG_PRECISION_F32 ? 1e-5 : 3e-3, .log = "/tmp/symgraph-XXXXXX"};
    close(mkstemp(b.log));
    setenv("SYMGRAPH_SHIM_COMPILATIONS", b.log, true);
    setenv("SYMGRAPH_CACHE_DIR", "/dev/null/cache", true);
    setenv("SYMGRAPH_CUDA_ANY_SIZE", "1", false);
    options->random_weights = true;
    b.model = load(graph, options);
    b.gpu = open_session(b.model, SESSION_OPTIONS(.device = "cuda", .precision = precision));
    /* open_session would put this one on the GPU too. */
    sg_session_options options_of_reference = SESSION_OPTIONS(.device = "reference");
    ASSERT_OK(sg_session_create(b.model, &options_of_reference, &b.reference));
    return b;
}

static void close_bench(bench *b) {
    sg_session_free(b->gpu);
    sg_session_free(b->reference);
    sg_model_free(b->model);
    unlink(b->log);
}

static long compilations(const bench *b) {
    struct stat status;
    ck_assert_int_eq(stat(b->log, &status), 0);
    return status.st_size;
}

/* The GPU's steps whose implementations contain this. */
static size_t steps_with(const bench *b, const char *part) {
    size_t count = 0;
    for (size_t i = 0; sg_session_step(b->gpu, i); i++)
        count += strstr(sg_session_step(b->gpu, i)->implementation, part) != NULL;
    return count;
}

static void run_at(const bench *b, sg_shape shape) {
    sg_tensor *x = floats(shape, NULL);
    for (int64_t i = 0; i < sg_tensor_count(x); i++) sg_tensor_set(x, i, sin((double)(i * i % 1009)));
    ASSERT_OK(RUN(b->gpu, x));
    ASSERT_OK(RUN(b->reference, x));
    for (size_t output = 0; output < sg_model_count(b->model, SG_LIST_OUTPUTS); output++) {
        const sg_tensor *got = sg_session_output(b->gpu, output),
                        *wanted = sg_session_output(b->reference, output);
        double difference = 0, size = 0;
        ck_assert_int_eq(sg_tensor_count(got), sg_tensor_count(wanted));
        for (int64_t i = 0; i < sg_tensor_count(got); i++) {
            difference += pow(sg_tensor_get(got, i) - sg_tensor_get(wanted, i), 2);
            size += pow(sg_tensor_get(wanted, i), 2);
        }
        ck_assert_msg(sqrt(difference / size) < b->tolerance, "at %s, output %zu is off by %g",
                      sg_shape_text(&shape).chars, output, sqrt(difference / size));
    }
    sg_tensor_free(x);
}

#define IMAGE_OPTIONS(...) LOAD_OPTIONS(.facts = &FACT("data", 1, 3, 12, 12), .fact_count = 1, __VA_ARGS__)

START_TEST(after_the_second_size_no_size_compiles) {
    bench b = open_bench(images, IMAGE_OPTIONS(), _i ? SG_PRECISION_F16 : SG_PRECISION_F32);
    run_at(&b, SG_SHAPE(1, 3, 10, 14));
    ck_assert_uint_eq(steps_with(&b, "any size"), 0);
    run_at(&b, SG_SHAPE(1, 3, 16, 20));
    long before = compilations(&b);
    ck_assert(before > 0 || !on_the_shim());
    for (int64_t side = 9; side < 24; side++) {
        run_at(&b, SG_SHAPE(1, 3, side, 9 + side * 7 % 16));
        ck_assert_uint_eq(steps_with(&b, "any size"), sg_session_report(b.gpu)->step_count);
        ck_assert_uint_eq(steps_with(&b, "mma"), _i ? 3 : 0);
    }
    ck_assert_int_eq(compilations(&b), before);
    /* The stated shape gets its own kernels, though it is not the first. */
    run_at(&b, SG_SHAPE(1, 3, 12, 12));
    ck_assert_uint_eq(steps_with(&b, "any size"), 0);
    close_bench(&b);
}
END_TEST

START_TEST(sizes_at_which_the_plan_is_another_are_right) {
    static const int64_t sizes[][3] = {{1, 1, 1}, {2, 1, 1}, {1, 1, 9}, {3, 9, 1},
                                       {2, 2, 2}, {9, 3, 4}, {2, 13, 6}};
    bench b = open_bench(images, IMAGE_OPTIONS(), _i ? SG_PRECISION_F16 : SG_PRECISION_F32);
    run_at(&b, SG_SHAPE(1, 3, 10, 14));
    run_at(&b, SG_SHAPE(1, 3, 16, 20));
    for (size_t i = 0; i < SG_COUNT_OF(sizes); i++)
        run_at(&b, SG_SHAPE(sizes[i][0], 3, sizes[i][1], sizes[i][2]));
    close_bench(&b);
}
END_TEST

START_TEST(new_lengths_share_the_kernels_of_attention) {
    bench b = open_bench(sequences, LOAD_OPTIONS(.facts = &FACT("data", 1, 8, 64), .fact_count = 1),
                         _i ? SG_PRECISION_F16 : SG_PRECISION_F32);
    run_at(&b, SG_SHAPE(1, 8, 64));
    run_at(&b, SG_SHAPE(1, 20, 64));
    long before = compilations(&b);
    for (int64_t length = 3; length < 64; length += 7) {
        run_at(&b, SG_SHAPE(1, length, 64));
        ck_assert_uint_eq(steps_with(&b, _i ? "mma attention" : "attention"), 1);
    }
    ck_assert_int_eq(compilations(&b), before);
    run_at(&b, SG_SHAPE(1, 1, 64));
    run_at(&b, SG_SHAPE(3, 1, 64));
    run_at(&b, SG_SHAPE(2, 130, 64));
    close_bench(&b);
}
END_TEST

START_TEST(a_shape_that_keeps_coming_gets_its_own_kernels_in_the_background) {
    enum { MOST_RUNS = 3000, PAUSE_MICROSECONDS = 20000 };
    bench b = open_bench(images, IMAGE_OPTIONS(), SG_PRECISION_F32);
    run_at(&b, SG_SHAPE(1, 3, 10, 14));
    run_at(&b, SG_SHAPE(1, 3, 16, 20));
    long before = compilations(&b);
    int runs = 0;
    for (; runs < MOST_RUNS && steps_with(&b, "any size") > 0; runs++) {
        if (runs < 7) ck_assert_int_eq(compilations(&b), before);
        run_at(&b, SG_SHAPE(1, 3, 16, 20));
        usleep(PAUSE_MICROSECONDS);
    }
    /* The eighth use only starts the work. */
    ck_assert_int_ge(runs, 8);
    ck_assert_uint_eq(steps_with(&b, "any size"), 0);
    ck_assert(compilations(&b) > before || !on_the_shim());
    close_bench(&b);
}
END_TEST

START_TEST(with_named_dimensions_the_second_size_compiles_nothing_either) {
    const sg_named_dim names[] = {{"data", 2, "height"}, {"data", 3, "width"}};
    bench b = open_bench(images,
                         LOAD_OPTIONS(.facts = &FACT("data", 1, 3, SG_UNKNOWN, SG_UNKNOWN), .fact_count = 1,
                                      .named_dims = names, .named_dim_count = 2),
                         SG_PRECISION_F32);
    run_at(&b, SG_SHAPE(1, 3, 10, 14));
    ck_assert_uint_eq(steps_with(&b, "any size"), 0);
    long before = -1;
    while (before != compilations(&b)) {
        before = compilations(&b);
        sleep(1);
    }
    run_at(&b, SG_SHAPE(1, 3, 16, 20));
    ck_assert_uint_gt(steps_with(&b, "any size"), 0);
    ck_assert_int_eq(compilations(&b), before);
    close_bench(&b);
}
END_TEST

/* A kernel that has never run on a GPU is not the default on a card where another has. */
START_TEST(sm_90_specialises_new_sizes_unless_it_is_asked_not_to) {
    static const struct {
        const char *arch, *wish;
        bool any_size;
    } cases[] = {{"90", "", false}, {"90", "1", true}, {"80", "", true}, {"80", "0", false}};
    setenv("SYMGRAPH_SHIM_ARCH", cases[_i].arch, true);
    setenv("SYMGRAPH_CUDA_ANY_SIZE", cases[_i].wish, true);
    bench b = open_bench(sequences, LOAD_OPTIONS(.facts = &FACT("data", 1, 8, 64), .fact_count = 1),
                         SG_PRECISION_F32);
    run_at(&b, SG_SHAPE(1, 8, 64));
    run_at(&b, SG_SHAPE(1, 20, 64));
    ck_assert_int_eq(steps_with(&b, "any size") > 0, cases[_i].any_size);
    close_bench(&b);
}
END_TEST

void add_tests(TCase *tests) {
    if (on_the_shim())
        tcase_add_loop_test(tests, sm_90_specialises_new_sizes_unless_it_is_asked_not_to, 0, 4);
    tcase_add_loop_test(tests, after_the_second_size_no_size_compiles, 0, 2);
    tcase_add_loop_test(tests, sizes_at_which_the_plan_is_another_are_right, 0, 2);
    tcase_add_loop_test(tests, new_lengths_share_the_kernels_of_attention, 0, 2);
    tcase_add_test(tests, a_shape_that_keeps_coming_gets_its_own_kernels_in_the_background);
    tcase_add_test(tests, with_named_dimensions_the_second_size_compiles_nothing_either);
}
