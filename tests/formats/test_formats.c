/* The files come from make_files.py. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "formats/tensors/tensor_file.h"
#include "support/testing.h"
#include "support/whole_file.h"

#define FILES SG_SOURCE_ROOT "/tests/formats/files/"

static sg_tensor_file *read_file(const char *path, size_t count) {
    sg_tensor_file *file;
    ASSERT_OK(sg_tensor_file_read(path, &file));
    ck_assert_uint_eq(sg_tensor_file_count(file), count);
    return file;
}

static const sg_tensor *tensor_at(const sg_tensor_file *file, size_t index, const char *name, sg_dtype dtype,
                                  const char *shape) {
    const sg_tensor *tensor = sg_tensor_file_tensor(file, index);
    ck_assert_str_eq(sg_tensor_file_name(file, index), name);
    ck_assert_int_eq(sg_tensor_dtype(tensor), dtype);
    sg_dims_string text = sg_shape_text(&tensor->type.shape);
    ck_assert_str_eq(text.chars, shape);
    return tensor;
}

static void assert_counts(const sg_tensor *tensor) {
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++)
        ck_assert_double_eq(sg_tensor_get(tensor, i), (double)(tensor->type.dtype == SG_BOOL ? i % 2 : i));
}

/* Each is named after its dtype. */
static void assert_one_of_each_dtype(const char *path, size_t count, size_t prefix_length) {
    sg_tensor_file *file = read_file(path, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = sg_tensor_file_name(file, i);
        assert_counts(tensor_at(file, i, name, sg_dtype_from_name(name + prefix_length), "(2, 3)"));
    }
    sg_tensor_file_free(file);
}

START_TEST(every_dtype_is_read) {
    assert_one_of_each_dtype(FILES "dtypes.params", 7, strlen("arg:"));
    assert_one_of_each_dtype(FILES "dtypes.npz", 12, 0);
    assert_one_of_each_dtype(FILES "dtypes.safetensors", 12, 0);
}

START_TEST(params_may_lack_names) {
    sg_tensor_file *file = read_file(FILES "unnamed.params", 2);
    assert_counts(tensor_at(file, 0, "", SG_FLOAT32, "(4,)"));
    assert_counts(tensor_at(file, 1, "", SG_FLOAT32, "(1, 2, 3)"));
    ck_assert_ptr_null(sg_tensor_file_tensor(file, 2));
    sg_tensor_file_free(file);
}

START_TEST(version_3_has_scalars_and_empty_arrays) {
    sg_tensor_file *file = read_file(FILES "numpy_mode.params", 3);
    assert_counts(tensor_at(file, 0, "scalar", SG_FLOAT32, "()"));
    assert_counts(tensor_at(file, 1, "empty", SG_FLOAT32, "(0, 3)"));
    assert_counts(tensor_at(file, 2, "flags", SG_BOOL, "(4,)"));
    sg_tensor_file_free(file);
}

START_TEST(sparse_arrays_become_dense) {
    static const char *const names[] = {"row_sparse", "csr", "zero_row_sparse", "zero_csr"};
    static const double values[] = {0, 0, 0, 1, 0, 2, 0, 0, 0, 0, 3, 0};
    sg_tensor_file *file = read_file(FILES "sparse.params", 4);
    for (size_t i = 0; i < 4; i++) {
        const sg_tensor *tensor = tensor_at(file, i, names[i], SG_FLOAT32, "(4, 3)");
        for (int k = 0; k < 12; k++) ck_assert_double_eq(sg_tensor_get(tensor, k), i < 2 ? values[k] : 0);
    }
    sg_tensor_file_free(file);
}

