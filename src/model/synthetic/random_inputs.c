/* The purpose of an input shows in the operand slot that it reaches, perhaps through views and casts. */
#include "model/synthetic/random_inputs.h"

#include <stdlib.h>

typedef struct limits {
    int64_t rows, steps; /* the least that any consumer allows, or INT64_MAX */
    const sg_table_use *uses;
    struct sg_table *table;
} limits;

static int64_t dim_at(const sg_inference *inference, int32_t entry, int64_t axis) {
    const sg_shape *shape = &sg_solver_type(inference->solver, entry)->shape;
    if (axis < 0) axis += shape->rank;
    return axis >= 0 && axis < shape->rank && shape->dim[axis] >= 0 ? shape->dim[axis] : INT64_MAX;
}

static void note_use(const sg_inference *inference, const sg_graph_node *user, int input, limits *found) {
    const int64_t *attr = sg_graph_parsed_attr(user, "axis", SG_ATTR_INT);
    int64_t axis = attr && *attr != SG_NONE ? *attr : 0;
    sg_slot_role role = sg_graph_slot_role(user, input);
    if (role == SG_SLOT_INDEX && user->input_count > 1)
        found->rows = sg_min(found->rows, dim_at(inference, user->inputs[input == 0], axis));
    if (role == SG_SLOT_LENGTH) found->steps = sg_min(found->steps, dim_at(inference, user->inputs[0], axis));
    if (input == 1 && found->uses && !found->table) found->table = found->uses[user->read_number].table;
    if (role == SG_SLOT_LABEL) found->rows = sg_min(found->rows, 2);
}

static sg_error *find_limits(const sg_inference *inference, int32_t entry, limits *found) {
    const sg_graph *graph = inference->model->graph;
    bool *reached = calloc((size_t)graph->node_count, sizeof *reached);
    if (!reached) return sg_out_of_memory();
    reached[graph->entry_node[entry]] = true;
    for (int32_t n = graph->entry_node[entry] + 1; n < graph->node_count; n++) {
        const sg_graph_node *node = &graph->nodes[n];
        for (int i = 0; i < node->input_count; i++) {
            if (!reached[graph->entry_node[node->inputs[i]]]) continue;
            note_use(inference, node, i, found);
            reached[n] = node->input_count == 1 || (node->op && node->op->flags & SG_OP_MOVES_STRINGS);
        }
    }
    free(reached);
    return NULL;
}

static sg_spread choose_spread(sg_dtype dtype, limits found) {
    if (found.steps != INT64_MAX) return (sg_spread){(double)found.steps, (double)found.steps};
    if (found.rows != INT64_MAX) {
        /* Above these, the dtype would round an index up, or wrap it. */
        double exact = dtype == SG_FLOAT32    ? 0x1p24
                       : dtype == SG_FLOAT16  ? 0x1p11
                       : dtype == SG_BFLOAT16 ? 0x1p8
                                              : sg_number_to_double(sg_dtype_highest(dtype), dtype);
        return (sg_spread){0, (double)found.rows < exact ? (double)found.rows : exact, .whole = true};
    }
    if (sg_dtype_is_float(dtype)) return sg_spread_around(0, 1);
    return (sg_spread){0, dtype == SG_UINT8 ? 256 : 2, .whole = true};
}

sg_error *sg_find_input_domain(const sg_inference *inference, const sg_table_use *table_uses, size_t input,
                               sg_input_domain *domain) {
    const sg_listing *inputs = &inference->model->lists[SG_LIST_INPUTS];
    if (input >= inputs->count) return sg_fail(SG_ERR_INVALID, "the model has no input %zu", input);
    const sg_listed *listed = &inputs->at[input];
    const sg_type *type = sg_solver_type(inference->solver, listed->entry);
    if (!sg_shape_known(&type->shape) || !sg_dtype_is_numeric(sg_stored_dtype(type->dtype)))
        return sg_fail(SG_ERR_INVALID, "cannot make up the input '%s', which is only known as %s %s",
                       listed->name, sg_dtype_name(type->dtype), sg_shape_text(&type->shape).chars);
    limits found = {INT64_MAX, INT64_MAX, table_uses};
    SG_TRY(find_limits(inference, listed->entry, &found));
    *domain = (sg_input_domain){listed->name, type, choose_spread(type->dtype, found), found.table};
    return NULL;
}
