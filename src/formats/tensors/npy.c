/* NumPy's .npy: a magic string, a version, the text of a Python dict, and the elements. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "formats/tensors/codec.h"

/* NumPy lacks the dtype, so MXNet 2 writes a record of one field. */
#define MXNET_BFLOAT16 "[('bfloat16', '<u2')]"

enum {
    MAGIC_BYTES = sizeof SG_NPY_MAGIC - 1,
    MAX_HEADER_BYTES = 1 << 20,
    HEADER_ALIGNMENT = 64,
    WIDENING_CHUNK = 4096,
};

static const char *const type_codes[] = {
    [SG_FLOAT32] = "f4", [SG_FLOAT64] = "f8", [SG_FLOAT16] = "f2", [SG_INT8] = "i1",
    [SG_INT16] = "i2",   [SG_INT32] = "i4",   [SG_INT64] = "i8",   [SG_UINT8] = "u1",
    [SG_UINT16] = "u2",  [SG_UINT32] = "u4",  [SG_UINT64] = "u8",  [SG_BOOL] = "b1",
};

/* ---- Reading ---- */

static sg_error *malformed(void) {
    return sg_fail(SG_ERR_INVALID, "the .npy header is malformed");
}

static bool take(const char **at, const char *token) {
    *at += strspn(*at, " \t\r\n");
    if (strncmp(*at, token, strlen(token)) != 0) return false;
    *at += strlen(token);
    return true;
}

static bool take_string(const char **at, char *text, size_t capacity) {
    if (!take(at, "'") && !take(at, "\"")) return false;
    const char *end = strchr(*at, (*at)[-1]);
    if (!end || (size_t)(end - *at) >= capacity) return false;
    memcpy(text, *at, (size_t)(end - *at));
    text[end - *at] = '\0';
    *at = end + 1;
    return true;
}

static sg_error *parse_descr(const char **at, sg_npy_header *h) {
    char descr[32];
    if (take(at, MXNET_BFLOAT16)) {
        h->type.dtype = SG_BFLOAT16;
        return NULL;
    }
    if (take(at, "[")) return sg_fail(SG_ERR_UNSUPPORTED, "arrays of records are not supported");
    if (!take_string(at, descr, sizeof descr)) return malformed();
    h->big_endian = *descr == '>';
    const char *code = descr + (*descr && strchr("<>|=", *descr));
    for (size_t dtype = 0; dtype < SG_COUNT_OF(type_codes); dtype++) {
        if (!type_codes[dtype] || strcmp(type_codes[dtype], code) != 0) continue;
        h->type.dtype = (sg_dtype)dtype;
        return NULL;
    }
    if (sg_npy_strings_parse(code, &h->strings)) {
        h->type.dtype = SG_STRING;
        return NULL;
    }
    return sg_fail(SG_ERR_UNSUPPORTED,
                   "NumPy's dtype '%s' is not supported: only integers, floats, bool and strings are%s",
                   descr, *code == 'O' ? ". Save Python's strings with .astype(str)" : "");
}

static sg_error *parse_shape(const char **at, sg_shape *shape) {
    int64_t dims[SG_MAX_RANK];
    int rank = 0;
    if (!take(at, "(")) return malformed();
    for (bool more = true; !take(at, ")"); more = take(at, ","), rank++) {
        char *end;
        errno = 0;
        int64_t dim = strtoll(*at, &end, 10);
        if (!more || end == *at || errno || dim < 0) return malformed();
        if (rank < SG_MAX_RANK) dims[rank] = dim;
        *at = end + (*end == 'L');
    }
    return sg_shape_from_dims(rank, dims, shape);
}

