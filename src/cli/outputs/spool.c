#include "cli/outputs/spool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/system/scratch.h"
#include "rows/tensors.h"

static bool cannot_collect(void) {
    return fail("cannot collect the outputs in %s: %s", sg_scratch_folder(), strerror(errno));
}

/* Each string is written after its length. */
static void write_strings(FILE *file, const sg_tensor *tensor, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        size_t length = 0;
        const char *bytes = sg_tensor_string(tensor, i, &length);
        fwrite(&length, sizeof length, 1, file);
        if (length) fwrite(bytes, 1, length, file);
    }
}

static void add_stretch(spool *s, const spool_stretch *added) {
    size_t count = s->stretch_count;
    spool_stretch *last = count ? &s->stretches[count - 1] : NULL;
    if (count && last->has_row_axis == added->has_row_axis && last->shape.rank == added->shape.rank &&
        memcmp(last->shape.dims, added->shape.dims, sizeof last->shape.dims) == 0) {
        last->rows += added->rows;
        return;
    }
    s->stretches = grow(s->stretches, count, sizeof *s->stretches);
    s->stretches[s->stretch_count++] = *added;
}

bool spool_rows(spool *s, const sg_tensor *tensor, int64_t rows, bool is_one_row) {
    spool_stretch added = {shape_of(tensor), !is_one_row, rows};
    if (!is_one_row) added.shape.dims[0] = 1;
    int64_t count = 0;
    json_shape_count(&added.shape, &count);
    count *= rows;
    if (!s->file) s->file = sg_scratch_open();
    if (!s->file) return cannot_collect();
    s->dtype = sg_tensor_dtype(tensor);
    s->rows += rows;
    add_stretch(s, &added);
    if (s->dtype == SG_STRING)
        write_strings(s->file, tensor, count);
    else if (count)
        fwrite(sg_tensor_data(tensor), sg_dtype_size(s->dtype), (size_t)count, s->file);
    return !ferror(s->file) || cannot_collect();
}

/* From the bytes at `*at`, which moves past them. */
static bool read_tensor(sg_dtype dtype, const json_shape *shape, char **at, sg_tensor **tensor) {
    int64_t count = 0;
    json_shape_count(shape, &count);
    if (dtype != SG_STRING) {
        char *data = *at;
        *at += (size_t)count * sg_dtype_size(dtype);
        return check(sg_tensor_wrap(dtype, shape->rank, shape->dims, data, SG_MEMORY_HOST, tensor));
    }
    const char **strings = allocate((size_t)count, sizeof *strings);
    size_t *lengths = allocate((size_t)count, sizeof *lengths);
    for (int64_t i = 0; i < count; *at += lengths[i++]) {
        memcpy(&lengths[i], *at, sizeof *lengths);
        strings[i] = *at += sizeof *lengths;
    }
    bool ok = check(sg_tensor_create_strings(shape->rank, shape->dims, strings, lengths, tensor));
    free(strings);
    free(lengths);
    return ok;
}

static bool read_whole(spool *s, char *at) {
    const json_shape *row = &s->stretches->shape;
    int added = !s->stretches->has_row_axis;
    json_shape shape = {row->rank + added};
    memcpy(shape.dims + added, row->dims, (size_t)row->rank * sizeof *row->dims);
    shape.dims[0] = s->rows;
    return read_tensor(s->dtype, &shape, &at, &s->whole);
}

static bool read_parts(spool *s, char *at) {
    sg_tensor **part = s->parts = allocate((size_t)s->rows, sizeof *s->parts);
    for (const spool_stretch *stretch = s->stretches; stretch < s->stretches + s->stretch_count; stretch++)
        for (int64_t i = 0; i < stretch->rows; i++)
            if (!read_tensor(s->dtype, &stretch->shape, &at, part++)) return false;
    return true;
}

bool finish_spool(spool *s) {
    /* An empty file cannot be mapped. */
    if (putc(0, s->file) == EOF || fflush(s->file)) return cannot_collect();
    s->size = (size_t)ftello(s->file);
    void *mapping = mmap(NULL, s->size, PROT_READ, MAP_SHARED, fileno(s->file), 0);
    if (mapping == MAP_FAILED) return cannot_collect();
    s->mapping = mapping;
    return (s->stretch_count == 1 ? read_whole : read_parts)(s, mapping);
}

void release_spool(spool *s) {
    sg_tensor_free(s->whole);
    tensors_free(s->parts, (size_t)s->rows);
    free(s->stretches);
    if (s->mapping) munmap(s->mapping, s->size);
    if (s->file) fclose(s->file);
}
