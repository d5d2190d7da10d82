#include "json_tensor.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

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

json_file *open_json_file(const char *path) {
    json_file *file = allocate(1, sizeof *file);
    file->path = format_text("%s", path);
    file->text = read_text_file(path);
    if (file->text) {
        json_fault fault = {0};
        json_reader reader = json_begin(file->text, strlen(file->text), &fault);
        if (json_measure_tensor(&reader, &file->shape) && json_finish(&reader)) return file;
        fail("%s: %s", path, fault.message);
    }
    close_json_file(file);
    return NULL;
}

bool read_json_tensor(const json_file *file, const char *input, sg_dtype dtype, sg_tensor **tensor) {
    json_fault fault = {0};
    json_reader reader = json_begin(file->text, strlen(file->text), &fault);
    return json_read_tensor(&reader, dtype, &file->shape, tensor) ||
           fail("input '%s': %s: %s", input, file->path, fault.message);
}

void close_json_file(json_file *file) {
    if (!file) return;
    free(file->path);
    free(file->text);
    free(file);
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
