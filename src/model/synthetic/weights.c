/* For random weights, one sweep estimates each activation's size and scales every layer so that its output
 * has variance 1, for inputs of variance 1. A fixed gain would not do: activations would double with each
 * residual block, or halve with each rectifier, and a comparison in float16 would then mean nothing. */
#include "model/synthetic/weights.h"

#include <math.h>
#include <string.h>

#include "model/inference.h"
#include "model/synthetic/activation_stats.h"
#include "model/synthetic/random_fill.h"

static const double small = 0.1;

typedef struct maker {
    sg_model *model;
    const sg_solver *solver;
    uint64_t seed;
    sg_stats *stats; /* by entry */
} maker;

static const sg_shape *shape_of(const maker *m, int32_t entry) {
    return &sg_solver_type(m->solver, entry)->shape;
}

static double row_length(const sg_shape *shape) {
    return (double)sg_max(sg_shape_product(shape, 1, shape->rank), 1);
}

/* How many products make one output element. */
static double fan_in(const maker *m, const sg_graph_node *layer, const sg_shape *weight) {
    if (sg_node_scaling(layer).kind != SG_SCALING_TRANSPOSED_CONV) return row_length(weight);
    int64_t in = sg_shape_count(shape_of(m, layer->inputs[0])),
            out = sg_shape_count(shape_of(m, layer->first_entry));
    return in > 0 && out > 0 ? row_length(weight) * (double)in / (double)out : row_length(weight);
}

static sg_spread by_name(const char *name, const sg_shape *shape) {
    if (strstr(name, "bias") || sg_ends_with(name, "beta") || sg_ends_with(name, "mean"))
        return sg_spread_around(0, small);
    if (shape->rank >= 2 && strstr(name, "weight")) return sg_spread_around(0, 1 / sqrt(row_length(shape)));
    return sg_spread_around(1, small); /* safe as a factor, a divisor or a size */
}

static sg_spread in_layer(const maker *m, const sg_graph_node *layer, const char *slot,
                          const sg_shape *shape) {
    sg_stats x = m->stats[layer->inputs[0]];
    if (sg_graph_slot_role(layer, 0) == SG_SLOT_INDEX) return sg_spread_around(0, 1);
    sg_scaling scaling = sg_node_scaling(layer);
    if (scaling.kind == SG_SCALING_RELU) return sg_spread_around(0.25, small / 2);
    if (scaling.kind == SG_SCALING_RECURRENT) return sg_spread_around(0, 1 / sqrt(fmax(scaling.constant, 1)));
    if (sg_ends_with(slot, "mean")) return sg_spread_around(x.mean, small * sqrt(x.variance));
    if (sg_ends_with(slot, "var")) return sg_spread_around(x.variance, small * x.variance);
    if (!strstr(slot, "weight") && shape->rank < 2) return by_name(slot, shape);
    return sg_spread_around(0, 1 / sqrt(fan_in(m, layer, shape) * sg_mean_square(x)));
}

static sg_spread choose_spread(const maker *m, const sg_graph_node *user, int input) {
    const sg_shape *shape = shape_of(m, user->inputs[input]);
    const char *slot = sg_graph_slot_name(user, input);
    sg_slot_role role = sg_graph_slot_role(user, input);
    if (slot && input > 0 && (role == SG_SLOT_WEIGHT || role == SG_SLOT_AUXILIARY))
        return in_layer(m, user, slot, shape);
    if (input == 1 && shape->rank == 2 && sg_node_scaling(user).kind == SG_SCALING_MATMUL) {
        double terms = (double)sg_max(shape->dim[0], 1);
        return sg_spread_around(0, 1 / sqrt(terms * sg_mean_square(m->stats[user->inputs[0]])));
    }
    return by_name(sg_entry_node(m->model->graph, user->inputs[input])->name, shape);
}

static bool lacks_value(const sg_model *model, int32_t entry) {
    const sg_bound_parameter *parameter = sg_model_bound(model, entry);
    return parameter->name && !parameter->tensor;
}

