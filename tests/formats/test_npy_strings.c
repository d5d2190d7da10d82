/* The files come from make_files.py. */
#include <stdlib.h>

#include "formats/tensors/codec.h"
#include "support/string_tensors.h"
#include "support/whole_file.h"

#define FILES SG_SOURCE_ROOT "/tests/formats/files/"

static sg_tensor_file *read_file(const char *path) {
    sg_tensor_file *file;
    ASSERT_OK(sg_tensor_file_read(path, &file));
    return file;
}

START_TEST(text_is_read_as_utf8_in_any_order) {
    sg_tensor_file *file = read_file(_i ? FILES "text.npy" : FILES "text_big_endian_fortran.npy");
    const sg_tensor *text = sg_tensor_file_tensor(file, 0);
    ck_assert(sg_shape_equal(&text->type.shape, &SG_SHAPE(2, 3)));
    assert_strings(text, "|größe|a\\0b|語|😀|six ch");
    sg_tensor_file_free(file);
}

START_TEST(bytes_are_read_as_they_are) {
    sg_tensor_file *file = read_file(FILES "bytes.npy");
    assert_strings(sg_tensor_file_tensor(file, 0), "\xff\xfe||a\\0b");
    sg_tensor_file_free(file);
}

static sg_error *write_to_text(void *to, const void *bytes, size_t length) {
    sg_text_append(to, bytes, length);
    return sg_text_error(to);
}

START_TEST(strings_are_written_as_numpy_writes_them) {
    const char *path = _i ? FILES "text.npy" : FILES "bytes.npy";
    sg_tensor_file *file = read_file(path);
    const sg_tensor *tensor = sg_tensor_file_tensor(file, 0);
    sg_text ours = {0};
    char *theirs;
    size_t length;
    ASSERT_OK(sg_npy_write(&(sg_sink){write_to_text, &ours}, tensor));
    ASSERT_OK(read_whole_file(path, &theirs, &length));
    ck_assert_uint_eq(ours.length, length);
    ck_assert_uint_eq(sg_npy_size(tensor), length);
    ck_assert_mem_eq(ours.chars, theirs, length);
    free(theirs);
    sg_text_release(&ours);
    sg_tensor_file_free(file);
}

START_TEST(a_last_zero_byte_is_not_lost_in_silence) {
    sg_tensor *tensor;
    sg_text out = {0};
    ASSERT_OK(sg_tensor_create_strings(0, NULL, (const char *[]){"a"}, (size_t[]){2}, &tensor));
    ASSERT_FAILS(sg_npy_write(&(sg_sink){write_to_text, &out}, tensor), SG_ERR_UNSUPPORTED, "zero byte");
    sg_text_release(&out);
    sg_tensor_free(tensor);
}

static sg_error *read_made(const char *descr, const char *shape, const char *data, size_t length) {
    sg_text npy = {0};
    sg_tensor_file *file = NULL;
    sg_text_append(&npy, SG_NPY_MAGIC "\1\0\x64", sizeof SG_NPY_MAGIC + 3);
    sg_text_add(&npy, "{'descr': '%s', 'fortran_order': False, 'shape': %s}", descr, shape);
    sg_text_add(&npy, "%*s", (int)(110 - npy.length), "");
    sg_text_append(&npy, data, length);
    sg_error *error = sg_tensor_file_read_memory(npy.chars, npy.length, &file);
    sg_tensor_file_free(file);
    sg_text_release(&npy);
    return error;
}

START_TEST(bad_strings_are_refused) {
    ASSERT_OK(read_made("<U0", "(3,)", "", 0));
    ASSERT_FAILS(read_made("<U0", "(10000000000,)", "", 0), SG_ERR_LIMIT, "width 0");
    ASSERT_FAILS(read_made("|S999999999", "(1000,)", "abc", 3), SG_ERR_INVALID, "cut short");
    ASSERT_FAILS(read_made("<U1", "(1,)", "\0\xD8\0\0", 4), SG_ERR_INVALID, "U+D800 is no character");
    ASSERT_FAILS(read_made("|O", "(1,)", "", 0), SG_ERR_UNSUPPORTED, "astype(str)");
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, text_is_read_as_utf8_in_any_order, 0, 2);
    tcase_add_test(tests, bytes_are_read_as_they_are);
    tcase_add_loop_test(tests, strings_are_written_as_numpy_writes_them, 0, 2);
    tcase_add_test(tests, a_last_zero_byte_is_not_lost_in_silence);
    tcase_add_test(tests, bad_strings_are_refused);
}
