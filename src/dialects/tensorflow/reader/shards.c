#include "dialects/tensorflow/reader/shards.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/download.h"

/* A place in a group's stream. */
typedef struct cursor {
    const sg_contents *shard; /* NULL if the group is absent */
    size_t offset;            /* in that shard */
    size_t left;              /* in the group */
} cursor;

struct sg_sharded_weight {
    cursor start;
    size_t bytes;
    sg_type type;    /* as stored; complex numbers have no dtype */
    bool is_scaled;  /* the value is stored * scale + min */
    bool is_integer; /* and is then rounded */
    double scale, min;
};

static void leave_finished_shards(cursor *c) {
    for (; c->left && c->offset == c->shard->size; c->shard++) c->offset = 0;
}

/* Copies the bytes unless `to` is NULL. */
static sg_error *take(cursor *c, size_t size, void *to) {
    if (size > c->left)
        return sg_fail(SG_ERR_INVALID, "it needs %zu more bytes, but the shards have only %zu left", size,
                       c->left);
    for (size_t done = 0; done < size;) {
        size_t part = (size_t)sg_min((int64_t)(size - done), (int64_t)(c->shard->size - c->offset));
        if (to) memcpy((char *)to + done, (const char *)c->shard->bytes + c->offset, part);
        done += part;
        c->offset += part;
        c->left -= part;
        leave_finished_shards(c);
    }
    return NULL;
}

/* ---- The manifest ---- */

static sg_error *read_shape(const cJSON *json, sg_shape *shape) {
    const cJSON *dim;
    SG_TRY(sg_proto_items(json, "shape", &dim));
    int64_t dims[SG_MAX_RANK];
    int rank = 0;
    for (; dim; dim = dim->next, rank++)
        if (rank < SG_MAX_RANK) SG_TRY(sg_proto_integer(dim, SG_INT64, &dims[rank]));
    SG_TRY(sg_shape_from_dims(rank, dims, shape));
    if (sg_shape_count(shape) >= 0) return NULL;
    return sg_fail(SG_ERR_INVALID, "a tensor cannot have the shape %s", sg_shape_text(shape).chars);
}

static sg_error *read_quantisation(const cJSON *json, sg_sharded_weight *weight) {
    const char *name = sg_proto_text(json, "dtype");
    sg_dtype stored = name ? sg_dtype_from_name(name) : SG_DTYPE_UNKNOWN;
    if (!sg_dtype_is_numeric(weight->type.dtype) ||
        (stored != SG_UINT8 && stored != SG_UINT16 && stored != SG_FLOAT16))
        return sg_fail(SG_ERR_INVALID, "only numbers can be quantised, and only to uint8, uint16 or float16");
    weight->is_integer = !sg_dtype_is_float(weight->type.dtype);
    weight->is_scaled = stored != SG_FLOAT16;
    weight->type.dtype = stored;
    if (!weight->is_scaled) return NULL;
    const cJSON *scale = sg_proto_field(json, "scale"), *min = sg_proto_field(json, "min");
    if (!scale || !min) return sg_fail(SG_ERR_INVALID, "its quantisation lacks 'scale' or 'min'");
    SG_TRY(sg_proto_real(scale, &weight->scale));
    return sg_proto_real(min, &weight->min);
}

/* Each follows its length. */
static sg_error *skip_strings(cursor *c, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        uint32_t length = 0;
        SG_TRY(take(c, sizeof length, &length));
        SG_TRY(take(c, length, NULL));
    }
    return NULL;
}

static sg_error *locate_weight(const cJSON *json, cursor *c, sg_sharded_weight *weight) {
    const char *dtype = sg_proto_text(json, "dtype");
    const cJSON *quantisation = sg_proto_field(json, "quantization");
    if (!dtype) return sg_fail(SG_ERR_INVALID, "it has no 'dtype' string");
    bool is_complex = strcmp(dtype, "complex64") == 0;
    weight->type.dtype = sg_dtype_from_name(dtype);
    if (!is_complex && (!weight->type.dtype || weight->type.dtype == SG_RESOURCE))
        return sg_fail(SG_ERR_INVALID, "'%.40s' is not a dtype", dtype);
    SG_TRY(read_shape(json, &weight->type.shape));
    if (quantisation) SG_TRY(read_quantisation(quantisation, weight));
    weight->start = *c;
    if (!c->shard) return NULL;
    if (weight->type.dtype == SG_STRING) {
        SG_TRY(skip_strings(c, sg_shape_count(&weight->type.shape)));
        weight->bytes = weight->start.left - c->left;
        return NULL;
    }
    SG_TRY(sg_type_bytes(&(sg_type){is_complex ? SG_FLOAT64 : weight->type.dtype, weight->type.shape},
                         &weight->bytes));
    return take(c, weight->bytes, NULL);
}

static sg_error *read_shard(sg_folder *folder, const char *name, sg_contents *shard) {
    SG_TRY(sg_folder_read(folder, name, shard));
    const char *what = sg_failed_download(shard->bytes, shard->size);
    return what ? sg_fail(SG_ERR_IO, "%s%s: it is %s", sg_folder_label(folder), name, what) : NULL;
}

