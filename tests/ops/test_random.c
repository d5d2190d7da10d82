/* The distributions of the random operators. Seeds are fixed, and a sound generator would miss a bound for
 * fewer than one seed in 100,000. */
#include <math.h>
#include <stdlib.h>

#include "one_node.h"

enum { SAMPLES = 20000 };
#define SIZE_ATTR "'size':'(20000,)'"
#define SHAPE_ATTR "'shape':'(20000,)'"

typedef double distribution(double x, double first, double second);

static double uniform_below(double x, double low, double high) {
    return (x - low) / (high - low);
}

static double normal_below(double x, double mean, double deviation) {
    return erfc((mean - x) / (deviation * M_SQRT2)) / 2;
}

/* By the series of the lower incomplete gamma function. */
static double gamma_below(double x, double shape, double scale) {
    double term = 1 / shape, sum = term;
    x /= scale;
    for (int n = 1; term > sum * 1e-12; n++) sum += term *= x / (shape + n);
    return fmin(sum * exp(shape * log(x) - x - lgamma(shape)), 1);
}

static double weibull_below(double x, double exponent, double scale) {
    return -expm1(-pow(x / scale, exponent));
}

static double gumbel_below(double x, double location, double scale) {
    return exp(-exp((location - x) / scale));
}

static double logistic_below(double x, double location, double scale) {
    return 1 / (1 + exp((location - x) / scale));
}

static double laplace_below(double x, double location, double scale) {
    double tail = exp(-fabs(x - location) / scale) / 2;
    return x < location ? tail : 1 - tail;
}

static double pareto_below(double x, double exponent, double shift) {
    return 1 - pow(x + shift, -exponent);
}

static double power_below(double x, double exponent, double top) {
    return pow(x / top, exponent);
}

/* The discrete ones give the chance of exactly k. */
static double poisson_chance(double k, double rate, double unused) {
    (void)unused;
    return exp(k * log(rate) - rate - lgamma(k + 1));
}

static double failures_chance(double k, double successes, double p) {
    return exp(lgamma(k + successes) - lgamma(k + 1) - lgamma(successes) + successes * log(p) +
               k * log1p(-p));
}

static double binomial_chance(double k, double n, double p) {
    return k > n ? 0
                 : exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * log(p) + (n - k) * log1p(-p));
}

