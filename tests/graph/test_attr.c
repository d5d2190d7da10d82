#include <math.h>

#include "graph/attr_parse.h"
#include "support/testing.h"

typedef union field {
    bool flag;
    int64_t integer;
    double real;
    int choice;
    sg_dtype dtype;
    sg_ints ints;
    sg_reals reals;
    sg_shape shape;
} field;

static sg_arena arena;

#define ROW(kind, ...) (&(sg_attr){"a", kind, .fallback = __VA_ARGS__})

static field parsed(const sg_attr *row, const char *text) {
    field value = {0};
    ASSERT_OK(sg_attr_parse(row, text, false, &arena, &value));
    return value;
}

static void assert_refused(const sg_attr *row, const char *text, const char *part) {
    field value;
    ASSERT_FAILS(sg_attr_parse(row, text, false, &arena, &value), SG_ERR_INVALID, part);
}

START_TEST(flags) {
    static const char *const yes[] = {"True", "true", "TRUE", "1", " 1 "}, *const no[] = {"False", "false",
                                                                                          "0"};
    const sg_attr *row = ROW(SG_ATTR_BOOL, "False");
    for (size_t i = 0; i < SG_COUNT_OF(yes); i++) ck_assert(parsed(row, yes[i]).flag);
    for (size_t i = 0; i < SG_COUNT_OF(no); i++) ck_assert(!parsed(row, no[i]).flag);
    assert_refused(row, "2", "attribute 'a': '2' is not True or False");
    assert_refused(row, "Tru", "not True or False");
    assert_refused(row, "", "not True or False");
}

START_TEST(integers) {
    const sg_attr *row = ROW(SG_ATTR_INT, "0"), *optional = ROW(SG_ATTR_INT, "None");
    ck_assert_int_eq(parsed(row, "-12").integer, -12);
    ck_assert_int_eq(parsed(row, "8L").integer, 8);
    ck_assert_int_eq(parsed(row, "1e+05").integer, 100000);
    ck_assert_int_eq(parsed(row, "9223372036854775807").integer, INT64_MAX);
    ck_assert_int_eq(parsed(optional, "None").integer, SG_NONE);
    ck_assert_int_eq(parsed(optional, "True").integer, 1);
    static const char *const wrong[] = {"",    "1.5",  "None", "True",
                                        "3 4", "(3,)", "nan",  "9223372036854775808"};
    for (size_t i = 0; i < SG_COUNT_OF(wrong); i++) assert_refused(row, wrong[i], "is not an integer");
    assert_refused(ROW(SG_ATTR_INT, "1", SG_BETWEEN(1, 3)), "0", "0 is below the minimum of 1");
    assert_refused(ROW(SG_ATTR_INT, "1", SG_BETWEEN(1, 3)), "4", "4 is above the maximum of 3");
}

START_TEST(reals) {
    const sg_attr *row = ROW(SG_ATTR_REAL, "0");
    ck_assert_double_eq(parsed(row, "-1e+18").real, -1e18);
    ck_assert_double_eq(parsed(row, ".25").real, 0.25);
    ck_assert_double_eq(parsed(row, "0.5f").real, 0.5);
    ck_assert_double_eq(parsed(row, "-inf").real, -INFINITY);
    ck_assert_double_eq(parsed(row, "True").real, 1);
    ck_assert_double_nan(parsed(ROW(SG_ATTR_REAL, "None"), "None").real);
    assert_refused(row, "0,5", "is not a number");
    assert_refused(row, "None", "is not a number");
}