static sg_error *make_value(maker *m, int32_t entry, sg_spread spread) {
    const char *name = sg_model_bound(m->model, entry)->name;
    sg_tensor *tensor;
    SG_TRY(
        sg_error_context(sg_random_tensor(sg_solver_type(m->solver, entry), m->seed, name, spread, &tensor),
                         "parameter '%s'", name));
    SG_TRY(sg_model_adopt_value(m->model, entry, tensor));
    double width = spread.high - spread.low;
    m->stats[entry] = (sg_stats){spread.low + width / 2, width * width / 12};
    return NULL;
}

static sg_error *check_shapes(const maker *m) {
    const sg_listing *parameters = &m->model->lists[SG_LIST_PARAMETERS];
    for (const sg_listed *p = parameters->at; p < parameters->at + parameters->count; p++) {
        if (sg_shape_known(shape_of(m, p->entry))) continue;
        sg_error *cause = sg_solver_check_complete(m->solver);
        return sg_error_context(cause ? cause : sg_fail(SG_ERR_INVALID, "its shape depends on data"),
                                "cannot make up '%s'", p->name);
    }
    return NULL;
}

static sg_error *sweep(maker *m) {
    const sg_graph *graph = m->model->graph;
    for (const sg_graph_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        for (int i = 0; i < node->input_count; i++)
            if (lacks_value(m->model, node->inputs[i]))
                SG_TRY(make_value(m, node->inputs[i], choose_spread(m, node, i)));
        sg_stats stats = sg_estimate_stats(node, m->stats);
        for (int i = 0; i < node->output_count; i++) m->stats[node->first_entry + i] = stats;
    }
    for (int32_t entry = 0; entry < graph->entry_count; entry++)
        if (lacks_value(m->model, entry))
            SG_TRY(make_value(m, entry, by_name(sg_entry_node(graph, entry)->name, shape_of(m, entry))));
    return NULL;
}

static size_t count_lacking(const sg_model *model) {
    size_t lacking = 0;
    for (int32_t entry = 0; entry < model->graph->entry_count; entry++) lacking += lacks_value(model, entry);
    return lacking;
}

sg_error *sg_make_random_weights(sg_model *model, uint64_t seed) {
    const char *weights_name = model->weights_name;
    size_t lacking = count_lacking(model);
    if (weights_name && lacking == 0)
        return SG_ADD_NOTE(model, "made up no weights, since %s holds them all", weights_name);
    if (weights_name)
        SG_TRY(SG_ADD_NOTE(model, "made up %zu parameters that %s lacks", lacking, weights_name));

    sg_inference *inference;
    SG_TRY(sg_model_infer(model, NULL, 0, &inference));
    maker m = {model, inference->solver, seed,
               SG_NEW(&inference->arena, sg_stats, model->graph->entry_count)};
    sg_error *error = m.stats ? check_shapes(&m) : sg_out_of_memory();
    if (!error) error = sweep(&m);
    sg_inference_free(inference);
    return error;
}

/* ---- Zeros ---- */

static sg_error *make_zeros(sg_model *model, const sg_inference *inference, const sg_listed *parameter) {
    const sg_type *type = sg_solver_type(inference->solver, parameter->entry);
    if (!sg_shape_known(&type->shape)) {
        SG_TRY(sg_inference_check_complete(inference));
        return sg_fail(SG_ERR_INVALID, "its shape depends on data");
    }
    sg_tensor *zeros;
    SG_TRY(sg_tensor_create(type->dtype, type->shape.rank, type->shape.dim, &zeros));
    return sg_model_adopt_value(model, parameter->entry, zeros);
}

sg_error *sg_make_zero_weights(sg_model *model) {
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    const sg_listed *end = parameters->at + parameters->count;
    size_t lacking = count_lacking(model);
    if (lacking == 0) return NULL;
    SG_TRY(SG_ADD_NOTE(model, "filled %zu parameters that have no value with zeros", lacking));

    sg_inference *inference;
    SG_TRY(sg_model_infer(model, NULL, 0, &inference));
    sg_error *error = NULL;
    for (const sg_listed *p = parameters->at; p < end && !error; p++)
        if (lacks_value(model, p->entry))
            error = sg_error_context(make_zeros(model, inference, p), "cannot fill '%s' with zeros", p->name);
    sg_inference_free(inference);
    return error;
}
