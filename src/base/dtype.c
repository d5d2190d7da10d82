#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/error.h"

static const struct {
    const char *name;
    size_t size;
    sg_number lowest, highest;
} dtypes[] = {
    [SG_DTYPE_UNKNOWN] = {"unknown", 0, {0}, {0}},
    [SG_FLOAT32] = {"float32", 4, {-FLT_MAX}, {FLT_MAX}},
    [SG_FLOAT64] = {"float64", 8, {-DBL_MAX}, {DBL_MAX}},
    [SG_FLOAT16] = {"float16", 2, {-65504}, {65504}},
    [SG_BFLOAT16] = {"bfloat16", 2, {-0x1.FEp127}, {0x1.FEp127}},
    [SG_INT8] = {"int8", 1, {.integer = INT8_MIN}, {.integer = INT8_MAX}},
    [SG_INT16] = {"int16", 2, {.integer = INT16_MIN}, {.integer = INT16_MAX}},
    [SG_INT32] = {"int32", 4, {.integer = INT32_MIN}, {.integer = INT32_MAX}},
    [SG_INT64] = {"int64", 8, {.integer = INT64_MIN}, {.integer = INT64_MAX}},
    [SG_UINT8] = {"uint8", 1, {.integer = 0}, {.integer = UINT8_MAX}},
    [SG_UINT16] = {"uint16", 2, {.integer = 0}, {.integer = UINT16_MAX}},
    [SG_UINT32] = {"uint32", 4, {.integer = 0}, {.integer = UINT32_MAX}},
    [SG_UINT64] = {"uint64", 8, {.integer = 0}, {.integer = -1}},
    [SG_BOOL] = {"bool", 1, {.integer = 0}, {.integer = 1}},
    [SG_STRING] = {"string", 0, {0}, {0}},
    [SG_RESOURCE] = {"resource", 0, {0}, {0}},
};

static size_t row_of(sg_dtype dtype) {
    return (size_t)dtype < SG_COUNT_OF(dtypes) ? (size_t)dtype : SG_DTYPE_UNKNOWN;
}

const char *sg_dtype_name(sg_dtype dtype) {
    return dtypes[row_of(dtype)].name;
}

sg_dtype sg_dtype_from_name(const char *name) {
    for (size_t i = 0; name && i < SG_COUNT_OF(dtypes); i++)
        if (strcmp(dtypes[i].name, name) == 0) return (sg_dtype)i;
    return SG_DTYPE_UNKNOWN;
}

size_t sg_dtype_size(sg_dtype dtype) {
    return dtypes[row_of(dtype)].size;
}

sg_number sg_dtype_lowest(sg_dtype dtype) {
    return dtypes[row_of(dtype)].lowest;
}

sg_number sg_dtype_highest(sg_dtype dtype) {
    return dtypes[row_of(dtype)].highest;
}

typedef union {
    float value;
    uint32_t bits;
} float_bits;

float sg_float16_to_float(uint16_t bits) {
    uint32_t exponent = (bits >> 10) & 0x1FU, fraction = bits & 0x3FFU;
    float_bits result = {.bits = (exponent == 0x1F ? 0xFFU : exponent + 112) << 23 | fraction << 13};
    if (exponent == 0) result.value = (float)fraction * 0x1p-24F;
    result.bits |= (uint32_t)(bits & 0x8000U) << 16;
    return result.value;
}

uint16_t sg_float_to_float16(float value) {
    uint32_t bits = (float_bits){value}.bits, sign = (bits >> 16) & 0x8000U, magnitude = bits & 0x7FFFFFFFU;
    if (isnan(value)) return (uint16_t)(sign | 0x7E00U);
    if (fabsf(value) >= 65520) return (uint16_t)(sign | 0x7C00U);
    if (fabsf(value) < 0x1p-14F) return (uint16_t)(sign | (uint32_t)rintf(fabsf(value) * 0x1p24F));
    magnitude += 0xFFFU + ((magnitude >> 13) & 1U);
    return (uint16_t)(sign | ((magnitude >> 13) - (112U << 10)));
}

