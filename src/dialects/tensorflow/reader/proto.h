/* Protobuf's JSON mapping of TensorFlow's scalars, dtypes, shapes and tensors. A NULL `json` is an absent
 * field, which has protobuf's default. Safe on any thread, with an arena that no other is using. */
#ifndef SG_DIALECTS_TENSORFLOW_READER_PROTO_H
#define SG_DIALECTS_TENSORFLOW_READER_PROTO_H

#include <cJSON.h>

#include "base/arena.h"
#include "base/tensor.h"

/* Any bytes. Those that sg_proto_bytes gives are followed by a zero. */
typedef struct sg_bytes {
    const char *at;
    size_t length;
} sg_bytes;

/* By its name in the .proto file or that name in camelCase. NULL if it is absent or null, or if `message` is
 * no object. */
const cJSON *sg_proto_field(const cJSON *message, const char *name);
/* NULL unless the field is a string. */
const char *sg_proto_text(const cJSON *message, const char *name);
/* Gives the first item of a repeated field, or NULL. */
sg_error *sg_proto_items(const cJSON *message, const char *name, const cJSON **first);
size_t sg_proto_count(const cJSON *first);

sg_error *sg_proto_bool(const cJSON *json, bool *value);
/* Also checks that the value lies in the range of `dtype`. */
sg_error *sg_proto_integer(const cJSON *json, sg_dtype dtype, int64_t *value);
sg_error *sg_proto_real(const cJSON *json, double *value);
/* From base64. */
sg_error *sg_proto_bytes(const cJSON *json, sg_arena *arena, sg_bytes *bytes);
/* Of the binary format, and of up to five bytes; moves `rest` past it. False if there is none. */
bool sg_proto_take_varint(sg_bytes *rest, size_t *value);
/* SG_ERR_UNSUPPORTED for a dtype that symgraph lacks. */
sg_error *sg_proto_dtype(const cJSON *json, sg_dtype *dtype);
sg_error *sg_proto_shape(const cJSON *json, sg_shape *shape);

/* A TensorProto's dtype and shape. */
sg_error *sg_proto_tensor_type(const cJSON *json, sg_type *type);
bool sg_proto_tensor_has_values(const cJSON *json);
/* A new tensor. Repeating the last value of a short list adds to `*filled_bytes`, which has a limit. */
sg_error *sg_proto_tensor(const cJSON *json, size_t *filled_bytes, sg_tensor **tensor);

#endif
