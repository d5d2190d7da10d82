/* Compiled files through the C API. tests/cli/test_compile.py has the files that need their checksums forged.
 */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/tensor.h"
#include "formats/sgm.h"
#include "support/mapped.h"
#include "support/models.h"
#include "support/whole_file.h"

#define FIXTURE SG_SOURCE_ROOT "/tests/runtime/compiled/version1"
#define SAVE_OPTIONS(...) (&(sg_save_options){.size = sizeof(sg_save_options), __VA_ARGS__})

static const sg_tensor *recorded(const sg_tensor_file *file, const char *shapes, const char *name) {
    char key[64];
    snprintf(key, sizeof key, "%s %s", shapes, name);
    size_t i = 0;
    while (strcmp(sg_tensor_file_name(file, i), key) != 0) i++;
    return sg_tensor_file_tensor(file, i);
}

/* Runs the fixture's network on "own" or "other" shapes. A result that is not MXNet's fails the test. */
static sg_error *run_as_recorded(const sg_model *model, const char *device, const char *shapes) {
    sg_tensor_file *file;
    sg_session *session;
    ASSERT_OK(sg_tensor_file_read(FIXTURE ".npz", &file));
    sg_error *error = sg_session_create(model, &SESSION_OPTIONS(.device = device, .threads = 1), &session);
    if (!error) error = RUN(session, recorded(file, shapes, "data"), recorded(file, shapes, "shift_bias"));
    const sg_tensor *expected = recorded(file, shapes, "features");
    if (!error) ck_assert(sg_shape_equal(&sg_session_output(session, 0)->type.shape, &expected->type.shape));
    for (int64_t i = 0; !error && i < sg_tensor_count(expected); i++) {
        double value = sg_tensor_get(expected, i);
        ck_assert_double_eq_tol(sg_tensor_get(sg_session_output(session, 0), i), value,
                                1e-5 * (1 + fabs(value)));
    }
    sg_session_free(session);
    sg_tensor_file_free(file);
    return error;
}

static sg_model *open_path(const char *path, const sg_load_options *options) {
    sg_model *model;
    ASSERT_OK(sg_model_load(path, options, &model));
    return model;
}

/* Each test has a folder of its own, which must end up with nothing but this file. */
static char folder[32], saved[64];

