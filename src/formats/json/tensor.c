#include "formats/json/tensor.h"
#include "base/tensor.h"
#include "formats/json/floats.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A tensor that is being filled. */
typedef struct filling {
    json_reader *reader;
    sg_dtype dtype;
    int64_t next;
    sg_tensor *tensor;
    sg_text chars; /* the latest string, decoded */
} filling;

bool json_check(json_reader *reader, sg_error *error) {
    if (!error) return true;
    if (sg_error_code(error) == SG_ERR_MEMORY) json_fail_for_memory(reader);
    json_fail(reader, "%s", sg_error_message(error));
    sg_error_free(error);
    return false;
}

bool json_shape_count(const json_shape *shape, int64_t *count) {
    *count = 1;
    for (int i = 0; i < shape->rank; i++)
        if (__builtin_mul_overflow(*count, shape->dims[i], count)) return false;
    return true;
}

/* Passes the next value, and appends its axes. */
static bool measure(json_reader *reader, json_shape *shape) {
    json_reader ahead = *reader;
    json_value value;
    if (json_read(&ahead, &value) != JSON_LIST) return json_skip(reader);
    *reader = ahead;
    if (shape->rank == JSON_MOST_AXES) return json_fail(reader, "it has more than %d axes", JSON_MOST_AXES);
    int64_t *length = &shape->dims[shape->rank++];
    for (*length = 0; json_next_item(reader); ++*length) *length ? json_skip(reader) : measure(reader, shape);
    return !reader->fault->happened;
}

bool json_measure_tensor(json_reader *reader, json_shape *shape) {
    shape->rank = 0;
    return measure(reader, shape);
}

static bool misfits(json_reader *reader) {
    return json_fail(reader, "the lists differ from the shape, or from each other, in length or depth");
}

static bool refuse_number(const filling *f, const json_number *number, const char *why) {
    json_span text = {number->text, (size_t)(number->end - number->text)};
    return json_fail(f->reader, "element %" PRId64 ", %.*s, %s %s", f->next, json_shown(text), text.chars,
                     why, sg_dtype_name(f->dtype));
}

static bool store_integer(filling *f, const json_number *number) {
    uint64_t magnitude;
    bool is_signed = sg_dtype_is_integer(f->dtype) && !sg_dtype_is_unsigned(f->dtype);
    size_t size = sg_dtype_size(f->dtype);
    uint64_t most = f->dtype == SG_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size + is_signed);
    if (number->negative) most = is_signed ? most + 1 : 0;
    if (!number_to_magnitude(number, &magnitude) || magnitude > most)
        return refuse_number(f, number, "cannot be read exactly as");
    uint64_t bits = number->negative ? 0 - magnitude : magnitude;
    switch (size) {
    case 1: ((uint8_t *)f->tensor->data)[f->next] = (uint8_t)bits; break;
    case 2: ((uint16_t *)f->tensor->data)[f->next] = (uint16_t)bits; break;
    case 4: ((uint32_t *)f->tensor->data)[f->next] = (uint32_t)bits; break;
    default: ((uint64_t *)f->tensor->data)[f->next] = bits;
    }
    return true;
}

/* A number without a point or an exponent may be an ID or a count, so it must not be rounded. But JavaScript
 * also writes large doubles that way, with only enough digits to identify the double. */
static bool changes_integer(const json_number *number, sg_dtype dtype, double stored) {
    for (const char *c = number->text; c < number->end; c++)
        if (*c == '.' || *c == 'e' || *c == 'E') return false;
    uint64_t magnitude;
    if (dtype == SG_FLOAT64 && number_to_magnitude(number, &magnitude))
        return (long double)magnitude != fabsl(stored);
    return number_to_double(number) != stored;
}

static bool store_real(filling *f, const json_number *number) {
    double stored;
    if (f->dtype == SG_FLOAT32) {
        stored = ((float *)f->tensor->data)[f->next] = number_to_float(number);
    } else {
        sg_tensor_set(f->tensor, f->next, number_to_double(number));
        stored = sg_tensor_get(f->tensor, f->next);
    }
    if (!isfinite(stored)) return refuse_number(f, number, "is too large for");
    enum { EXACT_IN_ALL = 256 };
    return fabs(stored) < EXACT_IN_ALL || !changes_integer(number, f->dtype, stored) ||
           refuse_number(f, number, "is an integer that would change as");
}

