#include "compare.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const deviation unbounded = {true, INFINITY, INFINITY};

static deviation measure(const char *name, const sg_tensor *actual, const sg_tensor *expected) {
    shape_text shape = describe_shape(sg_tensor_rank(actual), sg_tensor_dims(actual));
    shape_text expected_shape = describe_shape(sg_tensor_rank(expected), sg_tensor_dims(expected));
    if (strcmp(shape.chars, expected_shape.chars) != 0) {
        fail("%s: the shape is %s, but %s was expected", name, shape.chars, expected_shape.chars);
        return unbounded;
    }
    long double error = 0, norm = 0; /* the squares of float64 values must not overflow */
    double largest = 0;
    for (int64_t i = 0, count = sg_tensor_count(actual); i < count; i++) {
        double a = sg_tensor_get(actual, i), e = sg_tensor_get(expected, i);
        if (isfinite(a) && isfinite(e)) {
            error += ((long double)a - e) * ((long double)a - e);
            norm += (long double)e * e;
            largest = fmax(largest, fabs(a - e));
        } else if (a != e && !(isnan(a) && isnan(e))) {
            fail("%s: element %" PRId64 " is %g, but %g was expected", name, i, a, e);
            return unbounded;
        }
    }
    return (deviation){true, (double)sqrtl(norm > 0 ? error / norm : error), largest};
}

static size_t position_of(const char *name, const char *const *names, size_t count) {
    size_t at = 0;
    while (at < count && strcmp(names[at], name) != 0) at++;
    return at;
}

bool compare_outputs(const char *const *names, const sg_tensor *const *outputs, size_t count,
                     const sg_tensor_file *expected, double tolerance, deviation *deviations) {
    size_t expected_count = sg_tensor_file_count(expected);
    bool by_position = expected_count == count,
         ok = expected_count > 0 || fail("the reference holds no arrays");
    for (size_t e = 0; e < expected_count; e++)
        by_position &= position_of(sg_tensor_file_name(expected, e), names, count) == count;
    if (by_position && count > 1)
        note("no name in the reference is an output's, so they are matched in order");

    for (size_t e = 0; e < expected_count; e++) {
        size_t at = by_position ? e : position_of(sg_tensor_file_name(expected, e), names, count);
        if (at == count) {
            ok = fail("the reference holds '%s', which is not an output", sg_tensor_file_name(expected, e));
            continue;
        }
        deviation d = deviations[at] = measure(names[at], outputs[at], sg_tensor_file_tensor(expected, e));
        bool close = d.relative_l2 <= tolerance;
        print_text(stderr, names[at], 0);
        fprintf(stderr, ": relative L2 error %.3g, largest difference %.3g: %s the tolerance of %g\n",
                d.relative_l2, d.largest, close ? "within" : "ABOVE", tolerance);
        ok &= close;
    }
    for (size_t at = 0; at < count; at++)
        if (!deviations[at].compared) note("the reference lacks '%s', so it was not compared", names[at]);
    return ok;
}
