#include "cli/outputs/compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text/nearest.h"

static const deviation unbounded = {true, INFINITY, INFINITY, INFINITY};

static deviation measure_strings(const char *name, const sg_tensor *actual, const sg_tensor *expected) {
    if (sg_tensor_dtype(actual) != sg_tensor_dtype(expected)) {
        fail("%s: the dtype is %s, but %s was expected", name, sg_dtype_name(sg_tensor_dtype(actual)),
             sg_dtype_name(sg_tensor_dtype(expected)));
        return unbounded;
    }
    for (int64_t i = 0, count = sg_tensor_count(actual); i < count; i++) {
        size_t a_length = 0, e_length = 0;
        const char *a = sg_tensor_string(actual, i, &a_length), *e = sg_tensor_string(expected, i, &e_length);
        if (a_length == e_length && (!a_length || memcmp(a, e, a_length) == 0)) continue;
        fail("%s: element %" PRId64 " is '%.*s', but '%.*s' was expected", name, i, (int)a_length, a,
             (int)e_length, e);
        return unbounded;
    }
    return (deviation){true};
}

static deviation measure(const char *name, const sg_tensor *actual, const sg_tensor *expected) {
    sg_dims_string shape = describe_shape(sg_tensor_rank(actual), sg_tensor_dims(actual));
    sg_dims_string expected_shape = describe_shape(sg_tensor_rank(expected), sg_tensor_dims(expected));
    if (strcmp(shape.chars, expected_shape.chars) != 0) {
        fail("%s: the shape is %s, but %s was expected", name, shape.chars, expected_shape.chars);
        return unbounded;
    }
    if (sg_tensor_dtype(actual) == SG_STRING || sg_tensor_dtype(expected) == SG_STRING)
        return measure_strings(name, actual, expected);
    long double error = 0, norm = 0; /* the squares of float64 values must not overflow */
    double absolute = 0, relative = 0;
    for (int64_t i = 0, count = sg_tensor_count(actual); i < count; i++) {
        double a = sg_tensor_get(actual, i), e = sg_tensor_get(expected, i);
        if (isfinite(a) && isfinite(e)) {
            error += ((long double)a - e) * ((long double)a - e);
            norm += (long double)e * e;
            absolute = fmax(absolute, fabs(a - e));
            if (e != 0) relative = fmax(relative, fabs((a - e) / e));
        } else if (a != e && !(isnan(a) && isnan(e))) {
            fail("%s: element %" PRId64 " is %g, but %g was expected", name, i, printable(a), printable(e));
            return unbounded;
        }
    }
    return (deviation){true, (double)sqrtl(norm > 0 ? error / norm : error), absolute, relative};
}

/* A stored file mostly has the outputs' order, and may hold a result for each of many rows. */
static size_t position_of(const char *name, size_t likely, const char *const *names, size_t count) {
    if (likely < count && strcmp(names[likely], name) == 0) return likely;
    size_t at = 0;
    while (at < count && strcmp(names[at], name) != 0) at++;
    return at;
}

bool compare_outputs(const char *const *names, const sg_tensor *const *outputs, size_t count,
                     const sg_tensor_file *expected, double tolerance, deviation *deviations) {
    size_t expected_count = sg_tensor_file_count(expected);
    bool by_position = expected_count == count,
         ok = expected_count > 0 || fail("the reference holds no arrays");
    for (size_t e = 0; by_position && e < expected_count; e++)
        by_position = position_of(sg_tensor_file_name(expected, e), e, names, count) == count;
    if (by_position && count > 1)
        note("no name in the reference is an output's, so they are matched in order");

    for (size_t e = 0; e < expected_count; e++) {
        size_t at = by_position ? e : position_of(sg_tensor_file_name(expected, e), e, names, count);
        if (at == count) {
            sg_nearest nearest = {sg_tensor_file_name(expected, e)};
            for (size_t i = 0; i < count; i++) sg_nearest_offer(&nearest, names[i]);
            ok = fail("the reference holds '%s', which is not an output%s", nearest.typed,
                      sg_nearest_hint(&nearest).chars);
            continue;
        }
        deviation d = deviations[at] = measure(names[at], outputs[at], sg_tensor_file_tensor(expected, e));
        bool close = d.relative_l2 <= tolerance;
        print_text(stderr, names[at], 0);
        fprintf(stderr,
                ": largest absolute error %.3g, largest relative error %.3g; relative L2 error %.3g, %s the "
                "tolerance of %g\n",
                d.absolute, d.relative, d.relative_l2, close ? "within" : "ABOVE", tolerance);
        ok &= close;
    }
    for (size_t at = 0; at < count; at++)
        if (!deviations[at].compared) note("the reference lacks '%s', so it was not compared", names[at]);
    return ok;
}