/* MXNet 1.9.1 cannot write these, so they are spelled out. Both arrays hold 0, 1 as int32. */
START_TEST(old_versions_and_absent_arrays_are_read) {
    /* clang-format off */
    static const uint32_t words[] = {
        0x112, 0, 0, 0, 4, 0,               /* four arrays */
        2, 1, 2, 1, 0, 4, 0, 1,             /* rank, dimensions, device, dtype, elements */
        0xF993FAC9, 0, 0,                   /* absent, in version 2 */
        0xF993FACA, 0, UINT32_MAX,          /* absent, in version 3 */
        0xF993FAC8, 1, 2, 0, 2, 3, 4, 0, 1, /* version 1 has 64-bit dimensions; saved from a GPU */
        0, 0,                               /* no names */
    };
    /* clang-format on */
    sg_tensor_file *file;
    ASSERT_OK(sg_tensor_file_read_memory(words, sizeof words, &file));
    ck_assert_uint_eq(sg_tensor_file_count(file), 2);
    assert_counts(tensor_at(file, 0, "", SG_INT32, "(1, 2)"));
    assert_counts(tensor_at(file, 1, "", SG_INT32, "(2,)"));
    sg_tensor_file_free(file);
}

/* mx.nd.load gives six arrays that count from 0 to 127. */
START_TEST(a_published_version_0_file_is_read) {
    const char *path = SG_SOURCE_ROOT "/../shared/corpus/legacy_ndarray.v0";
    if (access(path, R_OK)) {
        fprintf(stderr, "skipped: %s is absent\n", path);
        return;
    }
    sg_tensor_file *file = read_file(path, 6);
    for (size_t i = 0; i < 6; i++) assert_counts(tensor_at(file, i, "", SG_FLOAT32, "(128,)"));
    sg_tensor_file_free(file);
}

START_TEST(npy_comes_in_any_version_and_order) {
    static const char *const paths[] = {FILES "version1.npy", FILES "version2.npy", FILES "version3.npy",
                                        FILES "big_endian_fortran.npy"};
    for (size_t i = 0; i < SG_COUNT_OF(paths); i++) {
        sg_tensor_file *file = read_file(paths[i], 1);
        assert_counts(tensor_at(file, 0, "", i < 3 ? SG_FLOAT32 : SG_INT64, "(2, 3, 4)"));
        sg_tensor_file_free(file);
    }
    sg_tensor_file *file;
    ASSERT_FAILS(sg_tensor_file_read(FILES "complex.npy", &file), SG_ERR_UNSUPPORTED, "dtype '<c8'");
}

static void assert_odd_members(const char *path) {
    sg_tensor_file *file = read_file(path, 3);
    assert_counts(tensor_at(file, 0, "größe/x", SG_FLOAT32, "(40, 50)"));
    assert_counts(tensor_at(file, 1, "scalar", SG_FLOAT32, "()"));
    assert_counts(tensor_at(file, 2, "empty", SG_FLOAT32, "(0, 3)"));
    sg_tensor_file_free(file);
}

START_TEST(npz_may_be_compressed_or_zip64) {
    assert_odd_members(FILES "compressed.npz");
    sg_tensor_file *file = read_file(FILES "zip64.npz", 2);
    assert_counts(tensor_at(file, 0, "first", SG_FLOAT32, "(2, 3, 4)"));
    assert_counts(tensor_at(file, 1, "second", SG_FLOAT32, "(5,)"));
    sg_tensor_file_free(file);
}