START_TEST(choices_and_dtypes) {
    const sg_attr *row = ROW(SG_ATTR_ENUM, "max", .choices = "max|maximum|avg"),
                  *dtype = ROW(SG_ATTR_DTYPE, "None");
    ck_assert_int_eq(parsed(row, "maximum").choice, 1);
    ck_assert_int_eq(parsed(row, "avg").choice, 2);
    ck_assert_int_eq(parsed(ROW(SG_ATTR_ENUM, "None", .choices = "NCHW"), "None").choice, -1);
    assert_refused(row, "None", "'None' is not one of max|maximum|avg");
    ck_assert_int_eq(parsed(dtype, "float16").dtype, SG_FLOAT16);
    assert_refused(dtype, "13", "is not a dtype");
    assert_refused(dtype, "resource", "is not a dtype");
}

START_TEST(lists) {
    static const struct {
        const char *text;
        int count;
        int64_t items[3];
    } spellings[] = {
        {"(1,1)", 2, {1, 1}}, {"(8L, 3L)", 2, {8, 3}},
        {"(8L,)", 1, {8}},    {"[0, -8, 0]", 3, {0, -8, 0}},
        {"( )", 0},           {"[]", 0},
        {"3", 1, {3}},        {"(None, 2)", 2, {SG_NONE, 2}},
        {"None", SG_UNKNOWN},
    };
    for (size_t i = 0; i < SG_COUNT_OF(spellings); i++) {
        sg_ints list = parsed(ROW(SG_ATTR_INTS, "None"), spellings[i].text).ints;
        ck_assert_int_eq(list.count, spellings[i].count);
        for (int k = 0; k < list.count; k++) ck_assert_int_eq(list.at[k], spellings[i].items[k]);
    }
    ck_assert_int_eq(parsed(ROW(SG_ATTR_INTS, "(7,)"), "None").ints.at[0], 7);
    sg_ints nested = parsed(ROW(SG_ATTR_INTS, SG_REQUIRED, .nested = true), "((1, 2), [3L, 4],)").ints;
    ck_assert(nested.count == 4 && nested.at[0] == 1 && nested.at[2] == 3 && nested.at[3] == 4);
    sg_reals pair = parsed(ROW(SG_ATTR_REALS, "()"), "(0.1, 2)").reals;
    ck_assert(pair.count == 2 && pair.at[0] == 0.1 && pair.at[1] == 2);
    static const char *const wrong[] = {"",       "(",     "(1",    "1,2",     "(,)",
                                        "(1,,2)", "(1 2)", "((1))", "(None,)", "None"};
    for (size_t i = 0; i < SG_COUNT_OF(wrong); i++)
        assert_refused(ROW(SG_ATTR_INTS, SG_REQUIRED), wrong[i], "is not a");
    sg_arena_release(&arena);
}

START_TEST(shapes_follow_the_mode) {
    static const char *const cases[][3] = {{"(0, 3)", "(?, 3)", "(0, 3)"},
                                           {"(-1, 3)", "(?, 3)", "(?, 3)"},
                                           {"()", "?", "()"},
                                           {"None", "?", "?"}};
    for (size_t i = 0; i < SG_COUNT_OF(cases); i++) {
        for (int numpy = 0; numpy < 2; numpy++) {
            sg_shape shape;
            ASSERT_OK(sg_attr_parse(ROW(SG_ATTR_SHAPE, "None"), cases[i][0], numpy, &arena, &shape));
            sg_dims_string text = sg_shape_text(&shape);
            ck_assert_str_eq(text.chars, cases[i][1 + numpy]);
        }
    }
    assert_refused(ROW(SG_ATTR_SHAPE, "None"), "(-2,)", "below the minimum");
    sg_shape shape;
    ASSERT_FAILS(
        sg_attr_parse(ROW(SG_ATTR_SHAPE, "None"), "(1,1,1,1,1,1,1,1,1,1,1,1,1)", false, &arena, &shape),
        SG_ERR_LIMIT, "rank 13");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, flags);
    tcase_add_test(tests, integers);
    tcase_add_test(tests, reals);
    tcase_add_test(tests, choices_and_dtypes);
    tcase_add_test(tests, lists);
    tcase_add_test(tests, shapes_follow_the_mode);
}
