/* The C library's strtod and strtof, which round correctly, are the oracle for reals. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"
#include "formats/json/floats.h"
#include "formats/json/tensor.h"
#include "formats/json/tree.h"
#include "formats/json/writer.h"
#include "support/testing.h"

enum { ROUNDS = 50000 };

static uint64_t next_bits(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 32;
}

static float float_from(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double double_from(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static bool same(double one, double other) {
    return one == other && !signbit(one) == !signbit(other);
}

static void check_reading(const char *text) {
    json_number number;
    const char *end = text + strlen(text);
    if (!number_scan(text, end, &number) || number.end != end) ck_abort_msg("%s is not taken", text);
    if (!same(number_to_double(&number), strtod(text, NULL))) ck_abort_msg("%s as a double", text);
    if (!same(number_to_float(&number), strtof(text, NULL))) ck_abort_msg("%s as a float", text);
}

START_TEST(reals_at_the_edges_round_correctly) {
    const char *texts[] = {"0",
                           "-0",
                           "-0.0e5",
                           "0e999999999999999999999",
                           "1e999999999999999999999",
                           "-1e-999999999999999999999",
                           "1e22",
                           "1e23",
                           "9007199254740993",
                           "16777217",
                           "18446744073709551615",
                           "18446744073709551616",
                           "184467440737095516190",
                           "4.9e-324",
                           "2.4703282292062327e-324",
                           "2.4703282292062328e-324",
                           "1.7976931348623158e308",
                           "1.7976931348623159e308",
                           "3.4028235677973366e38",
                           "3.4028235677973367e38",
                           "7.006492321624085e-46",
                           "7.006492321624086e-46",
                           "7.038531e-26",
                           "1E+2",
                           "0.000000000000000000000000000001e30"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) check_reading(texts[i]);
    char tie[2100]; /* only its last digit tells it from 2^53 + 1 */
    snprintf(tie, sizeof tie, "9007199254740993.%02000d", 1);
    check_reading(tie);
}
END_TEST

START_TEST(random_reals_and_ties_round_correctly) {
    uint64_t state = 1;
    char text[128];
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t digits = next_bits(&state), choice = next_bits(&state);
        snprintf(text, sizeof text, "%" PRIu64 "e%d", digits >> choice % 64, (int)(choice / 64 % 120) - 70);
        check_reading(text);
        float low = float_from((uint32_t)(digits % 0x7F7FFFFF));
        snprintf(text, sizeof text, "%.*e", (int)(choice % 30),
                 ((double)low + nextafterf(low, INFINITY)) / 2);
        check_reading(text);
        double below = ldexp((double)digits, (int)(choice % 100) - 100);
        snprintf(text, sizeof text, "-%.*Le", 15 + (int)(choice % 9),
                 ((long double)below + nextafter(below, INFINITY)) / 2);
        check_reading(text);
    }
}
END_TEST

static void check_writing(float single, double wide) {
    char text[NUMBER_CHARS + 1];
    text[number_format_float(single, text)] = '\0';
    if (!same(strtof(text, NULL), single) || !same((float)strtod(text, NULL), single))
        ck_abort_msg("%a became %s", single, text);
    check_reading(text);
    text[number_format_double(wide, text)] = '\0';
    if (!same(strtod(text, NULL), wide)) ck_abort_msg("%a became %s", wide, text);
    check_reading(text);
}

START_TEST(written_reals_read_back) {
    uint64_t state = 2;
    for (int i = 0; i < ROUNDS; i++) {
        float single = float_from((uint32_t)next_bits(&state));
        double wide = double_from(next_bits(&state));
        if (isfinite(single) && isfinite(wide)) check_writing(single, i % 2 ? wide : single);
    }
    for (int exponent = -149; exponent <= 128; exponent++) {
        float power = ldexpf(1, exponent);
        check_writing(nextafterf(power, 0), nextafter(ldexp(1, 8 * exponent), 0));
        if (isfinite(power)) check_writing(power, power);
    }
}
END_TEST