float sg_bfloat16_to_float(uint16_t bits) {
    return (float_bits){.bits = (uint32_t)bits << 16}.value;
}

uint16_t sg_float_to_bfloat16(float value) {
    uint32_t bits = (float_bits){value}.bits;
    if (isnan(value)) return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

sg_number sg_number_load(sg_dtype dtype, const void *data, int64_t index) {
    switch (dtype) {
    case SG_FLOAT32: return (sg_number){((const float *)data)[index]};
    case SG_FLOAT64: return (sg_number){((const double *)data)[index]};
    case SG_FLOAT16: return (sg_number){sg_float16_to_float(((const uint16_t *)data)[index])};
    case SG_BFLOAT16: return (sg_number){sg_bfloat16_to_float(((const uint16_t *)data)[index])};
    case SG_INT8: return (sg_number){.integer = (int64_t)((const int8_t *)data)[index]};
    case SG_INT16: return (sg_number){.integer = ((const int16_t *)data)[index]};
    case SG_INT32: return (sg_number){.integer = ((const int32_t *)data)[index]};
    case SG_INT64:
    case SG_UINT64: return (sg_number){.integer = ((const int64_t *)data)[index]};
    case SG_UINT8: return (sg_number){.integer = ((const uint8_t *)data)[index]};
    case SG_UINT16: return (sg_number){.integer = ((const uint16_t *)data)[index]};
    case SG_UINT32: return (sg_number){.integer = ((const uint32_t *)data)[index]};
    case SG_BOOL: return (sg_number){.integer = ((const uint8_t *)data)[index] != 0};
    default: return (sg_number){0};
    }
}

void sg_number_store(sg_dtype dtype, void *data, int64_t index, sg_number number) {
    switch (dtype) {
    case SG_FLOAT32: ((float *)data)[index] = (float)number.real; break;
    case SG_FLOAT64: ((double *)data)[index] = number.real; break;
    case SG_FLOAT16: ((uint16_t *)data)[index] = sg_float_to_float16((float)number.real); break;
    case SG_BFLOAT16: ((uint16_t *)data)[index] = sg_float_to_bfloat16((float)number.real); break;
    case SG_INT8:
    case SG_UINT8: ((uint8_t *)data)[index] = (uint8_t)number.integer; break;
    case SG_INT16:
    case SG_UINT16: ((uint16_t *)data)[index] = (uint16_t)number.integer; break;
    case SG_INT32:
    case SG_UINT32: ((uint32_t *)data)[index] = (uint32_t)number.integer; break;
    case SG_INT64:
    case SG_UINT64: ((int64_t *)data)[index] = number.integer; break;
    case SG_BOOL: ((uint8_t *)data)[index] = number.integer != 0; break;
    default: break;
    }
}

double sg_number_to_double(sg_number number, sg_dtype dtype) {
    if (sg_dtype_is_float(dtype)) return number.real;
    return dtype == SG_UINT64 ? (double)(uint64_t)number.integer : (double)number.integer;
}

static int64_t truncate_real(double value, sg_dtype to) {
    if (to == SG_BOOL) return value != 0;
    if (isnan(value)) return 0;
    if (to == SG_UINT64 && value >= 0x1p63) return value >= 0x1p64 ? -1 : (int64_t)(uint64_t)value;
    if (value >= 0x1p63) return INT64_MAX;
    return value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

sg_number sg_number_cast(sg_number number, sg_dtype from, sg_dtype to) {
    if (sg_dtype_is_float(to))
        number.real = sg_number_to_double(number, from);
    else if (sg_dtype_is_float(from))
        number.integer = truncate_real(number.real, to);
    union {
        double f64;
        float f32;
        int64_t i64;
        uint32_t u32;
        uint16_t u16;
    } element = {0};
    sg_number_store(to, &element, 0, number);
    return sg_number_load(to, &element, 0);
}

sg_number sg_number_from_double(double value, sg_dtype dtype) {
    return sg_number_cast((sg_number){value}, SG_FLOAT64, dtype);
}