/* `seen` keeps a small file from standing for a large stream, by being listed again and again. */
static sg_error *open_group(const cJSON *group, sg_folder *folder, sg_arena *arena, sg_names *seen,
                            cursor *c) {
    const cJSON *path;
    SG_TRY(sg_proto_items(group, "paths", &path));
    sg_contents *shard = SG_NEW(arena, sg_contents, sg_proto_count(path));
    if (!shard) return sg_out_of_memory();
    *c = (cursor){shard};
    for (; path; path = path->next, shard++) {
        if (!cJSON_IsString(path)) return sg_fail(SG_ERR_INVALID, "a shard's path is not a string");
        SG_TRY(read_shard(folder, path->valuestring, shard));
        if (sg_names_find(seen, shard->name, strlen(shard->name)))
            return sg_fail(SG_ERR_INVALID, "the shard %s is listed twice", shard->name);
        SG_TRY(sg_names_add(seen, shard->name, strlen(shard->name), shard));
        c->left += shard->size;
    }
    leave_finished_shards(c);
    return NULL;
}

static sg_error *index_group(const cJSON *group, cursor c, sg_arena *arena, sg_names *weights,
                             sg_names *repeats) {
    const cJSON *json;
    SG_TRY(sg_proto_items(group, "weights", &json));
    for (; json; json = json->next) {
        const char *name = sg_proto_text(json, "name");
        if (!name) return sg_fail(SG_ERR_INVALID, "a weight has no 'name' string");
        sg_sharded_weight *weight = SG_NEW(arena, sg_sharded_weight, 1);
        if (!weight) return sg_out_of_memory();
        SG_TRY(sg_error_context(locate_weight(json, &c, weight), "weight '%s'", name));
        SG_TRY(sg_names_add(sg_names_find(weights, name, strlen(name)) ? repeats : weights, name,
                            strlen(name), weight));
    }
    if (!c.left) return NULL;
    return sg_fail(SG_ERR_INVALID,
                   "%zu bytes follow the last weight, from %s on: the shards belong to another model", c.left,
                   c.shard->name);
}

sg_error *sg_shards_index(const cJSON *manifest, sg_folder *folder, bool may_lack, sg_arena *arena,
                          sg_names *weights, sg_names *repeats) {
    sg_names seen = {0};
    sg_error *error = cJSON_IsArray(manifest) ? NULL : sg_fail(SG_ERR_INVALID, "it is not a list");
    for (const cJSON *group = manifest->child; !error && group; group = group->next) {
        cursor start;
        error = open_group(group, folder, arena, &seen, &start);
        if (may_lack && sg_error_code(error) == SG_ERR_IO) {
            sg_error_free(error);
            error = NULL;
            start = (cursor){0};
        }
        if (!error) error = index_group(group, start, arena, weights, repeats);
    }
    sg_names_release(&seen);
    return sg_error_context(error, "the weights manifest");
}

/* ---- Tensors ---- */

bool sg_shards_is_absent(const sg_sharded_weight *weight) {
    return !weight->start.shard;
}

static sg_error *read_strings(const sg_sharded_weight *weight, sg_tensor **tensor) {
    SG_TRY(sg_tensor_allocate(&weight->type, tensor));
    char *bytes = calloc(weight->bytes + 1, 1);
    if (!bytes) return sg_out_of_memory();
    cursor c = weight->start;
    sg_error *error = NULL;
    for (int64_t i = 0; !error && i < sg_tensor_count(*tensor); i++) {
        uint32_t length = 0;
        error = take(&c, sizeof length, &length);
        if (!error) error = take(&c, length, bytes);
        if (!error) error = sg_tensor_set_string(*tensor, i, bytes, length);
    }
    free(bytes);
    return error;
}

static sg_error *read_stored(const sg_sharded_weight *weight, sg_tensor **tensor) {
    const sg_type *type = &weight->type;
    cursor c = weight->start;
    if (type->dtype == SG_STRING) return read_strings(weight, tensor);
    if (weight->bytes && type->dtype != SG_BOOL && weight->bytes <= c.shard->size - c.offset) {
        char *bytes = (char *)c.shard->bytes + c.offset;
        if ((uintptr_t)bytes % sg_dtype_size(type->dtype) == 0)
            return sg_tensor_wrap(type->dtype, type->shape.rank, type->shape.dim, bytes, SG_MEMORY_HOST,
                                  tensor);
    }
    SG_TRY(sg_tensor_allocate(type, tensor));
    unsigned char *data = (*tensor)->data;
    SG_TRY(take(&c, weight->bytes, data));
    for (size_t i = 0; type->dtype == SG_BOOL && i < weight->bytes; i++) data[i] = data[i] != 0;
    return NULL;
}

static sg_error *restore_scale(const sg_sharded_weight *weight, const sg_tensor *stored, sg_dtype dtype,
                               sg_tensor **tensor) {
    SG_TRY(sg_tensor_allocate(&(sg_type){dtype, weight->type.shape}, tensor));
    for (int64_t i = 0, count = sg_tensor_count(stored); i < count; i++) {
        double value = sg_tensor_get(stored, i) * weight->scale + weight->min;
        sg_tensor_set(*tensor, i, weight->is_integer ? floor(value + 0.5) : value);
    }
    return NULL;
}

sg_error *sg_shards_read(const sg_sharded_weight *weight, sg_dtype dtype, sg_tensor **tensor) {
    *tensor = NULL;
    if (!weight->type.dtype || (weight->type.dtype == SG_STRING) != (dtype == SG_STRING))
        return sg_fail(SG_ERR_INVALID, "the manifest's dtype does not fit %s", sg_dtype_name(dtype));
    sg_tensor *stored = NULL;
    sg_error *error = read_stored(weight, &stored);
    if (!error && !weight->is_scaled && weight->type.dtype == dtype) {
        *tensor = stored;
        return NULL;
    }
    if (!error)
        error = weight->is_scaled ? restore_scale(weight, stored, dtype, tensor)
                                  : sg_tensor_convert(stored, dtype, tensor);
    sg_tensor_free(stored);
    return error;
}
