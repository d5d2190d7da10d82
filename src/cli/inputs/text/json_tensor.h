/* Tensors from files of nested JSON lists. The caller frees each result. */
#ifndef SG_CLI_INPUTS_TEXT_JSON_TENSOR_H
#define SG_CLI_INPUTS_TEXT_JSON_TENSOR_H

#include "cli/cli.h"
#include "formats/json/tensor.h"

/* The text is kept until the dtype is known, so that no value passes through another type. */
typedef struct json_file {
    char *path, *text;
    json_shape shape;
} json_file;

/* NULL, reported, on failure. */
json_file *open_json_file(const char *path);
bool read_json_tensor(const json_file *file, const char *input, sg_dtype dtype, sg_tensor **tensor);
void close_json_file(json_file *file);

#endif