static sg_error *parse_header(const char *at, sg_npy_header *h) {
    bool has_order = false;
    *h = (sg_npy_header){.type.shape.rank = SG_UNKNOWN};
    if (!take(&at, "{")) return malformed();
    for (bool more = true; !take(&at, "}"); more = take(&at, ",")) {
        char key[16];
        if (!more || !take_string(&at, key, sizeof key) || !take(&at, ":")) return malformed();
        if (strcmp(key, "descr") == 0) {
            SG_TRY(parse_descr(&at, h));
        } else if (strcmp(key, "shape") == 0) {
            SG_TRY(parse_shape(&at, &h->type.shape));
        } else {
            h->column_major = take(&at, "True");
            has_order = h->column_major || take(&at, "False");
            if (!has_order || strcmp(key, "fortran_order") != 0) return malformed();
        }
    }
    return has_order && h->type.dtype && h->type.shape.rank >= 0 ? NULL : malformed();
}

sg_error *sg_npy_read_header(sg_source *source, sg_npy_header *h) {
    unsigned char start[MAGIC_BYTES + 2] = {0};
    SG_TRY(sg_source_read(source, start, sizeof start));
    if (memcmp(start, SG_NPY_MAGIC, MAGIC_BYTES) != 0)
        return sg_fail(SG_ERR_INVALID, "it is not a .npy array");
    int version = start[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return sg_fail(SG_ERR_UNSUPPORTED, ".npy version %d is not supported", version);
    uint32_t length = 0;
    SG_TRY(sg_source_read(source, &length, version == 1 ? sizeof(uint16_t) : sizeof(uint32_t)));
    SG_TRY(sg_source_expect(source, length, 1));
    if (length > MAX_HEADER_BYTES) return malformed();
    char *text = calloc((size_t)length + 1, 1);
    if (!text) return sg_out_of_memory();
    sg_error *error = sg_source_read(source, text, length);
    if (!error) error = parse_header(text, h);
    free(text);
    return error;
}

static void swap_bytes(sg_tensor *tensor) {
    size_t size = sg_dtype_size(tensor->type.dtype);
    unsigned char *element = tensor->data, *end = element + sg_tensor_bytes(tensor);
    for (; element < end; element += size) {
        for (size_t low = 0, high = size - 1; low < high; low++, high--) {
            unsigned char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
    }
}

static void move_to_row_major(sg_tensor *from, sg_tensor *to) {
    to->strings = from->strings;
    from->strings = (sg_string_pool){0};
    const sg_shape *shape = &to->type.shape;
    size_t size = sg_dtype_size(sg_stored_dtype(to->type.dtype));
    int64_t count = sg_tensor_count(to), index[SG_MAX_RANK] = {0}, stride[SG_MAX_RANK] = {0}, offset = 0;
    for (int axis = 0; axis < shape->rank; axis++) stride[axis] = sg_shape_product(shape, 0, axis);
    for (int64_t i = 0; i < count; i++) {
        memcpy((char *)to->data + (size_t)i * size, (const char *)from->data + (size_t)offset * size, size);
        for (int axis = shape->rank - 1; axis >= 0; axis--) {
            offset += stride[axis];
            if (++index[axis] < shape->dim[axis]) break;
            offset -= stride[axis] * shape->dim[axis];
            index[axis] = 0;
        }
    }
}

static sg_error *read_stored(sg_source *source, const sg_npy_header *h, sg_tensor **tensor) {
    if (h->type.dtype == SG_STRING)
        return sg_npy_strings_read(source, h->strings, h->big_endian, &h->type.shape, tensor);
    SG_TRY(sg_source_read_tensor(source, &h->type, tensor));
    if (h->big_endian) swap_bytes(*tensor);
    return NULL;
}

size_t sg_npy_element_size(const sg_npy_header *h) {
    return h->type.dtype == SG_STRING ? sg_npy_strings_item_bytes(h->strings) : sg_dtype_size(h->type.dtype);
}

sg_error *sg_npy_read_elements(sg_source *source, const sg_npy_header *h, sg_tensor **tensor) {
    sg_tensor *stored = NULL;
    SG_TRY(read_stored(source, h, &stored));
    if (!h->column_major) {
        *tensor = stored;
        return NULL;
    }
    sg_error *error = sg_tensor_allocate(&h->type, tensor);
    if (!error) move_to_row_major(stored, *tensor);
    sg_tensor_free(stored);
    return error;
}

sg_error *sg_npy_check_end(const sg_npy_header *h, uint64_t bytes_left) {
    if (!bytes_left) return NULL;
    return sg_fail(SG_ERR_INVALID, "%" PRIu64 " bytes follow the array of shape %s", bytes_left,
                   sg_shape_text(&h->type.shape).chars);
}

sg_error *sg_npy_read(sg_source *source, sg_tensor **tensor) {
    sg_npy_header h = {0};
    sg_tensor *read = NULL;
    SG_TRY(sg_npy_read_header(source, &h));
    SG_TRY(sg_npy_read_elements(source, &h, &read));
    sg_error *error = sg_npy_check_end(&h, source->remaining);
    if (error) sg_tensor_free(read);
    *tensor = error ? NULL : read;
    return error;
}

/* ---- Writing ---- */

typedef struct preamble {
    char bytes[sizeof(sg_dims_string) + 3 * HEADER_ALIGNMENT];
    size_t length, item_bytes;
    sg_npy_strings strings;
} preamble;

static sg_dtype written_dtype(const sg_tensor *tensor) {
    return tensor->type.dtype == SG_BFLOAT16 ? SG_FLOAT32 : tensor->type.dtype;
}

static preamble make_preamble(const sg_tensor *tensor) {
    enum { LENGTH_AT = MAGIC_BYTES + 2, TEXT_AT = LENGTH_AT + sizeof(uint16_t) };
    preamble p = {SG_NPY_MAGIC "\x01"};
    sg_dtype dtype = written_dtype(tensor);
    char descr[32];
    if (dtype == SG_STRING) {
        p.strings = sg_npy_strings_choose(tensor);
        p.item_bytes = sg_npy_strings_item_bytes(p.strings);
        snprintf(descr, sizeof descr, "%s%zu", p.strings.unicode ? "<U" : "|S", p.strings.width);
    } else {
        p.item_bytes = sg_dtype_size(dtype);
        snprintf(descr, sizeof descr, "%c%s", p.item_bytes == 1 ? '|' : '<', type_codes[dtype]);
    }
    int end = TEXT_AT + snprintf(p.bytes + TEXT_AT, sizeof p.bytes - TEXT_AT,
                                 "{'descr': '%s', 'fortran_order': False, 'shape': %s, }", descr,
                                 sg_shape_text(&tensor->type.shape).chars);
    p.length = (size_t)sg_round_up(end + 1, HEADER_ALIGNMENT);
    memset(p.bytes + end, ' ', p.length - (size_t)end);
    p.bytes[p.length - 1] = '\n';
    uint16_t text_length = (uint16_t)(p.length - TEXT_AT);
    memcpy(p.bytes + LENGTH_AT, &text_length, sizeof text_length);
    return p;
}

uint64_t sg_npy_size(const sg_tensor *tensor) {
    preamble p = make_preamble(tensor);
    return p.length + (uint64_t)sg_tensor_count(tensor) * p.item_bytes;
}

sg_error *sg_npy_write(const sg_sink *sink, const sg_tensor *tensor) {
    preamble p = make_preamble(tensor);
    SG_TRY(sink->write(sink->to, p.bytes, p.length));
    int64_t count = sg_tensor_count(tensor);
    if (tensor->type.dtype == SG_STRING) return sg_npy_strings_write(sink, p.strings, tensor);
    if (tensor->type.dtype != SG_BFLOAT16)
        return count ? sink->write(sink->to, tensor->data, sg_tensor_bytes(tensor)) : NULL;
    for (int64_t done = 0; done < count; done += WIDENING_CHUNK) {
        float wide[WIDENING_CHUNK];
        int64_t chunk = sg_min(count - done, WIDENING_CHUNK);
        for (int64_t i = 0; i < chunk; i++)
            wide[i] = sg_bfloat16_to_float(((const uint16_t *)tensor->data)[done + i]);
        SG_TRY(sink->write(sink->to, wide, (size_t)chunk * sizeof *wide));
    }
    return NULL;
}
