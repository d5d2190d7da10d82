/* Only operators that change the scale layer after layer need a rule; any other passes on its first input's
 * moments. Inputs are taken to be independent and normal. */
#include "model/synthetic/moments.h"

#include <math.h>
#include <string.h>

static bool is_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
    return false;
}

bool sg_node_is(const sg_graph_node *node, const char *names) {
    return node->op && is_among(node->op->name, names);
}

static bool attr_is(const sg_graph_node *node, const char *key, const char *fallback, const char *values) {
    const char *value = sg_graph_raw_attr(node, key);
    return is_among(value ? value : fallback, values);
}

static double real_attr(const sg_graph_node *node, const char *name) {
    const double *value = sg_graph_parsed_attr(node, name, SG_ATTR_REAL);
    return value ? *value : NAN;
}

static sg_moments rectified(sg_moments x) {
    double deviation = sqrt(x.variance), z = x.mean / deviation;
    double above = erfc(-z * M_SQRT1_2) / 2, density = exp(-z * z / 2) / sqrt(2 * M_PI);
    double mean = x.mean * above + deviation * density;
    return (sg_moments){mean, sg_mean_square(x) * above + x.mean * deviation * density - mean * mean};
}

static sg_moments activated(const sg_graph_node *node, sg_moments x) {
    bool generic = sg_node_is(node, "Activation");
    if (generic ? attr_is(node, "act_type", "", "sigmoid")
                : sg_node_is(node, "sigmoid hard_sigmoid _npx_sigmoid"))
        return (sg_moments){0.5, fmin(x.variance / 16, 0.043)};
    if (generic ? attr_is(node, "act_type", "", "tanh softsign")
                : sg_node_is(node, "tanh erf softsign _npi_tanh"))
        return (sg_moments){0, fmin(sg_mean_square(x), 0.4)};
    if (generic || sg_node_is(node, "relu LeakyReLU _npx_relu") || real_attr(node, "a_min") == 0)
        return rectified(x);
    return x;
}

static sg_moments with_scalar(const sg_graph_node *node, sg_moments x, double scalar) {
    if (sg_node_is(node, "_div_scalar _npi_true_divide_scalar")) scalar = 1 / scalar;
    if (sg_node_is(node, "_minus_scalar _npi_subtract_scalar"))
        return (sg_moments){x.mean - scalar, x.variance};
    if (sg_node_is(node, "_plus_scalar _npi_add_scalar")) return (sg_moments){x.mean + scalar, x.variance};
    if (sg_node_is(node, "_mul_scalar _npi_multiply_scalar _div_scalar _npi_true_divide_scalar"))
        return (sg_moments){x.mean * scalar, x.variance * scalar * scalar};
    return x;
}

static sg_moments combined(const sg_graph_node *node, const sg_moments *by_entry) {
    sg_moments first = by_entry[node->inputs[0]], sum = {0};
    double squares = 0;
    for (int i = 0; i < node->input_count; i++) {
        sg_moments x = by_entry[node->inputs[i]];
        sum = (sg_moments){sum.mean + x.mean, sum.variance + x.variance};
        squares += sg_mean_square(x);
    }
    if (sg_node_is(node, "elemwise_add broadcast_add add_n _npi_add")) return sum;
    if (sg_node_is(node, "Concat _npi_concatenate")) {
        double mean = sum.mean / node->input_count;
        return (sg_moments){mean, squares / node->input_count - mean * mean};
    }
    if (sg_node_is(node, "elemwise_mul broadcast_mul _npi_multiply")) {
        sg_moments second = by_entry[node->inputs[1]];
        double mean = first.mean * second.mean;
        return (sg_moments){mean, sg_mean_square(first) * sg_mean_square(second) - mean * mean};
    }
    return first;
}

static bool has_weights(const sg_graph_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (sg_graph_slot_role(node, i) == SG_SLOT_WEIGHT) return true;
    return false;
}

static sg_moments forecast(const sg_graph_node *node, const sg_moments *by_entry) {
    if (!node->op || node->input_count == 0) return SG_STANDARD_MOMENTS;
    sg_moments x = by_entry[node->inputs[0]];
    if (sg_node_is(node, "LeakyReLU")) return activated(node, x);
    if (sg_node_is(node, "_contrib_BatchNormWithReLU")) return rectified(SG_STANDARD_MOMENTS);
    if (has_weights(node) || sg_node_is(node, "dot batch_dot _linalg_gemm2 _np_dot _npi_matmul softmax"))
        return SG_STANDARD_MOMENTS;
    if (node->input_count > 1) return combined(node, by_entry);
    /* Neighbours are alike, so their maximum lies less far out than that of independent values. */
    if (sg_node_is(node, "Pooling Pooling_v1") && attr_is(node, "pool_type", "max", "max"))
        return (sg_moments){x.mean + 0.6 * sqrt(x.variance), x.variance};
    double scalar = real_attr(node, "scalar");
    return isnan(scalar) ? activated(node, x) : with_scalar(node, x, scalar);
}

sg_moments sg_forecast_moments(const sg_graph_node *node, const sg_moments *by_entry) {
    sg_moments m = forecast(node, by_entry);
    return m.variance > 1e-12 && sg_mean_square(m) < 1e12 ? m : SG_STANDARD_MOMENTS;
}
