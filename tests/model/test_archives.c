/* Archives as bytes. tests/cli has the many forms of one on disk. */
#include <archive.h>
#include <archive_entry.h>

#include "formats/folder.h"
#include "support/models.h"
#include "support/whole_file.h"

#define DIGITS SG_SOURCE_ROOT "/examples/digits/"

enum { ROOM = 1 << 17 };

/* A zip, or a gzipped tar. The caller frees the bytes. */
static sg_contents pack(const char *name, bool as_zip, const sg_contents *files, size_t count) {
    void *bytes = malloc(ROOM);
    size_t size = 0;
    struct archive *archive = archive_write_new();
    ck_assert(as_zip ? !archive_write_set_format_zip(archive)
                     : !archive_write_set_format_ustar(archive) && !archive_write_add_filter_gzip(archive));
    ck_assert(!archive_write_set_bytes_in_last_block(archive, 1));
    ck_assert(!archive_write_open_memory(archive, bytes, ROOM, &size));
    for (const sg_contents *file = files; file < files + count; file++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, file->name);
        archive_entry_set_filetype(entry, AE_IFREG);
        archive_entry_set_size(entry, (la_int64_t)file->size);
        ck_assert(!archive_write_header(archive, entry));
        ck_assert_int_eq(archive_write_data(archive, file->bytes, file->size), file->size);
        archive_entry_free(entry);
    }
    ck_assert(!archive_write_free(archive));
    return (sg_contents){name, bytes, size};
}

static sg_contents read_block(const char *name, const char *path) {
    char *bytes;
    size_t size;
    ASSERT_OK(read_whole_file(path, &bytes, &size));
    return (sg_contents){name, bytes, size};
}

/* As SageMaker's built-in algorithms write it. */
static sg_contents pack_digits(void) {
    static const char shapes[] = "[{\"name\": \"data\", \"shape\": [10, 1, 8, 8]}]";
    sg_contents pair[] = {read_block("mx-mod-symbol.json", DIGITS "digits-symbol.json"),
                          read_block("mx-mod-0000.params", DIGITS "digits-0030.params")};
    sg_contents outer[] = {pack("model_algo-1", true, pair, 2),
                           {"model-shapes.json", shapes, strlen(shapes)}};
    sg_contents whole = pack("model.tar.gz", false, outer, 2);
    free((void *)pair[0].bytes);
    free((void *)pair[1].bytes);
    free((void *)outer[0].bytes);
    return whole;
}

START_TEST(a_nested_archive_gives_mxnets_results) {
    sg_contents archive = pack_digits();
    sg_model *model;
    ASSERT_OK(sg_model_load_memory(archive.bytes, archive.size, NULL, 0, NULL, &model));
    free((void *)archive.bytes);
    sg_inference *inference;
    ASSERT_OK(sg_model_infer(model, NULL, 0, &inference));
    ck_assert(sg_inference_complete(inference));
    sg_inference_free(inference);

    sg_tensor_file *images, *recorded;
    ASSERT_OK(sg_tensor_file_read(DIGITS "samples/all.npy", &images));
    ASSERT_OK(sg_tensor_file_read(DIGITS "samples/mxnet.npz", &recorded));
    double expected[100];
    for (int i = 0; i < 100; i++) expected[i] = sg_tensor_get(sg_tensor_file_tensor(recorded, 0), i);
    sg_session *session = open_session(model, SESSION_OPTIONS());
    ASSERT_OK(RUN(session, sg_tensor_file_tensor(images, 0)));
    assert_values(sg_session_output(session, 0), SG_SHAPE(10, 10), expected);
    sg_session_free(session);
    sg_tensor_file_free(images);
    sg_tensor_file_free(recorded);
    sg_model_free(model);
}

START_TEST(a_cut_or_changed_archive_is_refused) {
    enum { GZIP_HEADER_BYTES = 10, STEP = 211 };
    sg_contents archive = pack_digits();
    unsigned char *bytes = (unsigned char *)archive.bytes;
    sg_model *model;
    for (size_t at = archive.size - 1; at > GZIP_HEADER_BYTES + STEP; at -= STEP) {
        ASSERT_FAILS(sg_model_load_memory(bytes, at, NULL, 0, NULL, &model), SG_ERR_INVALID, "cut short");
        bytes[at] ^= 1;
        ASSERT_FAILS(sg_model_load_memory(bytes, archive.size, NULL, 0, NULL, &model), SG_ERR_INVALID,
                     "damaged");
        bytes[at] ^= 1;
    }
    free(bytes);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_nested_archive_gives_mxnets_results);
    tcase_add_test(tests, a_cut_or_changed_archive_is_refused);
}
