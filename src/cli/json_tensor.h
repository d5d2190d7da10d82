/* Tensors from nested JSON lists, and between dtypes. The caller frees each result. */
#ifndef SG_CLI_JSON_TENSOR_H
#define SG_CLI_JSON_TENSOR_H

#include "cli.h"

/* Whether it is named *.json, or is a regular file that starts with a list. A pipe is left unread. */
bool is_json_tensor(const char *path);
/* As float64. */
bool read_json_tensor(const char *path, sg_tensor **tensor);
/* Rounds to a floating dtype, but refuses a value that an integer dtype would change. */
bool convert_tensor(const char *name, const sg_tensor *from, sg_dtype dtype, sg_tensor **to);

#endif
