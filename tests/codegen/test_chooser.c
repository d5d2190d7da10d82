/* The chooser's ranking, and the tuner on kernels whose results and times are given. */
#include <math.h>

#include "codegen/tuning.h"
#include "support/testing.h"

START_TEST(offers_rank_by_memory_then_preference_then_cost) {
    static const struct {
        const char *remembered;
        bool prefers_library;
        const char *order;
    } cases[] = {
        {NULL, false, "12034"},
        {"", false, "12034"},
        {NULL, true, "41203"},
        {"tile 1", false, "01234"},
        {"tile 16", false, "21034"},
        {"general", true, "34120"},
        {"vendor engine 7", false, "41203"},
        {"tile 128", false, "12034"},
    };
    for (size_t c = 0; c < SG_COUNT_OF(cases); c++) {
        const sg_kernel_offer offers[] = {{"tile 1", 3},
                                          {"tile 8", 2},
                                          {"tile 16", 2},
                                          {"general", INFINITY},
                                          {"vendor", INFINITY, true, cases[c].prefers_library}};
        sg_choice choice = {offers, SG_COUNT_OF(offers), cases[c].remembered};
        char order[8] = "";
        for (int i = sg_best_offer(&choice), at = 0; i != SG_NO_OFFER && at < 7;
             i = sg_next_offer(&choice, i))
            order[at++] = (char)('0' + i);
        ck_assert_str_eq(order, cases[c].order);
    }
    ck_assert_int_eq(sg_best_offer(&(sg_choice){0}), SG_NO_OFFER);
}
END_TEST

typedef struct measured {
    double distance, microseconds;
} measured;

static sg_error *check_kernel(void *context, int kernel, double *distance) {
    *distance = ((const measured *)context)[kernel].distance;
    return NULL;
}

static sg_error *time_kernel(void *context, int kernel, double to_beat, double *microseconds) {
    (void)to_beat;
    *microseconds = ((const measured *)context)[kernel].microseconds;
    return NULL;
}

START_TEST(the_fastest_kernel_that_agrees_wins) {
    enum { FAILS = -1 };
    struct {
        sg_prim prim;
        int winner;
        measured kernels[3]; /* the reference, ours, and a library's, which is charged one microsecond more */
    } cases[] = {
        {SG_PRIM_CONV, 2, {{0, 9}, {0, 5}, {0, 3}}},   {SG_PRIM_CONV, 1, {{0, 9}, {0, 5}, {0, 4.5}}},
        {SG_PRIM_CONV, 0, {{0, 2}, {0, 5}, {0, 3}}},   {SG_PRIM_CONV, 1, {{0, 9}, {0, 5}, {1e-3, 1}}},
        {SG_PRIM_CONV, 1, {{0, 9}, {0, 5}, {NAN, 1}}}, {SG_PRIM_CONV, FAILS, {{0, 9}, {1e-3, 5}, {0, 3}}},
        {SG_PRIM_RNN, 2, {{0, 9}, {1e-3, 1}, {0, 3}}},
    };
    const sg_kernel_offer kernels[] = {{"general"}, {"tiled"}, {"vendor", .is_library = true}};
    for (size_t c = 0; c < SG_COUNT_OF(cases); c++) {
        sg_step step = {&(sg_node){.prim = cases[c].prim}, .outputs = &(sg_view){.dtype = SG_FLOAT32}};
        sg_tuning tuning = {&step,
                            &(sg_compile_options){SG_PRECISION_F32},
                            NULL,
                            kernels,
                            3,
                            1,
                            cases[c].kernels,
                            check_kernel,
                            time_kernel};
        int winner;
        sg_error *error = sg_find_fastest(&tuning, &winner);
        ck_assert_int_eq(error ? FAILS : winner, cases[c].winner);
        if (error) ck_assert_ptr_nonnull(strstr(sg_error_message(error), "tiled"));
        sg_error_free(error);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, offers_rank_by_memory_then_preference_then_cost);
    tcase_add_test(tests, the_fastest_kernel_that_agrees_wins);
}
