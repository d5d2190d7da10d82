/* The distributions of the random operators. Seeds are fixed, and a sound generator would miss a bound for
 * fewer than one seed in 100,000. */
#include <math.h>
#include <stdlib.h>

#include "one_node.h"

enum { SAMPLES = 20000 };
#define SHAPE_ATTR "'shape':'(20000,)'"

typedef double distribution(double x, double first, double second);

static double uniform_below(double x, double low, double high) {
    return (x - low) / (high - low);
}

static double normal_below(double x, double mean, double deviation) {
    return erfc((mean - x) / (deviation * M_SQRT2)) / 2;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Of two series that are uniform from 0 to 1. */
static void assert_uncorrelated(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) sum += 12 * (a[i] - 0.5) * (b[i] - 0.5);
    ck_assert_double_lt(fabs(sum) / sqrt(count), 5);
}

/* A row's samples as quantiles, which are uniform if the distribution is right. */
static void quantiles(const sg_tensor *samples, int64_t row, distribution *below, double first, double second,
                      double *result) {
    ck_assert_int_ge(sg_tensor_count(samples), (row + 1) * SAMPLES);
    for (int i = 0; i < SAMPLES; i++)
        result[i] = below(sg_tensor_get(samples, row * SAMPLES + i), first, second);
}

/* Neighbours are uncorrelated, and the row passes the Kolmogorov-Smirnov test. */
static void assert_follows(const sg_tensor *samples, int64_t row, distribution *below, double first,
                           double second) {
    static double q[SAMPLES];
    quantiles(samples, row, below, first, second, q);
    for (int lag = 1; lag <= 4; lag++) assert_uncorrelated(q, q + lag, SAMPLES - lag);
    qsort(q, SAMPLES, sizeof *q, ascending);
    ck_assert(q[0] >= 0 && q[SAMPLES - 1] <= 1);
    double gap = 0;
    for (int i = 0; i < SAMPLES; i++) gap = fmax(gap, fabs(q[i] - (i + 0.5) / SAMPLES));
    ck_assert_double_lt(gap * sqrt(SAMPLES), 2.5);
}

static sg_session_options seeded(int device, uint64_t seed) {
    return (sg_session_options){.device = device_name(device), .seed = seed};
}

START_TEST(parameters_from_attributes) {
    static const struct {
        const char *op, *attrs;
        size_t input_count;
        distribution *below;
        double first, second;
    } rows[] = {
        {"_random_uniform", SHAPE_ATTR, 0, uniform_below, 0, 1},
        {"_random_uniform", SHAPE_ATTR ",'low':'-3','high':'5','dtype':'float64'", 0, uniform_below, -3, 5},
        {"_random_uniform", SHAPE_ATTR ",'dtype':'float16'", 0, uniform_below, 0, 1},
        {"_random_uniform_like", "'low':'2','high':'3'", 1, uniform_below, 2, 3},
        {"_random_normal", SHAPE_ATTR, 0, normal_below, 0, 1},
        {"_random_normal", SHAPE_ATTR ",'loc':'4','scale':'0.5','dtype':'float64'", 0, normal_below, 4, 0.5},
        {"_random_normal_like", "'loc':'-1','scale':'3'", 1, normal_below, -1, 3},
    };
    sg_tensor *like = NULL;
    ASSERT_OK(sg_tensor_create(SG_FLOAT32, 2, (int64_t[]){100, SAMPLES / 100}, &like));
    for (size_t i = 0; i < SG_COUNT_OF(rows); i++) {
        one_node node = open_node(rows[i].op, rows[i].attrs, rows[i].input_count, 1, seeded(_i, i));
        assert_follows(run_node(&node, like, NULL), 0, rows[i].below, rows[i].first, rows[i].second);
        close_node(&node);
    }
    sg_tensor_free(like);
}
END_TEST

START_TEST(parameters_from_inputs) {
    const double first[] = {-2, 10}, second[] = {0.5, 14};
    sg_tensor *firsts = tensor_of(SG_FLOAT32, SG_SHAPE(2), first),
              *seconds = tensor_of(SG_FLOAT32, SG_SHAPE(2), second);
    for (int normal = 0; normal < 2; normal++) {
        one_node node =
            open_node(normal ? "_sample_normal" : "_sample_uniform", SHAPE_ATTR, 2, 1, seeded(_i, 1));
        const sg_tensor *samples = run_node(&node, firsts, seconds);
        for (int row = 0; row < 2; row++)
            assert_follows(samples, row, normal ? normal_below : uniform_below, first[row], second[row]);
        close_node(&node);
    }
    sg_tensor_free(firsts);
    sg_tensor_free(seconds);
}
END_TEST

START_TEST(classes_are_drawn_by_their_chances) {
    enum { CLASSES = 4 };
    const double chances[2 * CLASSES] = {0.1, 0.2, 0.3, 0.4, 0, 0.99, 0.01, 0};
    sg_tensor *input = tensor_of(SG_FLOAT32, SG_SHAPE(2, CLASSES), chances);
    one_node node = open_node("_sample_multinomial", SHAPE_ATTR ",'get_prob':'True'", 1, 2, seeded(_i, 2));
    const sg_tensor *drawn = run_node(&node, input, NULL), *logarithms = sg_session_output(node.session, 1);
    int counts[2 * CLASSES] = {0};
    double worst = 0;
    for (int i = 0; i < 2 * SAMPLES; i++) {
        int class = (int)sg_tensor_get(drawn, i), at = i / SAMPLES * CLASSES + class;
        if (class < 0 || class >= CLASSES) ck_abort_msg("class %d was drawn", class);
        counts[at]++;
        worst = fmax(worst, fabs(sg_tensor_get(logarithms, i) - log(chances[at])));
    }
    ck_assert_double_lt(worst, 1e-5);
    for (int i = 0; i < 2 * CLASSES; i++)
        ck_assert_double_le(fabs(counts[i] - SAMPLES * chances[i]),
                            5 * sqrt(SAMPLES * chances[i] * (1 - chances[i])));
    close_node(&node);
    sg_tensor_free(input);
}
END_TEST

static void draw_twice(sg_session_options options, double runs[2][SAMPLES]) {
    one_node node = open_node("_random_uniform", SHAPE_ATTR, 0, 1, options);
    for (int run = 0; run < 2; run++)
        quantiles(run_node(&node, NULL, NULL), 0, uniform_below, 0, 1, runs[run]);
    close_node(&node);
}

START_TEST(the_seed_and_the_run_decide) {
    static double here[2][SAMPLES], on_reference[2][SAMPLES], next_seed[2][SAMPLES];
    draw_twice(seeded(_i, 7), here);
    draw_twice((sg_session_options){.device = "reference", .seed = 7}, on_reference);
    draw_twice(seeded(_i, 8), next_seed);
    ck_assert_mem_eq(here, on_reference, sizeof here);
    assert_uncorrelated(here[0], here[1], SAMPLES);
    assert_uncorrelated(here[0], next_seed[0], SAMPLES);
    assert_uncorrelated(here[1], next_seed[0], SAMPLES);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, parameters_from_attributes, 0, device_count());
    tcase_add_loop_test(tests, parameters_from_inputs, 0, device_count());
    tcase_add_loop_test(tests, classes_are_drawn_by_their_chances, 0, device_count());
    tcase_add_loop_test(tests, the_seed_and_the_run_decide, 0, device_count());
}