static double integer_chance(double k, double low, double high) {
    return k >= low && k < high ? 1 / (high - low) : 0;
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
    for (int i = 0; i < SAMPLES; i++) {
        double distance = fabs(q[i] - (i + 0.5) / SAMPLES);
        if (distance > gap) gap = distance;
    }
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
        {"_random_gamma", SHAPE_ATTR ",'alpha':'7','beta':'2'", 0, gamma_below, 7, 2},
        {"_random_gamma_like", "'alpha':'0.3'", 1, gamma_below, 0.3, 1},
        {"_random_exponential", SHAPE_ATTR ",'lam':'4'", 0, weibull_below, 1, 0.25},
        {"_npi_gamma", SIZE_ATTR ",'shape':'1','scale':'3'", 0, gamma_below, 1, 3},
        {"_npi_exponential", SIZE_ATTR ",'scale':'4'", 0, weibull_below, 1, 4},
        {"_npi_weibull", SIZE_ATTR ",'a':'3'", 0, weibull_below, 3, 1},
        {"_npi_rayleigh", SIZE_ATTR ",'scale':'2'", 0, weibull_below, 2, 2 * M_SQRT2},
        {"_npi_gumbel", SIZE_ATTR ",'loc':'1','scale':'2'", 0, gumbel_below, 1, 2},
        {"_npi_logistic", SIZE_ATTR ",'loc':'1','scale':'2'", 0, logistic_below, 1, 2},
        {"_npi_laplace", SIZE_ATTR ",'loc':'1','scale':'2'", 0, laplace_below, 1, 2},
        {"_npi_pareto", SIZE_ATTR ",'a':'3'", 0, pareto_below, 3, 1},
        {"_npi_powerd", SIZE_ATTR ",'a':'3'", 0, power_below, 3, 1},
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

START_TEST(gamma_takes_a_shape_and_a_scale_for_each_row) {
    const double shapes[] = {2, 5}, scales[] = {1, 0.5};
    sg_tensor *alpha = tensor_of(SG_FLOAT32, SG_SHAPE(2), shapes),
              *beta = tensor_of(SG_FLOAT32, SG_SHAPE(2), scales);
    one_node node = open_node("_sample_gamma", SHAPE_ATTR, 2, 1, seeded(_i, 1));
    const sg_tensor *samples = run_node(&node, alpha, beta);
    for (int row = 0; row < 2; row++) assert_follows(samples, row, gamma_below, shapes[row], scales[row]);
    close_node(&node);
    sg_tensor_free(alpha);
    sg_tensor_free(beta);
}
END_TEST

/* The Kolmogorov-Smirnov bound holds for steps too. */
static void assert_counts_follow(const sg_tensor *samples, distribution *chance, double first,
                                 double second) {
    enum { LIMIT = 2000 };
    int counts[LIMIT] = {0};
    for (int i = 0; i < SAMPLES; i++) {
        double k = sg_tensor_get(samples, i);
        if (!(k >= 0 && k < LIMIT && k == floor(k))) ck_abort_msg("%g was drawn", k);
        counts[(int)k]++;
    }
    double excess = 0, gap = 0;
    for (int k = 0; k < LIMIT; k++) {
        excess += (double)counts[k] / SAMPLES - chance(k, first, second);
        gap = fmax(gap, fabs(excess));
    }
    ck_assert_double_lt(gap * sqrt(SAMPLES), 2.5);
}

START_TEST(counts_follow_their_chances) {
    static const struct {
        const char *op, *attrs;
        distribution *chance;
        double first, second;
    } rows[] = {
        {"_random_poisson", SHAPE_ATTR ",'lam':'0.7'", poisson_chance, 0.7},
        {"_random_poisson", SHAPE_ATTR ",'lam':'12'", poisson_chance, 12},
        {"_random_poisson", SHAPE_ATTR ",'lam':'900'", poisson_chance, 900},
        {"_random_negative_binomial", SHAPE_ATTR ",'k':'3','p':'0.2'", failures_chance, 3, 0.2},
        {"_random_generalized_negative_binomial", SHAPE_ATTR ",'mu':'6','alpha':'0.5'", failures_chance, 2,
         0.25},
        {"_random_generalized_negative_binomial", SHAPE_ATTR ",'mu':'6','alpha':'0'", poisson_chance, 6},
        {"_random_binomial", SHAPE_ATTR ",'n':'9','p':'0.3'", binomial_chance, 9, 0.3},
        {"_random_binomial", SHAPE_ATTR ",'n':'1000','p':'0.8'", binomial_chance, 1000, 0.8},
        {"_npi_bernoulli", SIZE_ATTR ",'prob':'0.3','is_logit':'False'", binomial_chance, 1, 0.3},
        {"_random_randint", SHAPE_ATTR ",'low':'3','high':'10'", integer_chance, 3, 10},
        {"_npi_choice", SIZE_ATTR ",'a':'7'", integer_chance, 0, 7},
    };
    for (size_t i = 0; i < SG_COUNT_OF(rows); i++) {
        one_node node = open_node(rows[i].op, rows[i].attrs, 0, 1, seeded(_i, i));
        assert_counts_follow(run_node(&node, NULL, NULL), rows[i].chance, rows[i].first, rows[i].second);
        close_node(&node);
    }
}
END_TEST

START_TEST(a_shuffle_keeps_every_item_and_no_order) {
    static double items[SAMPLES];
    static bool seen[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) items[i] = i, seen[i] = false;
    sg_tensor *input = tensor_of(SG_FLOAT32, SG_SHAPE(SAMPLES), items);
    one_node node = open_node("_shuffle", "", 1, 1, seeded(_i, 3));
    const sg_tensor *shuffled = run_node(&node, input, NULL);
    int distinct = 0;
    for (int i = 0; i < SAMPLES; i++) {
        int item = (int)sg_tensor_get(shuffled, i);
        distinct += !seen[item];
        seen[item] = true;
    }
    ck_assert_int_eq(distinct, SAMPLES);
    assert_follows(shuffled, 0, uniform_below, 0, SAMPLES);
    close_node(&node);
    sg_tensor_free(input);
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
    tcase_add_loop_test(tests, gamma_takes_a_shape_and_a_scale_for_each_row, 0, device_count());
    tcase_add_loop_test(tests, counts_follow_their_chances, 0, device_count());
    tcase_add_loop_test(tests, a_shuffle_keeps_every_item_and_no_order, 0, device_count());
    tcase_add_loop_test(tests, classes_are_drawn_by_their_chances, 0, device_count());
    tcase_add_loop_test(tests, the_seed_and_the_run_decide, 0, device_count());
}
