/* Tensors from nested JSON lists, and between dtypes. The caller frees each result. */
#ifndef SG_CLI_JSON_TENSOR_H
#define SG_CLI_JSON_TENSOR_H

#include "cli.h"
#include "json/tensor.h"

/* The text is kept until the dtype is known, so that no value passes through another type. */
typedef struct json_file {
    char *path, *text;
    json_shape shape;
} json_file;

/* Whether it is named *.json, or is a regular file that starts with a list. A pipe is left unread. */
bool is_json_tensor(const char *path);
/* NULL, reported, on failure. */
json_file *open_json_file(const char *path);
bool read_json_tensor(const json_file *file, const char *input, sg_dtype dtype, sg_tensor **tensor);
void close_json_file(json_file *file);
/* Rounds to a floating dtype, but refuses a value that an integer dtype would change. */
bool convert_tensor(const char *name, const sg_tensor *from, sg_dtype dtype, sg_tensor **to);

#endif