START_TEST(rows_come_in_any_order_of_storage) {
    static const char *const paths[] = {FILES "version3.npy", FILES "big_endian_fortran.npy"};
    sg_row_reader *reader;
    sg_tensor *rows;
    for (int64_t most = 1; most <= 3; most += 2) {
        ASSERT_OK(sg_row_reader_open(paths[_i], &reader));
        ck_assert_int_eq(sg_row_reader_count(reader), 2);
        for (int64_t seen = 0; seen < 24; sg_tensor_free(rows)) {
            ASSERT_OK(sg_row_reader_next(reader, most, &rows));
            ck_assert(sg_shape_equal(&rows->type.shape, &SG_SHAPE(sg_min(most, 2), 3, 4)));
            for (int64_t i = 0; i < sg_tensor_count(rows); i++, seen++)
                ck_assert_double_eq(sg_tensor_get(rows, i), (double)seen);
        }
        ASSERT_OK(sg_row_reader_next(reader, most, &rows));
        ck_assert_ptr_null(rows);
        sg_row_reader_free(reader);
    }
    ASSERT_OK(sg_row_reader_open(FILES "zip64.npz", &reader));
    ck_assert_str_eq(sg_row_reader_name(reader, 1), "second");
    ck_assert_ptr_null(sg_row_reader_name(reader, 2));
    ASSERT_FAILS(sg_row_reader_select(reader, 2), SG_ERR_INVALID, "no array 2");
    for (int turn = 0; turn < 4; turn++, sg_tensor_free(rows)) {
        ASSERT_OK(sg_row_reader_select(reader, turn % 2));
        ck_assert_int_eq(sg_row_reader_count(reader), turn % 2 ? 5 : 2);
        ASSERT_OK(sg_row_reader_next(reader, 1, &rows));
        ck_assert_double_eq(sg_tensor_get(rows, 0), turn < 2 ? 0 : turn == 2 ? 12 : 1);
    }
    sg_row_reader_free(reader);
}

START_TEST(safetensors_cannot_claim_more_than_it_holds) {
    static const char *const cases[][2] = {
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[9999999999],\"data_offsets\":[0,9999999999]}}", "cut short"},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[4],\"data_offsets\":[0,4]}}", "do not span"},
        {"{\"a\":{\"dtype\":\"U8\",\"shape\":[4],\"data_offsets\":[0,4]},"
         "\"b\":{\"dtype\":\"U8\",\"shape\":[4],\"data_offsets\":[0,4]}}",
         "overlap"},
    };
    for (size_t i = 0; i < SG_COUNT_OF(cases); i++) {
        struct {
            uint64_t length;
            char rest[200];
        } bytes = {strlen(cases[i][0])};
        memcpy(bytes.rest, cases[i][0], bytes.length);
        sg_tensor_file *file;
        ASSERT_FAILS(sg_tensor_file_read_memory(&bytes, sizeof bytes.length + bytes.length + 4, &file),
                     SG_ERR_INVALID, cases[i][1]);
    }
}

static const char *const samples[] = {
    FILES "dtypes.params",  FILES "sparse.params", FILES "numpy_mode.params", FILES "version2.npy",
    FILES "compressed.npz", FILES "zip64.npz",     FILES "dtypes.safetensors"};

START_TEST(a_cut_file_is_refused_wherever_it_ends) {
    char *bytes;
    size_t length;
    ASSERT_OK(read_whole_file(samples[_i], &bytes, &length));
    for (size_t cut = 0; cut < length; cut++) {
        sg_tensor_file *file;
        ASSERT_FAILS(sg_tensor_file_read_memory(bytes, cut, &file), SG_ERR_INVALID, "");
        ck_assert_ptr_null(file);
    }
    free(bytes);
}

START_TEST(a_damaged_byte_is_survived) {
    char *bytes;
    size_t length, refused = 0;
    ASSERT_OK(read_whole_file(samples[_i], &bytes, &length));
    for (size_t at = 0; at < length; at++) {
        sg_tensor_file *file;
        bytes[at] = (char)~bytes[at];
        sg_error *error = sg_tensor_file_read_memory(bytes, length, &file);
        bytes[at] = (char)~bytes[at];
        ck_assert(!error != !file);
        refused += error != NULL;
        sg_error_free(error);
        sg_tensor_file_free(file);
    }
    ck_assert_uint_gt(refused, length / 5);
    free(bytes);
}

