/* A host program whose locale has another decimal mark. */
#include <locale.h>
#include <stdio.h>

#include "support/models.h"

/* German has a comma, and Pashto a mark of two bytes. */
static const struct {
    const char *name, *half;
} locales[] = {{"de_DE.UTF-8", "0,5"},
               {"ps_AF.UTF-8", "0\xD9\xAB"
                               "5"}};

static void assert_prints_half_as(const char *wanted) {
    char text[16];
    snprintf(text, sizeof text, "%.1f", 0.5);
    ck_assert_str_eq(text, wanted);
}

START_TEST(numbers_keep_their_point) {
    ck_assert_int_eq(setenv("LOCPATH", LOCALE_FOLDER, true), 0);
    ck_assert_ptr_nonnull(setlocale(LC_ALL, locales[_i].name));
    unsetenv("LOCPATH"); /* with it, glibc's newlocale leaks */
    assert_prints_half_as(locales[_i].half);

    sg_model *model = load(SYMBOL(VARIABLE("x") NODE("_mul_scalar", "as_text", "'scalar':'1.5'", "[0,0]")
                                      NODE("_plus_scalar", "as_number", "'scalar':0.25", "[1,0]"),
                                  "[2,0]", VERSION(10901)),
                           NULL);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *x = floats(SG_SHAPE(2), VALUES(1, 2));
    ASSERT_OK(RUN(session, x));
    assert_values(sg_session_output(session, 0), SG_SHAPE(2), VALUES(1.75, 3.25));
    sg_session_free(session);
    sg_model_free(model);

    model = load("{'node':[{'name':'c','op':'Const','attr':{'dtype':{'type':'DT_FLOAT'},'value':{'tensor':"
                 "{'dtype':'DT_FLOAT','tensorShape':{'dim':[{'size':'2'}]},'floatVal':[0.5,'2.5']}}}},"
                 "{'name':'x','op':'Placeholder','attr':{'dtype':{'type':'DT_FLOAT'}}},"
                 "{'name':'sum','op':'AddV2','input':['c','x']},"
                 "{'name':'minus','op':'Neg','input':['sum']},"
                 "{'name':'y','op':'LeakyRelu','input':['minus'],'attr':{'alpha':{'f':0.25}}}]}",
                 NULL);
    session = open_session(model, SESSION_OPTIONS());
    ASSERT_OK(RUN(session, x));
    assert_values(sg_session_output(session, 0), SG_SHAPE(2), VALUES(-0.375, -1.125));
    sg_session_free(session);
    sg_model_free(model);
    sg_tensor_free(x);
    assert_prints_half_as(locales[_i].half);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, numbers_keep_their_point, 0, SG_COUNT_OF(locales));
}