START_TEST(reals_are_written_briefly) {
    const char *texts[] = {"0",    "-0.0",       "0.1",  "-1.5",         "100",  "0.0001",
                           "1e-5", "0.33333334", "1e16", "3.4028235e38", "1e-45"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        char text[NUMBER_CHARS + 1];
        text[number_format_float(strtof(texts[i], NULL), text)] = '\0';
        ck_assert_str_eq(text, texts[i]);
    }
}
END_TEST

/* The tensor as it is written again, or the fault. The text is copied, so that a read past its end shows. */
static void check_tensor(const char *given, sg_dtype dtype, const char *wanted) {
    size_t size = strlen(given);
    char *text = malloc(size + !size);
    ck_assert_ptr_nonnull(text);
    for (size_t i = 0; i < size; i++) text[i] = given[i];
    json_fault fault = {0};
    json_reader measuring = json_begin(text, size, &fault), reader = measuring;
    json_shape shape;
    sg_tensor *tensor = NULL;
    sg_text out = {0};
    if (json_measure_tensor(&measuring, &shape) && json_finish(&measuring) &&
        json_read_tensor(&reader, dtype, &shape, &tensor))
        json_elements(&(json_writer){.text = &out}, NULL, tensor);
    sg_text_append(&out, "", 1);
    ck_assert_msg(tensor ? strcmp(out.chars, wanted) == 0 : strstr(fault.message, wanted) != NULL,
                  "%s gave %s%s", given, out.chars, fault.message);
    sg_tensor_free(tensor);
    free(out.chars);
    free(text);
}

START_TEST(a_real_that_would_overflow_is_refused) {
    check_tensor("[3.4028235e38, 1e-60, Infinity]", SG_FLOAT32, "[3.4028235e38,0,\"Infinity\"]");
    check_tensor("[1, -3.5e38]", SG_FLOAT32, "element 1, -3.5e38, is too large for float32");
    check_tensor("[65504, 65520]", SG_FLOAT16, "element 1, 65520, is too large for float16");
    check_tensor("[1e309]", SG_FLOAT64, "is too large for float64");
}

/* Only what lies between commas, and well before the end, takes the quick way. */
static void check_list(const char *items, const char *wanted) {
    char text[512];
    snprintf(text, sizeof text, "[%s]%200s", items, "");
    check_tensor(text, SG_FLOAT32, wanted);
}

START_TEST(unusual_items_interrupt_a_run_of_floats) {
    check_list("1, 2.5,-0.0, 4 ,\n5, NaN, true, 16777217.0, 7e-1, -0, 9999999, 0",
               "[1,2.5,-0.0,4,5,\"NaN\",1,16777216,0.7,-0.0,9999999,0]");
    check_list("1, 2, 16777217, 3", "element 2, 16777217, is an integer that would change");
    check_list("[1, 2], [3, 4, 5, 6]", "the lists differ");
    check_list("[1, 2, 3], [4, 5], [6, 7, 8]", "the lists differ");
    const char *wrong[] = {"01", "1.", ".5", "-", "", "1.5x", "1.2.3", "1.:", "1./", "0.12345678901234567x"};
    for (size_t i = 0; i < SG_COUNT_OF(wrong); i++) {
        char text[256];
        const char *at = text;
        int length = snprintf(text, sizeof text, ",%s,1%200s", wrong[i], "");
        ck_assert_msg(json_scan_floats(&at, text + length, 1, &(float){0}) == 0, "%s was taken", wrong[i]);
    }
}

START_TEST(a_run_of_floats_rounds_correctly) {
    uint64_t state = 3;
    size_t taken = 0;
    for (int i = 0; i < ROUNDS; i++) {
        uint64_t bits = next_bits(&state), choice = next_bits(&state);
        float low = ldexpf((float)(int32_t)bits, (int)(choice % 48) - 56), value;
        double wanted = i % 2 ? low : ((double)low + nextafterf(low, INFINITY)) / 2;
        char text[256];
        const char *at = text;
        int length = snprintf(text, sizeof text, ", %.*f,%128s", (int)(choice / 64 % 33), wanted, "");
        if (!json_scan_floats(&at, text + length, 1, &value)) continue;
        if (!same(value, strtof(text + 1, NULL)) || at != strrchr(text, ',')) ck_abort_msg("%s", text);
        taken++;
    }
#ifdef __SSE2__
    ck_assert_uint_gt(taken, ROUNDS / 3);
#else
    ck_assert_uint_eq(taken, 0);
#endif
}

