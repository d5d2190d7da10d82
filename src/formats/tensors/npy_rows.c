/* sg_row_reader: a .npy file or the arrays of a .npz file, some rows at a time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "formats/file.h"
#include "formats/foreign.h"
#include "formats/libarchive.h"
#include "formats/tensors/codec.h"

struct sg_row_reader {
    char *path;
    sg_opened file;   /* a pipe too, whose size is then the largest number */
    sg_source stream; /* of a .npy file; it has no `read` for a .npz file */
    sg_npy_places arrays;
    size_t selected;
};

/* In column-major order, some rows are a short run from each column. */
typedef struct column_runs {
    const sg_opened *file;
    uint64_t at, run, stride, taken;
} column_runs;

static sg_error *read_runs(void *from, void *bytes, size_t length) {
    column_runs *r = from;
    for (size_t done = 0, part; done < length; done += part, r->taken += part) {
        uint64_t within = r->taken % r->run;
        part = r->run - within < length - done ? r->run - within : length - done;
        SG_TRY(sg_opened_read(r->file, r->at + r->taken / r->run * r->stride + within, (char *)bytes + done,
                              part));
    }
    return NULL;
}

sg_error *sg_npy_places_add(sg_npy_places *places, const char *name, size_t name_length, sg_npy_place place) {
    place.name =
        SG_RESERVE(places->at, places->capacity, places->count + 1) ? strndup(name, name_length) : NULL;
    if (!place.name) return sg_out_of_memory();
    places->at[places->count++] = place;
    return NULL;
}

sg_error *sg_npy_check_size(const sg_npy_header *h, const sg_source *elements, bool at_most) {
    int64_t bytes = sg_size_mul(sg_shape_count(&h->type.shape), (int64_t)sg_npy_element_size(h));
    if (bytes < 0)
        return sg_fail(SG_ERR_INVALID, "the shape %s is too large", sg_shape_text(&h->type.shape).chars);
    SG_TRY(sg_source_expect(elements, (uint64_t)bytes, 1));
    return at_most ? NULL : sg_npy_check_end(h, elements->remaining - (uint64_t)bytes);
}

static sg_error *check_has_rows(const sg_npy_place *array) {
    if (array->header.type.shape.rank > 0) return NULL;
    return *array->name ? sg_fail(SG_ERR_INVALID, "'%s' is a scalar, which has no rows", array->name)
                        : sg_fail(SG_ERR_INVALID, "it holds a scalar, which has no rows");
}

static sg_error *open_npy(sg_row_reader *r, bool is_pipe) {
    sg_npy_place place = {0};
    r->stream = (sg_source){sg_read_from_stream, r->file.stream, r->file.size};
    SG_TRY(sg_npy_read_header(&r->stream, &place.header));
    place.data_at = r->file.size - r->stream.remaining;
    if (is_pipe && place.header.column_major)
        return sg_fail(SG_ERR_UNSUPPORTED, "rows in Fortran order cannot be read from a pipe");
    SG_TRY(sg_npy_check_size(&place.header, &r->stream, is_pipe));
    SG_TRY(sg_npy_places_add(&r->arrays, "", 0, place));
    return check_has_rows(r->arrays.at);
}

static sg_error *open_reader(sg_row_reader *r) {
    struct stat status;
    FILE *stream = r->file.stream = fopen(r->path, "rbe");
    if (!stream || fstat(fileno(stream), &status)) return sg_file_error("open it");
    bool is_pipe = !S_ISREG(status.st_mode);
    r->file.size = is_pipe ? UINT64_MAX : (uint64_t)status.st_size;
    sg_file_start start = {0};
    if (!is_pipe) SG_TRY(sg_opened_start(&r->file, &start));
    SG_TRY(sg_file_check_foreign(start.bytes, start.length));
    if (!sg_is_zip(&start)) return open_npy(r, is_pipe);
    SG_TRY(sg_npz_locate(&r->file, &r->arrays));
    return r->arrays.count ? NULL : sg_fail(SG_ERR_INVALID, "it holds no arrays");
}

sg_error *sg_row_reader_open(const char *path, sg_row_reader **reader) {
    *reader = calloc(1, sizeof **reader);
    if (*reader) (*reader)->path = strdup(path);
    sg_error *error = *reader && (*reader)->path ? open_reader(*reader) : sg_out_of_memory();
    if (!error) return NULL;
    sg_row_reader_free(*reader);
    *reader = NULL;
    return sg_error_context(error, "%s", path);
}

void sg_row_reader_free(sg_row_reader *reader) {
    if (!reader) return;
    sg_opened_close(&reader->file);
    sg_opened_close(&reader->arrays.unpacked);
    for (size_t i = 0; i < reader->arrays.count; i++) free(reader->arrays.at[i].name);
    free(reader->arrays.at);
    free(reader->path);
    free(reader);
}

const char *sg_row_reader_name(const sg_row_reader *reader, size_t array) {
    return array < reader->arrays.count ? reader->arrays.at[array].name : NULL;
}

sg_error *sg_row_reader_select(sg_row_reader *reader, size_t array) {
    if (array >= reader->arrays.count)
        return sg_fail(SG_ERR_INVALID, "%s has no array %zu", reader->path, array);
    reader->selected = array;
    return NULL;
}

int64_t sg_row_reader_count(const sg_row_reader *reader) {
    const sg_shape *shape = &reader->arrays.at[reader->selected].header.type.shape;
    return shape->rank ? shape->dim[0] : 0;
}

static sg_error *read_rows(sg_row_reader *reader, int64_t most, sg_tensor **rows) {
    sg_npy_place *array = &reader->arrays.at[reader->selected];
    SG_TRY(check_has_rows(array));
    int64_t total = sg_row_reader_count(reader);
    if (array->next_row == total) return NULL;
    sg_npy_header part = array->header;
    int64_t count = part.type.shape.dim[0] = sg_min(most, total - array->next_row);
    uint64_t size = sg_npy_element_size(&part), before = (uint64_t)array->next_row * size;
    const sg_opened *file = array->is_unpacked ? &reader->arrays.unpacked : &reader->file;
    column_runs runs = {file, array->data_at + before, (uint64_t)count * size, (uint64_t)total * size};
    sg_file_cursor cursor = {file, array->data_at + before * (uint64_t)sg_shape_product(
                                                                 &part.type.shape, 1, part.type.shape.rank)};
    sg_source by_runs = {read_runs, &runs, file->size}, by_cursor = {sg_read_at_cursor, &cursor, file->size};
    SG_TRY(sg_npy_read_elements(part.column_major     ? &by_runs
                                : reader->stream.read ? &reader->stream
                                                      : &by_cursor,
                                &part, rows));
    array->next_row += count;
    return NULL;
}

sg_error *sg_row_reader_next(sg_row_reader *reader, int64_t most, sg_tensor **rows) {
    *rows = NULL;
    if (most < 0) return sg_fail(SG_ERR_INVALID, "cannot read %" PRId64 " rows", most);
    return sg_error_context(read_rows(reader, most, rows), "%s", reader->path);
}
