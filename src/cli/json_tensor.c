#include "json_tensor.h"

#include <cJSON.h>
#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_AXES = 32 };

static bool read_element(const cJSON *item, double *value) {
    const char *text = cJSON_IsString(item) ? item->valuestring : "";
    if (cJSON_IsNumber(item) || cJSON_IsBool(item))
        *value = cJSON_IsNumber(item) ? item->valuedouble : cJSON_IsTrue(item);
    else if (strcmp(text, "NaN") == 0 || strcmp(text, "Infinity") == 0 || strcmp(text, "-Infinity") == 0)
        *value = strtod(text, NULL);
    else
        return false;
    return true;
}

/* Checks `item` against the shape, and stores its elements if there is a place for them. Returns the fault.
 */
static const char *walk(const cJSON *item, int rank, const int64_t *dims, double **next) {
    static const char ragged[] = "its lists differ in length or depth";
    if (rank == 0) {
        double value;
        if (!read_element(item, &value)) return cJSON_IsArray(item) ? ragged : "an element is not a number";
        if (next) *(*next)++ = value;
        return NULL;
    }
    if (!cJSON_IsArray(item) || cJSON_GetArraySize(item) != dims[0]) return ragged;
    const char *fault = NULL;
    for (const cJSON *child = item->child; child && !fault; child = child->next)
        fault = walk(child, rank - 1, dims + 1, next);
    return fault;
}

static bool read_tree(const char *path, const cJSON *root, sg_tensor **tensor) {
    int64_t dims[MOST_AXES];
    int rank = 0;
    for (const cJSON *first = root; cJSON_IsArray(first) && rank < MOST_AXES; first = first->child)
        dims[rank++] = cJSON_GetArraySize(first);
    const char *fault = walk(root, rank, dims, NULL);
    if (fault) return fail("%s is not a tensor: %s", path, fault);
    if (!check(sg_tensor_create(SG_FLOAT64, rank, dims, tensor))) return false;
    double *next = sg_tensor_data(*tensor);
    walk(root, rank, dims, &next);
    return true;
}

bool is_json_tensor(const char *path) {
    if (fnmatch("*.json", path, FNM_CASEFOLD) == 0) return true;
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file) return false;
    int first = fgetc(file);
    while (isspace(first)) first = fgetc(file);
    fclose(file);
    return first == '[';
}

bool read_json_tensor(const char *path, sg_tensor **tensor) {
    char *text = read_text_file(path);
    if (!text) return false;
    const char *end = text;
    cJSON *root = cJSON_ParseWithOpts(text, &end, true);
    bool ok =
        root ? read_tree(path, root, tensor) : fail("%s is not valid JSON at byte %td", path, end - text);
    cJSON_Delete(root);
    free(text);
    return ok;
}

bool convert_tensor(const char *name, const sg_tensor *from, sg_dtype dtype, sg_tensor **to) {
    if (!check(sg_tensor_create(dtype, sg_tensor_rank(from), sg_tensor_dims(from), to))) return false;
    bool rounds = dtype == SG_FLOAT64 || dtype == SG_FLOAT32 || dtype == SG_FLOAT16 || dtype == SG_BFLOAT16;
    for (int64_t i = 0, count = sg_tensor_count(from); i < count; i++) {
        double value = sg_tensor_get(from, i);
        sg_tensor_set(*to, i, value);
        /* From 2^53 on, the double may already be a neighbour of what the file says. */
        if (!rounds && (sg_tensor_get(*to, i) != value || fabs(value) >= 0x1p53))
            return fail("input '%s': element %" PRId64 ", %.17g, cannot be read exactly as %s", name, i,
                        value, sg_dtype_name(dtype));
    }
    return true;
}