START_TEST(integers_are_exact_or_refused) {
    const char *limits = "[-9223372036854775808,9223372036854775807,9007199254740993]";
    check_tensor(limits, SG_INT64, limits);
    check_tensor("[18446744073709551615]", SG_UINT64, "[18446744073709551615]");
    check_tensor("[3.0, 1e2, 1200e-2, -0, true, 1.000000000000000000000000000]", SG_UINT8,
                 "[3,100,12,0,1,1]");
    check_tensor("[-128, 127]", SG_INT8, "[-128,127]");
    check_tensor("[true, 0, 1]", SG_BOOL, "[true,false,true]");
    const struct {
        const char *text;
        sg_dtype dtype;
    } unfit[] = {{"9223372036854775808", SG_INT64},
                 {"-9223372036854775809", SG_INT64},
                 {"18446744073709551616", SG_UINT64},
                 {"-1", SG_UINT64},
                 {"1e20", SG_UINT64},
                 {"128", SG_INT8},
                 {"-129", SG_INT8},
                 {"65536", SG_UINT16},
                 {"2", SG_BOOL},
                 {"1.5", SG_INT32},
                 {"1.000000000000000000000000001", SG_INT32},
                 {"1e-999999999999", SG_INT32},
                 {"NaN", SG_INT32}};
    for (size_t i = 0; i < sizeof unfit / sizeof *unfit; i++)
        check_tensor(unfit[i].text, unfit[i].dtype, "cannot be read exactly");
}
END_TEST

START_TEST(strings_keep_every_byte) {
    check_tensor("[\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\", \"\"]", SG_STRING,
                 "[\"\\\"\\\\/\\u0008\\u000c\\u000a\\u000d\\u0009\\u0000\",\"\"]");
    check_tensor("[\"\\u00e9\\u20AC\\ud83d\\ude00\", \"é€😀\", \"NaN\"]", SG_STRING,
                 "[\"é€😀\",\"é€😀\",\"NaN\"]");
    check_tensor("\"a\\udcff\"", SG_STRING, "[\"a\\udcff\"]");
    check_tensor("[\"a\", 1]", SG_STRING, "element 1 is not a string");
    sg_text out = {0};
    json_string(&(json_writer){.text = &out}, NULL, "a\xff\xc3");
    sg_text_append(&out, "", 1);
    ck_assert_str_eq(out.chars, "\"a\\ufffd\\ufffd\"");
    free(out.chars);
}
END_TEST