static void save_fixture_anew(const sg_save_options *options, sg_save_report *report) {
    strcpy(folder, "/tmp/symgraph-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    snprintf(saved, sizeof saved, "%s/net.sgm", folder);
    sg_model *model = open_path(FIXTURE ".sgm", NULL);
    ASSERT_OK(sg_model_save(model, saved, options, report));
    sg_model_free(model);
}

static void remove_folder(void) {
    ck_assert_int_eq(unlink(saved), 0);
    ck_assert_int_eq(rmdir(folder), 0);
}

static char *read_whole(const char *path, size_t *size) {
    char *bytes;
    ASSERT_OK(read_whole_file(path, &bytes, size));
    return bytes;
}

static void overwrite_in_place(const char *bytes, size_t size) {
    FILE *stream = fopen(saved, "wbe");
    ck_assert_uint_eq(fwrite(bytes, 1, size, stream), size);
    ck_assert_int_eq(fclose(stream), 0);
}

static void assert_inferred(const sg_model *model, const sg_fact *fact, sg_shape output) {
    sg_inference *inference;
    ASSERT_OK(sg_model_infer(model, fact, fact != NULL, &inference));
    ck_assert(sg_inference_complete(inference));
    sg_fact found = sg_inference_get(inference, SG_LIST_OUTPUTS, 0);
    ck_assert_int_eq(found.rank, output.rank);
    ck_assert_mem_eq(found.dims, output.dim, (size_t)output.rank * sizeof *output.dim);
    sg_inference_free(inference);
}

START_TEST(a_file_of_version_1_opens_whole) {
    sg_model *model = open_path(FIXTURE ".sgm", LOAD_OPTIONS(.copy_file = _i));
    assert_list(model, SG_LIST_INPUTS, "data shift_bias");
    assert_list(model, SG_LIST_OUTPUTS, "features_output");
    assert_list(
        model, SG_LIST_PARAMETERS,
        "conv_weight conv_bias norm_gamma norm_beta norm_moving_mean norm_moving_var fc_weight fc_bias");
    assert_inferred(model, NULL, SG_SHAPE(2, 5));
    assert_inferred(model, &FACT("data", 7, 3, 9, 9), SG_SHAPE(7, 5));
    ASSERT_OK(run_as_recorded(model, "cpu", "own"));
    ASSERT_OK(run_as_recorded(model, "cpu", "other"));
    ASSERT_OK(run_as_recorded(model, "reference", "other"));
    sg_model_free(model);
}

START_TEST(stored_options_are_defaults) {
    sg_model *model =
        open_path(FIXTURE ".sgm", LOAD_OPTIONS(.outputs = NAMES("conv"), .output_count = 1,
                                               .facts = &FACT("data", 1, 3, 4, 5), .fact_count = 1));
    assert_list(model, SG_LIST_INPUTS, "data");
    assert_inferred(model, NULL, SG_SHAPE(1, 8, 4, 5));
    sg_model_free(model);
    ASSERT_FAILS(
        sg_model_load(FIXTURE ".sgm", LOAD_OPTIONS(.outputs = NAMES("top"), .output_count = 1), &model),
        SG_ERR_INVALID, "'top_weight', 'top_bias'");
}

START_TEST(a_file_from_memory_does_not_keep_the_buffer) {
    sg_save_report report = {.size = sizeof report};
    save_fixture_anew(NULL, &report);
    size_t size;
    char *bytes = read_whole(saved, &size);
    ck_assert_uint_eq(report.file_bytes, size);
    ck_assert(report.step_count > 0 && report.arena_bytes > 0 && report.target_bytes > 0);
    char *unaligned = malloc(size + 1);
    sg_model *model;
    ASSERT_OK(sg_model_load_memory(memcpy(unaligned + 1, bytes, size), size, NULL, 0, NULL, &model));
    free(memset(unaligned, 0, size + 1));
    ASSERT_OK(run_as_recorded(model, "cpu", "own"));
    ck_assert_uint_eq(sg_model_note_count(model), 0);
    sg_model_free(model);
    free(bytes);
    remove_folder();
}

START_TEST(a_file_may_be_overwritten_in_use_and_a_mapped_one_replaced) {
    save_fixture_anew(NULL, NULL);
    sg_model *copied = open_path(saved, NULL);
    ck_assert(!has_mapped(saved));
    sg_model *mapped = open_path(saved, LOAD_OPTIONS(.map_file = true));
    ck_assert(has_mapped(saved));
    ASSERT_FAILS(sg_model_save(mapped, saved, NULL, NULL), SG_ERR_INVALID, "would destroy");
    sg_model_free(copied);
    copied = open_path(FIXTURE ".sgm", NULL);
    ASSERT_OK(sg_model_save(copied, saved, SAVE_OPTIONS(.portable_only = true), NULL));
    sg_model_free(copied);
    copied = open_path(saved, NULL);
    overwrite_in_place("gone", 4);
    ASSERT_OK(run_as_recorded(mapped, "cpu", "own"));
    ASSERT_OK(run_as_recorded(copied, "cpu", "other"));
    sg_model_free(mapped);
    sg_model_free(copied);
    remove_folder();
}

START_TEST(a_file_that_is_cut_short_anywhere_says_so) {
    size_t size;
    char *bytes = read_whole(FIXTURE ".sgm", &size);
    sg_model *model;
    for (size_t kept = 8; kept < size; kept += kept < 128 ? 1 : 7)
        ASSERT_FAILS(sg_model_load_memory(bytes, kept, NULL, 0, NULL, &model), SG_ERR_INVALID, "cut short");
    ASSERT_FAILS(sg_model_load_memory(bytes, size + 1, NULL, 0, NULL, &model), SG_ERR_INVALID, "too long");
    free(bytes);
}

/* Whether the file gives MXNet's result, with a note. If not, it must have been called damaged. */
static bool survives_flip(char *bytes, size_t size, size_t at) {
    bytes[at] ^= 0x40;
    overwrite_in_place(bytes, size);
    bytes[at] ^= 0x40;
    sg_model *model;
    sg_error *error = sg_model_load(saved, NULL, &model);
    if (error) {
        ASSERT_FAILS(error, SG_ERR_INVALID, "damaged");
        return false;
    }
    ASSERT_OK(run_as_recorded(model, "cpu", "own"));
    ck_assert_uint_eq(sg_model_note_count(model), 1);
    ck_assert_ptr_nonnull(strstr(sg_model_note(model, 0), "damaged"));
    sg_model_free(model);
    return true;
}

START_TEST(damage_is_an_error_in_the_portable_part_and_a_note_in_a_target_part) {
    save_fixture_anew(NULL, NULL);
    size_t size, part_count = 0;
    char *bytes = read_whole(saved, &size);
    sg_sgm file;
    ASSERT_OK(sg_sgm_open(&(sg_opened){.bytes = bytes, .size = size}, SG_SGM_COPY, &file));
    const char *image = file.image;
    for (size_t at = 0; at < 64; at++) ck_assert(!survives_flip(bytes, size, at));
    for (const sg_section *s = file.sections; s < file.sections + file.count; s++) {
        size_t label = (size_t)(s->label - image), data = (size_t)((const char *)s->data - image);
        ck_assert(!survives_flip(bytes, size, label - 1));
        if (s->label_bytes) ck_assert(!survives_flip(bytes, size, label));
        if (!s->bytes) continue;
        bool is_part = strcmp(s->type, "part") == 0;
        ck_assert_int_eq(survives_flip(bytes, size, data), is_part);
        ck_assert_int_eq(survives_flip(bytes, size, data + s->bytes - 1), is_part);
        part_count += is_part;
    }
    ck_assert_uint_gt(part_count, 0);
    sg_sgm_close(&file);
    free(bytes);
    remove_folder();
}

/* A limit on the size of files stands for a full disk, or with its signal for an interrupt, in mid-write. */
START_TEST(a_write_that_fails_or_is_killed_leaves_the_older_file_alone) {
    bool killed = _i;
    save_fixture_anew(SAVE_OPTIONS(.portable_only = true), NULL);
    size_t size, size_after;
    char *before = read_whole(saved, &size);
    sg_model *model = open_path(FIXTURE ".sgm", NULL);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, killed ? SIG_DFL : SIG_IGN);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){size / 2, size / 2});
        _exit(sg_error_code(sg_model_save(model, saved, NULL, NULL)));
    }
    int status;
    waitpid(child, &status, 0);
    ck_assert_int_eq(killed ? WTERMSIG(status) : WEXITSTATUS(status), killed ? SIGXFSZ : SG_ERR_IO);
    char *after = read_whole(saved, &size_after);
    ck_assert(size_after == size && memcmp(before, after, size) == 0);
    sg_model_free(model);
    free(before);
    free(after);
    remove_folder();
}