START_TEST(a_changed_element_fails_the_zip_checksum) {
    char *bytes;
    size_t length;
    sg_tensor_file *file;
    ASSERT_OK(read_whole_file(FILES "zip64.npz", &bytes, &length));
    char *element = memmem(bytes, length, &(float){23}, sizeof(float));
    ck_assert_ptr_nonnull(element);
    *element = 1;
    ASSERT_FAILS(sg_tensor_file_read_memory(bytes, length, &file), SG_ERR_INVALID,
                 "'first.npy': the zip archive");
    free(bytes);
}

START_TEST(sizes_are_checked_before_allocating) {
    static const uint32_t many_arrays[] = {0x112, 0, 0, 0, 0, 1 << 20, 0, 0};
    static const uint32_t huge_array[] = {0x112, 0, 0, 0, 1, 0, 2, 1 << 18, 1 << 18, 1, 0, 0, 0, 0};
    static const char huge_npy[] =
        "\x93NUMPY\1\0\x3D\0{'descr':'<f4','fortran_order':False,'shape':(99999999999,) }";
    sg_tensor_file *file;
    ASSERT_FAILS(sg_tensor_file_read_memory(many_arrays, sizeof many_arrays, &file), SG_ERR_INVALID,
                 "cut short");
    ASSERT_FAILS(sg_tensor_file_read_memory(huge_array, sizeof huge_array, &file), SG_ERR_INVALID,
                 "array 1 of 1: the file is cut short or damaged: 274877906944 bytes should follow");
    ASSERT_FAILS(sg_tensor_file_read_memory(huge_npy, sizeof huge_npy - 1, &file), SG_ERR_INVALID,
                 "399999999996 bytes");
}

START_TEST(other_files_are_named) {
    static const char pointer[] = "version https://git-lfs.github.com/spec/v1\n",
                      page[] = "\n<!DOCTYPE html>";
    sg_tensor_file *file;
    ASSERT_FAILS(sg_tensor_file_read_memory(pointer, strlen(pointer), &file), SG_ERR_INVALID, "Git LFS");
    ASSERT_FAILS(sg_tensor_file_read_memory(page, strlen(page), &file), SG_ERR_INVALID, "web page");
    ASSERT_FAILS(sg_tensor_file_read(FILES "../make_files.py", &file), SG_ERR_INVALID,
                 "make_files.py: it is not");
    ASSERT_FAILS(sg_tensor_file_read(FILES "nothing", &file), SG_ERR_IO, "nothing: cannot open it");
    ASSERT_FAILS(sg_tensor_file_read(FILES, &file), SG_ERR_IO, "directory");
}

/* ---- Writing, in a fresh working folder ---- */

static char folder[32];

static void enter_folder(void) {
    strcpy(folder, "/tmp/symgraph-formats-XXXXXX");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
}

/* Removing the folder fails if anything else was left in it. */
static void leave_folder(const char *only_file) {
    ck_assert(unlink(only_file) == 0 && chdir("/") == 0 && rmdir(folder) == 0);
}

static sg_error *write_all(const char *path, const sg_tensor_file *file) {
    const char *names[16];
    const sg_tensor *tensors[16];
    for (size_t i = 0; i < file->count; i++) {
        names[i] = file->at[i].name;
        tensors[i] = file->at[i].tensor;
    }
    return sg_tensor_file_write(path, names, tensors, file->count);
}

static void copy_through_writer(const char *from, size_t count, const char *to) {
    sg_tensor_file *file = read_file(from, count);
    ASSERT_OK(write_all(to, file));
    sg_tensor_file_free(file);
}

START_TEST(npy_is_written_as_numpy_writes_it) {
    char *ours, *numpys;
    size_t our_length, numpys_length;
    enter_folder();
    copy_through_writer(FILES "version3.npy", 1, "out.npy");
    ASSERT_OK(read_whole_file("out.npy", &ours, &our_length));
    ASSERT_OK(read_whole_file(FILES "version1.npy", &numpys, &numpys_length));
    ck_assert_uint_eq(our_length, numpys_length);
    ck_assert_mem_eq(ours, numpys, our_length);
    free(ours);
    free(numpys);
    leave_folder("out.npy");
}

