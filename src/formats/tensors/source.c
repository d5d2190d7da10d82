#include <inttypes.h>

#include "formats/file.h"
#include "formats/tensors/codec.h"

sg_error *sg_read_from_stream(void *stream, void *bytes, size_t length) {
    if (fread(bytes, 1, length, stream) == length) return NULL;
    return ferror(stream) ? sg_file_error("read it") : sg_fail(SG_ERR_IO, "the file ended while it was read");
}

sg_error *sg_read_at_cursor(void *cursor, void *bytes, size_t length) {
    sg_file_cursor *c = cursor;
    c->at += length;
    return sg_opened_read(c->opened, c->at - length, bytes, length);
}

sg_error *sg_source_expect(const sg_source *source, uint64_t count, size_t size) {
    if (count <= source->remaining / size) return NULL;
    uint64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) bytes = UINT64_MAX;
    return sg_fail(SG_ERR_INVALID,
                   "the file is cut short or damaged: %" PRIu64 " bytes should follow, but %" PRIu64 " do",
                   bytes, source->remaining);
}

sg_error *sg_source_read(sg_source *source, void *bytes, size_t length) {
    SG_TRY(sg_source_expect(source, length, 1));
    source->remaining -= length;
    return length ? source->read(source->from, bytes, length) : NULL;
}

sg_error *sg_source_read_tensor(sg_source *source, const sg_type *type, sg_tensor **tensor) {
    size_t bytes = 0;
    SG_TRY(sg_type_bytes(type, &bytes));
    SG_TRY(sg_source_expect(source, bytes, 1));
    sg_tensor *made = NULL;
    SG_TRY(sg_tensor_allocate(type, &made));
    sg_error *error = sg_source_read(source, made->data, bytes);
    if (error) {
        sg_tensor_free(made);
        return error;
    }
    uint8_t *flags = made->data;
    for (size_t i = 0; type->dtype == SG_BOOL && i < bytes; i++) flags[i] = flags[i] != 0;
    *tensor = made;
    return NULL;
}