START_TEST(what_cannot_be_compiled_is_refused_before_anything_is_written) {
    static const char path[] = "/nowhere/net.sgm";
    sg_model *model = load(CLASSIFIER, NULL);
    ASSERT_FAILS(sg_model_save(model, path, NULL, NULL), SG_ERR_INVALID, "no weights were found");
    sg_model_free(model);
    model = open_path(FIXTURE ".sgm", NULL);
    ASSERT_FAILS(sg_model_save(model, path, NULL, &(sg_save_report){0}), SG_ERR_INVALID, "`size`");
    ASSERT_FAILS(sg_model_save(model, path,
                               SAVE_OPTIONS(.arch = "sm_90", .target = &SESSION_OPTIONS(.device = "cpu")),
                               NULL),
                 SG_ERR_INVALID, "not for cpu");
    ASSERT_FAILS(sg_model_save(model, path,
                               SAVE_OPTIONS(.arch = "sm_90", .target = &SESSION_OPTIONS(.tune = true)), NULL),
                 SG_ERR_INVALID, "leave out the architecture");
    ASSERT_FAILS(sg_model_save(model, path, NULL, NULL), SG_ERR_IO, "/nowhere/net.sgm: cannot create it");
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_file_of_version_1_opens_whole, 0, 2);
    tcase_add_test(tests, stored_options_are_defaults);
    tcase_add_test(tests, a_file_from_memory_does_not_keep_the_buffer);
    tcase_add_test(tests, a_file_may_be_overwritten_in_use_and_a_mapped_one_replaced);
    tcase_add_test(tests, a_file_that_is_cut_short_anywhere_says_so);
    tcase_add_test(tests, damage_is_an_error_in_the_portable_part_and_a_note_in_a_target_part);
    tcase_add_loop_test(tests, a_write_that_fails_or_is_killed_leaves_the_older_file_alone, 0, 2);
    tcase_add_test(tests, what_cannot_be_compiled_is_refused_before_anything_is_written);
}