/* A number that is not written in digits. */
static bool named_value(const json_value *value, double *number) {
    if (value->kind == JSON_TRUE || value->kind == JSON_FALSE)
        *number = value->kind == JSON_TRUE;
    else if (value->kind == JSON_NOT_FINITE)
        *number = value->not_finite;
    else if (value->kind == JSON_STRING && json_equals(value->string, "NaN"))
        *number = NAN;
    else if (value->kind == JSON_STRING && json_equals(value->string, "Infinity"))
        *number = INFINITY;
    else if (value->kind == JSON_STRING && json_equals(value->string, "-Infinity"))
        *number = -INFINITY;
    else
        return false;
    return true;
}

static bool store(filling *f, const json_value *value) {
    double named;
    if (value->kind == JSON_LIST) return misfits(f->reader);
    if (f->dtype == SG_STRING) {
        if (value->kind != JSON_STRING)
            return json_fail(f->reader, "element %" PRId64 " is not a string", f->next);
        f->chars.length = 0;
        json_decode(value->string, &f->chars);
        if (f->chars.failed) return json_fail_for_memory(f->reader);
        if (!json_check(f->reader, sg_tensor_set_string(f->tensor, f->next, f->chars.chars, f->chars.length)))
            return false;
    } else if (value->kind != JSON_NUMBER) {
        if (!named_value(value, &named))
            return json_fail(f->reader, "element %" PRId64 " is not a number", f->next);
        if (!sg_dtype_is_float(f->dtype) && !isfinite(named))
            return json_fail(f->reader,
                             "element %" PRId64 " is not finite, so it cannot be read exactly as %s", f->next,
                             sg_dtype_name(f->dtype));
        sg_tensor_set(f->tensor, f->next, named);
    } else if (sg_dtype_is_float(f->dtype) ? !store_real(f, &value->number)
                                           : !store_integer(f, &value->number)) {
        return false;
    }
    f->next++;
    return true;
}

/* Most of a request is a long list of ordinary numbers. */
static int64_t store_floats(filling *f, int64_t most) {
    int64_t count = (int64_t)json_scan_floats(&f->reader->at, f->reader->end, (size_t)most,
                                              (float *)f->tensor->data + f->next);
    f->next += count;
    return count;
}

static bool fill(filling *f, int rank, const int64_t *dims) {
    json_value value;
    if (json_read(f->reader, &value) == JSON_FAULT) return false;
    if (rank == 0) return store(f, &value);
    if (value.kind != JSON_LIST) return misfits(f->reader);
    int64_t length = 0;
    for (; json_next_item(f->reader); length++) {
        if (length == dims[0] || !fill(f, rank - 1, dims + 1)) return misfits(f->reader);
        if (rank == 1 && f->dtype == SG_FLOAT32) length += store_floats(f, dims[0] - length - 1);
    }
    return length == dims[0] ? !f->reader->fault->happened : misfits(f->reader);
}

static bool is_flat_list(json_reader reader) {
    json_value value;
    return json_read(&reader, &value) == JSON_LIST &&
           (!json_next_item(&reader) || json_read(&reader, &value) != JSON_LIST);
}

bool json_read_tensor(json_reader *reader, sg_dtype dtype, const json_shape *shape, sg_tensor **tensor) {
    filling f = {reader, dtype};
    int64_t count;
    *tensor = NULL;
    if (!json_shape_count(shape, &count) || count > (reader->end - reader->at + 1) / 2)
        return misfits(reader);
    if (dtype != SG_STRING && !sg_dtype_size(dtype))
        return json_fail(reader, "JSON cannot hold the dtype %s", sg_dtype_name(dtype));
    if (!json_check(reader, sg_tensor_create(dtype, shape->rank, shape->dims, &f.tensor))) return false;
    bool ok = is_flat_list(*reader) ? fill(&f, 1, &count) : fill(&f, shape->rank, shape->dims);
    sg_text_release(&f.chars);
    if (!ok) sg_tensor_free(f.tensor);
    *tensor = ok ? f.tensor : NULL;
    return ok;
}
