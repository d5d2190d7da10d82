#include "cli/inputs/text/json_tensor.h"

#include <stdlib.h>
#include <string.h>

#include "cli/inputs/text/text.h"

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
