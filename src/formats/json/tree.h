/* From a file's bytes to a JSON tree. Safe on any thread. */
#ifndef SG_FORMATS_JSON_TREE_H
#define SG_FORMATS_JSON_TREE_H

#include <cJSON.h>

#include "base/shape.h"

/* UTF-8 or UTF-16, with or without a byte order mark, in any locale. The caller deletes the tree, which is
 * NULL after a failure. */
sg_error *sg_json_parse(const char *text, size_t size, cJSON **tree);
/* For a reader that also looks at the text: makes it UTF-8. The caller frees `*decoded`, also after a
 * failure. */
sg_error *sg_json_decode(const char **text, size_t *size, char **decoded);

/* NULL unless `object` is one and has that key. */
const cJSON *sg_json_member(const cJSON *object, const char *key);
/* Whether it is a whole number that a double holds exactly. */
bool sg_json_integer(const cJSON *json, int64_t *value);
/* From a list of sizes, in which -1 and null are unknown. */
sg_error *sg_json_shape(const cJSON *list, sg_shape *shape);

#endif
