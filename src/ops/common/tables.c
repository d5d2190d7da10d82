#include "ops/common/tables.h"

static sg_error *read_reserved_keys(const sg_graph *graph, const sg_graph_node *node, sg_table_facts *facts) {
    for (int i = 0; i < node->input_count; i++) {
        const char *slot = sg_graph_slot_name(node, i);
        const sg_tensor *key = facts->reserved[i] = sg_graph_origin(graph, node->inputs[i])->value;
        if (!key) return sg_fail(SG_ERR_UNSUPPORTED, "its %s is not a constant", slot);
        if (i == 0) facts->key.shape = key->type.shape;
        if (key->type.dtype != facts->key.dtype || !sg_shape_equal(&key->type.shape, &facts->key.shape))
            return sg_fail(SG_ERR_INVALID, "its %s is %s %s, but its keys are %s %s", slot,
                           sg_dtype_name(key->type.dtype), sg_shape_text(&key->type.shape).chars,
                           sg_dtype_name(facts->key.dtype), sg_shape_text(&facts->key.shape).chars);
    }
    if (facts->key.shape.rank <= 1 && sg_shape_count(&facts->key.shape) > 0) return NULL;
    return sg_fail(SG_ERR_INVALID, "a key is a scalar or a vector with elements, and not of shape %s",
                   sg_shape_text(&facts->key.shape).chars);
}

sg_error *sg_table_facts_of(const sg_graph *graph, const sg_graph_node *node, sg_table_facts *facts) {
    const sg_table_attrs *a = node->attrs;
    *facts = (sg_table_facts){a->kind,
                              {a->key_dtype},
                              {a->value_dtype, a->value_shape},
                              .container = a->container,
                              .shared_name =
                                  !*a->shared_name && a->use_node_name_sharing ? node->name : a->shared_name};
    if (a->key_dtype != SG_INT32 && a->key_dtype != SG_INT64 && a->key_dtype != SG_STRING)
        return sg_fail(SG_ERR_UNSUPPORTED, "keys are int32, int64 or strings, not %s",
                       sg_dtype_name(a->key_dtype));
    if (!sg_dtype_is_numeric(sg_stored_dtype(a->value_dtype)))
        return sg_fail(SG_ERR_UNSUPPORTED, "values are numbers or strings, not %s",
                       sg_dtype_name(a->value_dtype));
    if (a->value_shape.rank > 1 || !sg_shape_known(&a->value_shape))
        return sg_fail(SG_ERR_INVALID,
                       "a value is a scalar or a vector of a known length, and not of shape %s",
                       sg_shape_text(&a->value_shape).chars);
    return read_reserved_keys(graph, node, facts);
}

sg_shape sg_table_row_shape(const sg_table_facts *facts, const sg_type *row) {
    return facts->kind == SG_TABLE_DENSE && row->shape.rank == 0 ? SG_SHAPE(1) : row->shape;
}

sg_type sg_table_rows(const sg_table_facts *facts, const sg_type *row, int64_t count) {
    sg_shape shape = sg_table_row_shape(facts, row);
    return (sg_type){row->dtype, shape.rank ? SG_SHAPE(count, shape.dim[0]) : SG_SHAPE(count)};
}

bool sg_uses_table(const sg_graph_node *node) {
    return node->op && node->input_count && sg_graph_slot_role(node, 0) == SG_SLOT_TABLE;
}
