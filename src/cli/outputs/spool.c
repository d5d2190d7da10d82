#include "spool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *spool_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool cannot_collect(void) {
    return fail("cannot collect the outputs in %s: %s", spool_folder(), strerror(errno));
}

static bool open_spool(spool *s) {
    char *path = format_text("%s/symgraph-XXXXXX", spool_folder());
    int descriptor = mkstemp(path);
    if (descriptor >= 0 && unlink(path) == 0) s->file = fdopen(descriptor, "w+b");
    bool ok = s->file || cannot_collect();
    free(path);
    return ok;
}

/* Each after its length. */
static void write_strings(FILE *file, const sg_tensor *tensor, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        size_t length = 0;
        const char *bytes = sg_tensor_string(tensor, i, &length);
        fwrite(&length, sizeof length, 1, file);
        if (length) fwrite(bytes, 1, length, file);
    }
}

bool spool_rows(spool *s, const char *name, const sg_tensor *tensor, int64_t rows, bool is_one_row) {
    json_shape shape = {sg_tensor_rank(tensor) + is_one_row, {1}};
    memcpy(shape.dims + is_one_row, sg_tensor_dims(tensor), (size_t)sg_tensor_rank(tensor) * sizeof(int64_t));
    int64_t count = sg_tensor_count(tensor) / shape.dims[0] * rows;
    shape.dims[0] = s->shape.dims[0];
    if (s->file && memcmp(shape.dims, s->shape.dims, sizeof shape.dims) != 0)
        return fail("row %" PRId64 " of '%s' has the shape %s, but those before it have %s", shape.dims[0],
                    name, describe_shape(shape.rank - 1, shape.dims + 1).chars,
                    describe_shape(s->shape.rank - 1, s->shape.dims + 1).chars);
    if (!s->file && !open_spool(s)) return false;
    s->dtype = sg_tensor_dtype(tensor);
    s->shape = shape;
    s->shape.dims[0] += rows;
    if (s->dtype == SG_STRING)
        write_strings(s->file, tensor, count);
    else if (count)
        fwrite(sg_tensor_data(tensor), sg_dtype_size(s->dtype), (size_t)count, s->file);
    return !ferror(s->file) || cannot_collect();
}

static bool read_strings(spool *s) {
    int64_t count = 0;
    json_shape_count(&s->shape, &count);
    const char **strings = allocate((size_t)count, sizeof *strings), *at = s->mapping;
    size_t *lengths = allocate((size_t)count, sizeof *lengths);
    for (int64_t i = 0; i < count; at += lengths[i++]) {
        memcpy(&lengths[i], at, sizeof *lengths);
        strings[i] = at += sizeof *lengths;
    }
    bool ok = check(sg_tensor_create_strings(s->shape.rank, s->shape.dims, strings, lengths, &s->whole));
    free(strings);
    free(lengths);
    return ok;
}

bool finish_spool(spool *s) {
    /* An empty file cannot be mapped. */
    if (putc(0, s->file) == EOF || fflush(s->file)) return cannot_collect();
    s->size = (size_t)ftello(s->file);
    void *mapping = mmap(NULL, s->size, PROT_READ, MAP_SHARED, fileno(s->file), 0);
    if (mapping == MAP_FAILED) return cannot_collect();
    s->mapping = mapping;
    if (s->dtype == SG_STRING) return read_strings(s);
    return check(sg_tensor_wrap(s->dtype, s->shape.rank, s->shape.dims, mapping, SG_MEMORY_HOST, &s->whole));
}

void release_spool(spool *s) {
    sg_tensor_free(s->whole);
    if (s->mapping) munmap(s->mapping, s->size);
    if (s->file) fclose(s->file);
}
