/* MXNet's .params: a list of arrays, each in one of four versions, and then their names. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "formats/mxnet_dtype.h"
#include "formats/tensors/codec.h"

/* A version 0 array has no mark, and starts with its rank. */
static const uint32_t V1_MARK = 0xF993FAC8, V2_MARK = 0xF993FAC9, V3_MARK = 0xF993FACA;

/* Each is also the number of index arrays that it has. */
enum storage { DENSE, ROW_SPARSE, CSR };

/* The dense size of a sparse array is not bounded by the file's size, so all sparse arrays of a file share
 * one limit. */
enum { FREE_DENSE_BYTES = 1 << 30, MOST_DENSE_RATIO = 1000 };

#define READ(source, variable) sg_source_read(source, &(variable), sizeof(variable))

static sg_error *read_dims(sg_source *source, int64_t rank, size_t dim_size, sg_shape *shape) {
    if (rank < SG_UNKNOWN || rank > INT16_MAX)
        return sg_fail(SG_ERR_INVALID, "the file is damaged: it gives a rank of %" PRId64, rank);
    int64_t dims[SG_MAX_RANK] = {0};
    for (int i = 0; i < rank && i < SG_MAX_RANK; i++) SG_TRY(sg_source_read(source, &dims[i], dim_size));
    return sg_shape_from_dims((int)rank, dims, shape);
}

static sg_error *read_shape(sg_source *source, sg_shape *shape) {
    int32_t rank = 0;
    SG_TRY(READ(source, rank));
    return read_dims(source, rank, sizeof(int64_t), shape);
}

static sg_error *read_dtype(sg_source *source, sg_dtype *dtype) {
    int32_t code = 0;
    SG_TRY(READ(source, code));
    *dtype = sg_dtype_from_mxnet(code);
    return *dtype ? NULL : sg_fail(SG_ERR_INVALID, "%d is not the code of a dtype", code);
}

/* ---- Sparse arrays ---- */

typedef struct sparse {
    sg_tensor *values, *index[CSR];
} sparse;

static void unmap_zeros(void *tensor) {
    munmap(sg_tensor_data(tensor), sg_tensor_bytes(tensor) + 1);
}

