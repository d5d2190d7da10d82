#include "runtime/host/summary.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number of digits that the type always preserves, if those round-trip, and otherwise enough to. */
static int digits_for(sg_dtype dtype, double value) {
    char chars[48];
    bool wide = dtype == SG_FLOAT64;
    snprintf(chars, sizeof chars, "%.*g", wide ? DBL_DIG : FLT_DIG, value);
    if (wide) return strtod(chars, NULL) == value ? DBL_DIG : DBL_DECIMAL_DIG;
    return strtof(chars, NULL) == value ? FLT_DIG : FLT_DECIMAL_DIG;
}

static void add_quoted(sg_text *text, sg_string string) {
    static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
    const char *bytes = sg_string_bytes(string);
    sg_text_add(text, "\"");
    for (size_t i = 0; i < sg_string_length(string); i++) {
        unsigned char byte = (unsigned char)bytes[i];
        const char *found = byte ? strchr(special, byte) : NULL;
        if (found)
            sg_text_add(text, "\\%c", letters[found - special]);
        else if (byte < ' ' || byte == 0x7F)
            sg_text_add(text, "\\%03o", byte);
        else
            sg_text_append(text, &bytes[i], 1);
    }
    sg_text_add(text, "\"");
}

void sg_summarise_element(sg_text *text, const sg_tensor *tensor, int64_t index) {
    sg_dtype dtype = tensor->type.dtype;
    if (dtype == SG_STRING) {
        add_quoted(text, ((const sg_string *)tensor->data)[index]);
        return;
    }
    sg_number number = sg_number_load(dtype, tensor->data, index);
    sg_text_add_number(text, dtype, number, sg_dtype_is_float(dtype) ? digits_for(dtype, number.real) : 0);
}

/* A space between elements; between blocks, a line break for each axis inside them. */
static void add_gap(sg_text *text, int axis, int rank) {
    for (int inner = axis + 1; inner < rank; inner++) sg_text_add(text, "\n");
    sg_text_add(text, "%*s", axis + 1 == rank ? 1 : axis + 1, "");
}

static void add_block(sg_text *text, const sg_tensor *tensor, int axis, int64_t block, int64_t edge) {
    const sg_shape *shape = &tensor->type.shape;
    if (axis == shape->rank) {
        sg_summarise_element(text, tensor, block);
        return;
    }
    int64_t size = shape->dim[axis];
    sg_text_add(text, "[");
    for (int64_t i = 0; i < size && !text->failed; i++) {
        if (i) add_gap(text, axis, shape->rank);
        if (i == edge && size - edge > edge) {
            sg_text_add(text, "...");
            i = size - edge - 1;
        } else {
            add_block(text, tensor, axis + 1, block * size + i, edge);
        }
    }
    sg_text_add(text, "]");
}

void sg_summarise(sg_text *text, const sg_tensor *tensor, int64_t edge) {
    if (sg_tensor_count(tensor) == 0)
        sg_text_add(text, "[]");
    else
        add_block(text, tensor, 0, 0, edge);
}
