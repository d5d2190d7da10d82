/* sg_row_reader: a .npy file, some rows at a time. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "formats/codec.h"
#include "formats/file.h"
#include "formats/foreign.h"

struct sg_row_reader {
    char *path;
    sg_opened file; /* a pipe too, whose size is then the largest number */
    sg_source source;
    sg_npy_header header;
    uint64_t data_at;
    int64_t next_row;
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

static sg_error *open_reader(sg_row_reader *r) {
    struct stat status;
    FILE *stream = r->file.stream = fopen(r->path, "rbe");
    if (!stream || fstat(fileno(stream), &status)) return sg_file_error("open it");
    bool is_pipe = !S_ISREG(status.st_mode);
    r->file.size = is_pipe ? UINT64_MAX : (uint64_t)status.st_size;
    sg_file_start start = {0};
    if (!is_pipe) SG_TRY(sg_opened_start(&r->file, &start));
    SG_TRY(sg_file_check_foreign(start.bytes, start.length));
    r->source = (sg_source){sg_read_from_stream, stream, r->file.size};
    SG_TRY(sg_npy_read_header(&r->source, &r->header));
    r->data_at = r->file.size - r->source.remaining;
    const sg_shape *shape = &r->header.type.shape;
    int64_t bytes = sg_size_mul(sg_shape_count(shape), (int64_t)sg_npy_element_size(&r->header));
    if (shape->rank == 0) return sg_fail(SG_ERR_INVALID, "it holds a scalar, which has no rows");
    if (is_pipe && r->header.column_major)
        return sg_fail(SG_ERR_UNSUPPORTED, "rows in Fortran order cannot be read from a pipe");
    if (bytes < 0) return sg_fail(SG_ERR_INVALID, "the shape %s is too large", sg_shape_text(shape).chars);
    SG_TRY(sg_source_expect(&r->source, (uint64_t)bytes, 1));
    return is_pipe ? NULL : sg_npy_check_end(&r->header, r->source.remaining - (uint64_t)bytes);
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
    free(reader->path);
    free(reader);
}

int64_t sg_row_reader_count(const sg_row_reader *reader) {
    return reader->header.type.shape.dim[0];
}

sg_error *sg_row_reader_next(sg_row_reader *reader, int64_t most, sg_tensor **rows) {
    *rows = NULL;
    if (most < 0) return sg_fail(SG_ERR_INVALID, "cannot read %" PRId64 " rows", most);
    int64_t total = sg_row_reader_count(reader);
    if (reader->next_row == total) return NULL;
    sg_npy_header part = reader->header;
    int64_t count = part.type.shape.dim[0] = sg_min(most, total - reader->next_row);
    uint64_t size = sg_npy_element_size(&part);
    column_runs runs = {&reader->file, reader->data_at + (uint64_t)reader->next_row * size,
                        (uint64_t)count * size, (uint64_t)total * size};
    sg_source by_runs = {read_runs, &runs, reader->source.remaining};
    sg_error *error = sg_npy_read_elements(part.column_major ? &by_runs : &reader->source, &part, rows);
    if (!error) reader->next_row += count;
    return sg_error_context(error, "%s", reader->path);
}
