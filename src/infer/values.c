#include "infer/values.h"

#include <inttypes.h>
#include <stdio.h>

sg_values sg_values_unknown(int64_t count) {
    if (count < 0 || count > SG_MAX_VALUES) return SG_NO_VALUES;
    sg_values values = {.count = (int)count};
    for (int i = 0; i < values.count; i++) values.at[i] = SG_NONE;
    return values;
}

sg_values sg_values_load(const sg_type *type, const void *data) {
    if (!sg_dtype_is_numeric(type->dtype)) return SG_NO_VALUES;
    sg_values values = sg_values_unknown(sg_shape_count(&type->shape));
    for (int i = 0; i < values.count; i++) {
        sg_number number = sg_number_load(type->dtype, data, i);
        if (sg_dtype_is_float(type->dtype) && number.real == 0) number.real = 0; /* -0.0 has SG_NONE's bits */
        values.at[i] = number.integer;
    }
    return values;
}

sg_values sg_values_of_shape(sg_shape shape) {
    sg_values values = sg_values_unknown(shape.rank);
    for (int i = 0; i < values.count; i++)
        if (shape.dim[i] >= 0) values.at[i] = shape.dim[i];
    return values;
}

sg_shape sg_values_as_shape(sg_values values) {
    sg_shape shape = {.rank = values.count > SG_MAX_RANK ? SG_UNKNOWN : values.count};
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = sg_max(values.at[i], SG_UNKNOWN);
    return shape;
}

bool sg_values_known(const sg_values *values) {
    for (int i = 0; i < values->count; i++)
        if (values->at[i] == SG_NONE) return false;
    return values->count >= 0;
}

sg_values_string sg_values_text(const sg_values *values) {
    sg_values_string text = {"("};
    size_t length = 1;
    for (int i = 0; i < values->count; i++) {
        char *at = text.chars + length;
        size_t room = sizeof text.chars - length;
        const char *comma = i ? ", " : "";
        length += (size_t)(values->at[i] == SG_NONE ? snprintf(at, room, "%s?", comma)
                                                    : snprintf(at, room, "%s%" PRId64, comma, values->at[i]));
    }
    text.chars[length] = ')';
    return text;
}