START_TEST(npz_is_written_and_replaced) {
    enter_folder();
    copy_through_writer(FILES "dtypes.npz", 12, "out.npz");
    assert_one_of_each_dtype("out.npz", 12, 0);
    copy_through_writer(FILES "compressed.npz", 3, "out.npz");
    assert_odd_members("out.npz");
    leave_folder("out.npz");
}

START_TEST(bfloat16_is_written_as_float32) {
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_create(SG_BFLOAT16, 1, (int64_t[]){200}, &tensor));
    for (int i = 0; i < 200; i++) sg_tensor_set(tensor, i, i);
    enter_folder();
    ASSERT_OK(sg_tensor_file_write("out.npz", (const char *[]){"x"}, (const sg_tensor *[]){tensor}, 1));
    sg_tensor_file *file = read_file("out.npz", 1);
    assert_counts(tensor_at(file, 0, "x", SG_FLOAT32, "(200,)"));
    sg_tensor_file_free(file);
    sg_tensor_free(tensor);
    leave_folder("out.npz");
}

START_TEST(a_failed_write_leaves_the_older_file) {
    enter_folder();
    copy_through_writer(FILES "dtypes.npz", 12, "out.npz");
    sg_tensor_file *large = read_file(FILES "compressed.npz", 3),
                   *unnamed = read_file(FILES "unnamed.params", 2);
    ASSERT_FAILS(write_all("out.npz", unnamed), SG_ERR_INVALID, "two tensors are named");
    ASSERT_FAILS(write_all("out.npy", unnamed), SG_ERR_INVALID, "one tensor, not 2");
    ASSERT_FAILS(write_all("nowhere/out.npz", large), SG_ERR_IO, "nowhere/out.npz: cannot create it");

    struct rlimit before;
    ck_assert(signal(SIGXFSZ, SIG_IGN) != SIG_ERR && getrlimit(RLIMIT_FSIZE, &before) == 0);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
    sg_error *error = write_all("out.npz", large);
    setrlimit(RLIMIT_FSIZE, &before);
    ASSERT_FAILS(error, SG_ERR_IO, "out.npz: cannot write it");

    assert_one_of_each_dtype("out.npz", 12, 0);
    sg_tensor_file_free(large);
    sg_tensor_file_free(unnamed);
    leave_folder("out.npz");
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, every_dtype_is_read);
    tcase_add_test(tests, params_may_lack_names);
    tcase_add_test(tests, version_3_has_scalars_and_empty_arrays);
    tcase_add_test(tests, sparse_arrays_become_dense);
    tcase_add_test(tests, old_versions_and_absent_arrays_are_read);
    tcase_add_test(tests, a_published_version_0_file_is_read);
    tcase_add_test(tests, npy_comes_in_any_version_and_order);
    tcase_add_test(tests, npz_may_be_compressed_or_zip64);
    tcase_add_loop_test(tests, rows_come_in_any_order_of_storage, 0, 2);
    tcase_add_test(tests, safetensors_cannot_claim_more_than_it_holds);
    tcase_add_loop_test(tests, a_cut_file_is_refused_wherever_it_ends, 0, SG_COUNT_OF(samples));
    tcase_add_loop_test(tests, a_damaged_byte_is_survived, 0, SG_COUNT_OF(samples));
    tcase_add_test(tests, a_changed_element_fails_the_zip_checksum);
    tcase_add_test(tests, sizes_are_checked_before_allocating);
    tcase_add_test(tests, other_files_are_named);
    tcase_add_test(tests, npy_is_written_as_numpy_writes_it);
    tcase_add_test(tests, npz_is_written_and_replaced);
    tcase_add_test(tests, bfloat16_is_written_as_float32);
    tcase_add_test(tests, a_failed_write_leaves_the_older_file);
}
