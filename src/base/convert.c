/* From one dtype to another, without a silent change of value. */
#include <inttypes.h>
#include <math.h>

#include "base/tensor.h"
#include "base/text/text.h"

static bool is_negative(sg_number number, sg_dtype dtype) {
    return sg_dtype_is_float(dtype) ? number.real < 0 : dtype != SG_UINT64 && number.integer < 0;
}

static bool equals_integer(double real, sg_number integer, sg_dtype dtype) {
    if (real != trunc(real)) return false;
    if (dtype == SG_UINT64) return real >= 0 && real < 0x1p64 && (uint64_t)real == (uint64_t)integer.integer;
    return real >= -0x1p63 && real < 0x1p63 && (int64_t)real == integer.integer;
}

static bool convert(sg_number number, sg_dtype from, sg_dtype to, sg_number *result) {
    *result = sg_number_cast(number, from, to);
    if (!sg_dtype_is_float(from))
        return sg_dtype_is_float(to) ? equals_integer(result->real, number, from)
                                     : result->integer == number.integer &&
                                           is_negative(*result, to) == is_negative(number, from);
    if (sg_dtype_is_float(to)) return !isinf(result->real) || isinf(number.real);

    return equals_integer(number.real, *result, to);
}

static sg_error *would_change(sg_number number, sg_dtype from, sg_dtype to, int64_t index) {
    sg_text value = {0};
    sg_text_add_number(&value, from, number, from == SG_FLOAT64 ? 17 : 9);
    sg_error *error = sg_text_error(&value);
    if (!error)
        error = sg_fail(SG_ERR_INVALID, "element %" PRId64 " is %s, which %s cannot hold", index, value.chars,
                        sg_dtype_name(to));
    sg_text_release(&value);
    return error;
}

sg_error *sg_tensor_convert(const sg_tensor *from, sg_dtype dtype, sg_tensor **tensor) {
    *tensor = NULL;
    sg_dtype stored = from->type.dtype;
    if (from->memory != SG_MEMORY_HOST) return sg_fail(SG_ERR_INVALID, "the tensor is not in host memory");
    if (!sg_dtype_is_numeric(stored) || !sg_dtype_is_numeric(dtype))
        return sg_fail(SG_ERR_INVALID, "cannot convert %s to %s", sg_dtype_name(stored),
                       sg_dtype_name(dtype));
    sg_tensor *made;
    SG_TRY(sg_tensor_allocate(&(sg_type){dtype, from->type.shape}, &made));
    int64_t count = sg_tensor_count(from);
    for (int64_t i = 0; i < count; i++) {
        sg_number number = sg_number_load(stored, from->data, i), result;
        if (!convert(number, stored, dtype, &result)) {
            sg_tensor_free(made);
            return would_change(number, stored, dtype, i);
        }
        sg_number_store(dtype, made->data, i, result);
    }
    *tensor = made;
    return NULL;
}
