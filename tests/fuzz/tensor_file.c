/* .params, .npy, .npz and safetensors, whole and row by row. */
#include "fuzz.h"

static void read_rows(const char *path) {
    sg_row_reader *reader;
    if (!accepted(sg_row_reader_open(path, &reader))) return;
    sg_tensor *rows;
    for (size_t array = 0; sg_row_reader_name(reader, array) && accepted(sg_row_reader_select(reader, array));
         array++) {
        for (int i = 0; i < 8 && accepted(sg_row_reader_next(reader, 3, &rows)) && rows; i++) {
            read_tensor(rows);
            sg_tensor_free(rows);
        }
    }
    sg_row_reader_free(reader);
}

bool fuzz_target(const uint8_t *data, size_t size) {
    read_rows(as_file(data, size));
    sg_tensor_file *file;
    if (!accepted(sg_tensor_file_read_memory(data, size, &file))) return false;
    for (size_t i = 0; i < sg_tensor_file_count(file); i++) {
        const sg_tensor *tensor = sg_tensor_file_tensor(file, i);
        if (!tensor || sg_tensor_bytes(tensor) > 1 << 16) continue;
        read_tensor(tensor);
        sg_tensor *converted;
        if (accepted(sg_tensor_convert(tensor, (sg_dtype)(SG_FLOAT32 + (size + i) % SG_BOOL), &converted)))
            sg_tensor_free(converted);
    }
    sg_tensor_file_free(file);
    return true;
}
