#include <stdlib.h>

#include "support/models.h"

static const struct {
    sg_precision precision;
    const char *note;
} cases[] = {
    {SG_PRECISION_TF32, "for GPUs"},
    {SG_PRECISION_F16, "for GPUs"},
    {SG_PRECISION_BF16, "AMX or AVX-512 BF16"},
};

/* Relies on the fresh process that Check gives each test, since oneDNN reads its limit once. */
START_TEST(a_precision_that_the_processor_lacks_gives_a_note_and_float32) {
    setenv("ONEDNN_MAX_CPU_ISA", "AVX2", 1);
    sg_model *model = load_seeded(CLASSIFIER, FACT("data", 2, 3));
    sg_session *plain = open_session(model, SESSION_OPTIONS(.device = "cpu"));
    sg_session *asked =
        open_session(model, SESSION_OPTIONS(.device = "cpu", .precision = cases[_i].precision));
    ck_assert_uint_eq(sg_session_note_count(plain), 0);
    ck_assert_ptr_null(sg_session_note(plain, 0));
    ck_assert_uint_eq(sg_session_note_count(asked), 1);
    ck_assert_ptr_nonnull(strstr(sg_session_note(asked, 0), cases[_i].note));
    ck_assert_ptr_null(sg_session_note(asked, 1));

    sg_tensor *x = floats(SG_SHAPE(2, 3), VALUES(0.1, 0.2, 0.3, -0.4, 0.7, 0.9));
    ASSERT_OK(RUN(plain, x));
    ASSERT_OK(RUN(asked, x));
    ck_assert_mem_eq(sg_tensor_data(sg_session_output(asked, 0)), sg_tensor_data(sg_session_output(plain, 0)),
                     4 * sizeof(float));
    sg_tensor_free(x);
    sg_session_free(plain);
    sg_session_free(asked);
    sg_model_free(model);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_precision_that_the_processor_lacks_gives_a_note_and_float32, 0,
                        SG_COUNT_OF(cases));
}
