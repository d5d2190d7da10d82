/* A node's inputs are taken to be independent and normally distributed. */
#include "model/synthetic/activation_stats.h"

#include <math.h>

static const sg_stats standard = {0, 1};
/* The variances of a sigmoid and of tanh over a standard normal input. */
static const double sigmoid_variance = 0.043, tanh_variance = 0.4;
/* In standard deviations. Neighbours are correlated, so their maximum is lower than that of independent
 * values. */
static const double max_pool_shift = 0.6;

sg_scaling sg_node_scaling(const sg_graph_node *node) {
    if (!node->op) return (sg_scaling){SG_SCALING_KEEPS};
    return node->op->scaling_of ? node->op->scaling_of(node->attrs, node->input_count)
                                : (sg_scaling){node->op->scaling};
}

static sg_stats after_relu(sg_stats x) {
    double deviation = sqrt(x.variance), z = x.mean / deviation;
    double above = erfc(-z * M_SQRT1_2) / 2, density = exp(-z * z / 2) / sqrt(2 * M_PI);
    double mean = x.mean * above + deviation * density;
    return (sg_stats){mean, sg_mean_square(x) * above + x.mean * deviation * density - mean * mean};
}

static sg_stats combined(const sg_graph_node *node, sg_scaling scaling, const sg_stats *by_entry) {
    sg_stats x = by_entry[node->inputs[0]], sum = {0};
    double squares = 0, constant = scaling.constant;
    for (int i = 0; i < node->input_count; i++) {
        sg_stats part = by_entry[node->inputs[i]];
        sum = (sg_stats){sum.mean + part.mean, sum.variance + part.variance};
        squares += sg_mean_square(part);
    }
    if (scaling.kind == SG_SCALING_CONCAT) {
        double mean = sum.mean / node->input_count;
        return (sg_stats){mean, squares / node->input_count - mean * mean};
    }
    if (scaling.kind == SG_SCALING_SUM)
        return node->input_count > 1 ? sum : (sg_stats){x.mean + constant, x.variance};
    if (node->input_count == 1) return (sg_stats){x.mean * constant, x.variance * constant * constant};
    sg_stats y = by_entry[node->inputs[1]];
    double mean = x.mean * y.mean;
    return (sg_stats){mean, sg_mean_square(x) * sg_mean_square(y) - mean * mean};
}

static bool has_weights(const sg_graph_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (sg_graph_slot_role(node, i) == SG_SLOT_WEIGHT) return true;
    return false;
}

static sg_stats estimate(const sg_graph_node *node, const sg_stats *by_entry) {
    if (!node->op || node->input_count == 0) return standard;
    sg_stats x = by_entry[node->inputs[0]];
    sg_scaling scaling = sg_node_scaling(node);
    switch (scaling.kind) {
    case SG_SCALING_RELU: return after_relu(x);
    case SG_SCALING_SIGMOID: return (sg_stats){0.5, fmin(x.variance / 16, sigmoid_variance)};
    case SG_SCALING_TANH: return (sg_stats){0, fmin(sg_mean_square(x), tanh_variance)};
    case SG_SCALING_SUM:
    case SG_SCALING_PRODUCT:
    case SG_SCALING_CONCAT: return combined(node, scaling, by_entry);
    case SG_SCALING_MAX_POOL: return (sg_stats){x.mean + max_pool_shift * sqrt(x.variance), x.variance};
    case SG_SCALING_UNIT:
    case SG_SCALING_MATMUL: return standard;
    case SG_SCALING_UNIT_RELU: return after_relu(standard);
    default: return has_weights(node) ? standard : x;
    }
}

sg_stats sg_estimate_stats(const sg_graph_node *node, const sg_stats *by_entry) {
    sg_stats y = estimate(node, by_entry);
    return y.variance > 1e-12 && sg_mean_square(y) < 1e12 ? y : standard;
}
