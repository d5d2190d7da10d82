#include "support/string_tensors.h"

START_TEST(a_tensor_holds_copies_of_any_bytes) {
    char first[] = "a\0b";
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_create_strings(2, (int64_t[]){1, 3}, (const char *[]){first, NULL, "12345678"},
                                       (size_t[]){3, 0, 8}, &tensor));
    first[0] = 'z';
    assert_strings(tensor, "a\\0b||12345678");
    ck_assert_ptr_null(sg_tensor_string(tensor, 3, NULL));
    sg_tensor_free(tensor);

    ASSERT_OK(sg_tensor_create_strings(0, NULL, (const char *[]){"scalar"}, NULL, &tensor));
    assert_strings(tensor, "scalar");
    sg_tensor_free(tensor);
}
END_TEST

START_TEST(bad_strings_are_refused) {
    sg_tensor *tensor;
    int64_t two = 2, handles[2] = {0};
    ASSERT_FAILS(sg_tensor_create_strings(1, &two, (const char *[]){"a", NULL}, NULL, &tensor),
                 SG_ERR_INVALID, "string 1 is NULL");
    ck_assert_ptr_null(tensor);
    ASSERT_FAILS(sg_tensor_wrap(SG_STRING, 1, &two, handles, SG_MEMORY_HOST, &tensor), SG_ERR_UNSUPPORTED,
                 "sg_tensor_create_strings");
}
END_TEST

START_TEST(a_cleared_pool_reuses_its_memory) {
    static const char letters[300] = "some text";
    sg_string_pool pool = {0};
    sg_string added[sizeof letters];
    size_t held = 0;
    for (int round = 0; round < 3; round++) {
        sg_string_pool_clear(&pool);
        for (size_t i = 0; i < sizeof letters; i++)
            ASSERT_OK(sg_string_pool_add(&pool, letters, i, &added[i]));
        for (size_t i = 1; i < sizeof letters; i++) {
            ck_assert_uint_eq(sg_string_length(added[i]), i);
            ck_assert_mem_eq(sg_string_bytes(added[i]), letters, i);
            ck_assert(!sg_string_equal(added[i], added[i - 1]));
        }
        if (round > 0) ck_assert_uint_eq(pool.bytes, held);
        held = pool.bytes;
    }
    sg_string_pool_release(&pool);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_tensor_holds_copies_of_any_bytes);
    tcase_add_test(tests, bad_strings_are_refused);
    tcase_add_test(tests, a_cleared_pool_reuses_its_memory);
}