START_TEST(malformed_text_is_refused) {
    const char *texts[] = {"",
                           "[",
                           "[1,]",
                           "[,1]",
                           "[1 2]",
                           "[1}",
                           "[01]",
                           "[1.]",
                           "[.5]",
                           "[+1]",
                           "[-]",
                           "1e",
                           "1e+",
                           "[1] 2",
                           "tru",
                           "[nan]",
                           "\"a",
                           "\"a\\",
                           "\"\\x\"",
                           "\"\\u12",
                           "\"\\u12g4\"",
                           "\"\\ud83d\"",
                           "\"\\ud83d\\u0041\"",
                           "\"\\ude00\"",
                           "\"\n\"",
                           "\"\xff\"",
                           "\"\xc0\xaf\"",
                           "\"\xed\xa0\x80\"",
                           "\"\xf4\x90\x80\x80\"",
                           "\"\xe2\x82",
                           "{\"a\"}",
                           "{\"a\":1,}",
                           "{1:2}"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        check_tensor(texts[i], SG_STRING, "not valid JSON");
    char deep[1000] = "[1,";
    memset(deep + 3, '[', sizeof deep - 4);
    check_tensor(deep, SG_FLOAT32, "nests deeper than 64");
    check_tensor(deep + 3, SG_FLOAT32, "more than 32 axes");
}
END_TEST

START_TEST(lists_must_be_regular) {
    check_tensor(" [ [1, NaN] ,\n[\"-Infinity\", 0.1] ] ", SG_FLOAT32, "[1,\"NaN\",\"-Infinity\",0.1]");
    check_tensor("[[], []]", SG_FLOAT32, "[]");
    const char *ragged[] = {"[[1, 2], [3]]", "[[1], [2, 3]]", "[1, [2]]",
                            "[[1], 2]",      "[[], [1]]",     "[[1,2,3,4,5,6,7,8],0,0,0,0,0]"};
    for (size_t i = 0; i < sizeof ragged / sizeof *ragged; i++) check_tensor(ragged[i], SG_FLOAT32, "differ");
    check_tensor("[1, null]", SG_FLOAT32, "element 1 is not a number");
    check_tensor("[{}]", SG_FLOAT32, "element 0 is not a number");
}
END_TEST

static cJSON *tree_of(const char *text) {
    cJSON *tree;
    ASSERT_OK(sg_json_parse(text, strlen(text), &tree));
    return tree;
}

START_TEST(the_tree_is_the_one_that_cjson_makes) {
    const char *text =
        "{\"a\": [1, -2.5e3, true, false, null, {}, []], \"\": {\"\\u00e9\\n\": \"x\\ty\\\\\"}}";
    cJSON *ours = tree_of(text), *theirs = cJSON_Parse(text);
    ck_assert(cJSON_Compare(ours, theirs, true));
    cJSON_Delete(ours);
    cJSON_Delete(theirs);
}
END_TEST

START_TEST(the_tree_keeps_long_integers_exact) {
    cJSON *tree = tree_of("[9007199254740993, 0.12345678901234567, 7, -Infinity]");
    ck_assert_str_eq(cJSON_GetArrayItem(tree, 0)->valuestring, "9007199254740993");
    ck_assert_ptr_null(cJSON_GetArrayItem(tree, 1)->valuestring);
    ck_assert_int_eq(cJSON_GetArrayItem(tree, 2)->valueint, 7);
    ck_assert(cJSON_GetArrayItem(tree, 3)->valuedouble == -INFINITY);
    cJSON_Delete(tree);
}
END_TEST

START_TEST(the_tree_has_limits) {
    char *text = malloc(SG_MAX_JSON_VALUES + 1);
    cJSON *tree;
    for (size_t depth = SG_MAX_JSON_DEPTH; depth <= SG_MAX_JSON_DEPTH + 1; depth++) {
        memset(text, '[', depth);
        memset(text + depth, ']', depth);
        sg_error *error = sg_json_parse(text, 2 * depth, &tree);
        ck_assert_int_eq(sg_error_code(error), depth > SG_MAX_JSON_DEPTH ? SG_ERR_LIMIT : SG_OK);
        sg_error_free(error);
        cJSON_Delete(tree);
    }
    memset(text, ',', SG_MAX_JSON_VALUES + 1);
    text[0] = '[';
    ASSERT_FAILS(sg_json_parse(text, SG_MAX_JSON_VALUES + 1, &tree), SG_ERR_LIMIT, "values");
    free(text);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_tree_is_the_one_that_cjson_makes);
    tcase_add_test(tests, the_tree_keeps_long_integers_exact);
    tcase_add_test(tests, the_tree_has_limits);
    tcase_add_test(tests, reals_at_the_edges_round_correctly);
    tcase_add_test(tests, random_reals_and_ties_round_correctly);
    tcase_add_test(tests, written_reals_read_back);
    tcase_add_test(tests, reals_are_written_briefly);
    tcase_add_test(tests, a_real_that_would_overflow_is_refused);
    tcase_add_test(tests, a_run_of_floats_rounds_correctly);
    tcase_add_test(tests, unusual_items_interrupt_a_run_of_floats);
    tcase_add_test(tests, integers_are_exact_or_refused);
    tcase_add_test(tests, strings_keep_every_byte);
    tcase_add_test(tests, malformed_text_is_refused);
    tcase_add_test(tests, lists_must_be_regular);
}