/* Pages that no value falls on are never touched. */
static sg_error *allocate_zeros(const sg_type *type, uint64_t *allowance, sg_tensor **tensor) {
    size_t bytes = 0;
    SG_TRY(sg_type_bytes(type, &bytes));
    if (bytes > *allowance)
        return sg_fail(SG_ERR_LIMIT,
                       "with one of shape %s, the sparse arrays pass the limit of %d GiB plus %d times the "
                       "file's size once they are dense",
                       sg_shape_text(&type->shape).chars, FREE_DENSE_BYTES >> 30, MOST_DENSE_RATIO);
    *allowance -= bytes;
    sg_tensor *made = calloc(1, sizeof *made);
    if (!made) return sg_out_of_memory();
    *made = (sg_tensor){.type = *type, .release = unmap_zeros, .owner = made};
    made->data = mmap(NULL, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (made->data == MAP_FAILED) {
        free(made);
        return sg_fail(SG_ERR_MEMORY, "out of memory for a tensor of %zu bytes", bytes);
    }
    madvise(made->data, bytes + 1, MADV_NOHUGEPAGE);
    *tensor = made;
    return NULL;
}

static sg_error *index_within(const sg_tensor *index, int64_t position, int64_t low, int64_t end,
                              int64_t *value) {
    *value = sg_number_load(index->type.dtype, index->data, position).integer;
    if (*value >= low && *value < end) return NULL;
    return sg_fail(SG_ERR_INVALID, "the sparse index %" PRId64 " is outside [%" PRId64 ", %" PRId64 ")",
                   *value, low, end);
}

static sg_error *sparse_misfit(const sg_tensor *dense) {
    return sg_fail(SG_ERR_INVALID, "the parts of a sparse array do not fit its shape %s",
                   sg_shape_text(&dense->type.shape).chars);
}

static sg_error *spread_rows(const sparse *parts, sg_tensor *dense) {
    const sg_shape *shape = &dense->type.shape;
    int64_t rows = sg_tensor_count(parts->index[0]), width = sg_shape_product(shape, 1, shape->rank);
    if (width < 0 || sg_size_mul(rows, width) != sg_tensor_count(parts->values)) return sparse_misfit(dense);
    size_t row_bytes = (size_t)width * sg_dtype_size(dense->type.dtype);
    for (int64_t i = 0, row; i < rows; i++) {
        SG_TRY(index_within(parts->index[0], i, 0, shape->dim[0], &row));
        memcpy((char *)dense->data + (size_t)row * row_bytes,
               (char *)parts->values->data + (size_t)i * row_bytes, row_bytes);
    }
    return NULL;
}

static sg_error *spread_csr(const sparse *parts, sg_tensor *dense) {
    const sg_shape *shape = &dense->type.shape;
    const sg_tensor *starts = parts->index[0], *columns = parts->index[1];
    int64_t count = sg_tensor_count(parts->values), at = 0;
    if (shape->rank != 2 || sg_tensor_count(columns) != count) return sparse_misfit(dense);
    if (!count) return NULL; /* MXNet then leaves the row starts out */
    if (sg_tensor_count(starts) - 1 != shape->dim[0]) return sparse_misfit(dense);
    size_t size = sg_dtype_size(dense->type.dtype);
    for (int64_t row = 0, end, column; row < shape->dim[0]; row++) {
        SG_TRY(index_within(starts, row + 1, at, count + 1, &end));
        for (; at < end; at++) {
            SG_TRY(index_within(columns, at, 0, shape->dim[1], &column));
            memcpy((char *)dense->data + (size_t)(row * shape->dim[1] + column) * size,
                   (char *)parts->values->data + (size_t)at * size, size);
        }
    }
    return at == count ? NULL : sparse_misfit(dense);
}

static sg_error *read_sparse_parts(sg_source *source, int storage, const sg_type *stored, sparse *parts) {
    sg_type index_types[CSR] = {0};
    for (int i = 0; i < storage; i++) {
        SG_TRY(read_dtype(source, &index_types[i].dtype));
        SG_TRY(read_shape(source, &index_types[i].shape));
        if (!sg_dtype_is_integer(index_types[i].dtype))
            return sg_fail(SG_ERR_INVALID, "sparse indices cannot be %s",
                           sg_dtype_name(index_types[i].dtype));
    }
    SG_TRY(sg_source_read_tensor(source, stored, &parts->values));
    for (int i = 0; i < storage; i++)
        SG_TRY(sg_source_read_tensor(source, &index_types[i], &parts->index[i]));
    return NULL;
}

static sg_error *read_sparse(sg_source *source, int storage, const sg_type *stored, const sg_type *type,
                             uint64_t *allowance, sg_tensor **tensor) {
    sparse parts = {0};
    sg_error *error = read_sparse_parts(source, storage, stored, &parts);
    if (!error) error = allocate_zeros(type, allowance, tensor);
    if (!error) error = storage == CSR ? spread_csr(&parts, *tensor) : spread_rows(&parts, *tensor);
    sg_tensor_free(parts.values);
    for (int i = 0; i < CSR; i++) sg_tensor_free(parts.index[i]);
    return error;
}

/* ---- The list ---- */

/* Leaves `*tensor` NULL for an absent array. The caller frees it, also after a failure. */
static sg_error *read_array(sg_source *source, uint64_t *dense_allowance, sg_tensor **tensor) {
    uint32_t mark = 0;
    int32_t storage = DENSE, device[2];
    sg_type type = {0}, stored = {0};
    SG_TRY(READ(source, mark));
    if (mark == V2_MARK || mark == V3_MARK) SG_TRY(READ(source, storage));
    /* An absent array has the storage type -1. */
    if (storage < -1 || storage > (mark == V2_MARK ? CSR : DENSE))
        return sg_fail(SG_ERR_INVALID, "%d is not a storage type", storage);
    if (storage > DENSE) SG_TRY(read_shape(source, &stored.shape));
    SG_TRY(mark >= V1_MARK && mark <= V3_MARK ? read_shape(source, &type.shape)
                                              : read_dims(source, mark, sizeof(uint32_t), &type.shape));
    if (mark == V3_MARK ? !sg_shape_known(&type.shape) : type.shape.rank <= 0) return NULL;
    SG_TRY(READ(source, device));
    SG_TRY(read_dtype(source, &type.dtype));
    stored.dtype = type.dtype;
    return storage > DENSE ? read_sparse(source, storage, &stored, &type, dense_allowance, tensor)
                           : sg_source_read_tensor(source, &type, tensor);
}

static sg_error *read_name(sg_source *source, char **name) {
    uint64_t length = 0;
    SG_TRY(READ(source, length));
    SG_TRY(sg_source_expect(source, length, 1));
    free(*name);
    *name = calloc(length + 1, 1);
    if (!*name) return sg_out_of_memory();
    SG_TRY(sg_source_read(source, *name, length));
    return strlen(*name) == length ? NULL : sg_fail(SG_ERR_INVALID, "it holds a zero byte");
}

static void drop_absent(sg_tensor_file *file) {
    size_t kept = 0;
    for (size_t i = 0; i < file->count; i++) {
        if (file->at[i].tensor)
            file->at[kept++] = file->at[i];
        else
            free(file->at[i].name);
    }
    file->count = kept;
}

sg_error *sg_params_read(sg_source *source, sg_tensor_file *file) {
    struct {
        uint64_t magic, reserved, count;
    } header = {0};
    uint64_t dense_allowance = FREE_DENSE_BYTES + MOST_DENSE_RATIO * source->remaining;
    SG_TRY(READ(source, header));
    SG_TRY(sg_source_expect(source, header.count, sizeof(uint32_t)));
    for (uint64_t i = 0; i < header.count; i++) {
        SG_TRY(sg_tensor_file_add(file, "", 0, NULL));
        SG_TRY(sg_error_context(read_array(source, &dense_allowance, &file->at[i].tensor),
                                "array %" PRIu64 " of %" PRIu64, i + 1, header.count));
    }
    uint64_t name_count = 0;
    SG_TRY(sg_error_context(READ(source, name_count), "the list of names"));
    if (name_count && name_count != header.count)
        return sg_fail(SG_ERR_INVALID, "it has %" PRIu64 " arrays but %" PRIu64 " names", header.count,
                       name_count);
    for (uint64_t i = 0; i < name_count; i++)
        SG_TRY(sg_error_context(read_name(source, &file->at[i].name), "name %" PRIu64, i + 1));
    drop_absent(file);
    return NULL;
}
