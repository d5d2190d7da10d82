/* The builder's state, the one way in which nodes are added, and the sources. */
#include <stdlib.h>
#include <string.h>

#include "base/layouts/transposed.h"
#include "base/limits.h"
#include "ir/derive.h"
#include "ir/describe.h"
#include "ir/emit.h"

struct sg_builder {
    sg_ir *ir;
    size_t node_capacity, value_capacity, input_capacity;
    int64_t nested_size; /* of the IRs in its loops and branches */
    const char *source;
    bool keeps_arithmetic;
    sg_error *error;
    sg_arena scratch;
    sg_type *types; /* of the node being added */
    sg_value *renamed_inputs;
    size_t type_capacity, renamed_capacity;
    sg_ir *base;      /* see sg_builder_revise */
    bool shares_base; /* the IR's three lists are the base's */
};

sg_error *sg_builder_create(sg_builder **b) {
    *b = calloc(1, sizeof **b);
    sg_ir *ir = *b ? calloc(1, sizeof *ir) : NULL;
    if (!ir) {
        free(*b);
        *b = NULL;
        return sg_out_of_memory();
    }
    (*b)->ir = ir;
    (*b)->source = "";
    /* Loops over an empty IR need its lists to have addresses. */
    if (SG_RESERVE(ir->nodes, (*b)->node_capacity, 1) && SG_RESERVE(ir->values, (*b)->value_capacity, 1))
        return NULL;
    sg_builder_free(*b);
    *b = NULL;
    return sg_out_of_memory();
}

void sg_builder_free(sg_builder *b) {
    if (!b) return;
    if (b->ir && b->shares_base) *b->ir = (sg_ir){0};
    sg_ir_free(b->ir);
    sg_error_free(b->error);
    sg_arena_release(&b->scratch);
    free(b->types);
    free(b->renamed_inputs);
    free(b);
}

static void *allocated(sg_builder *b, void *memory) {
    if (!memory) sg_builder_adopt_error(b, sg_out_of_memory());
    return memory;
}

static sg_arena *arena_of(sg_builder *b) {
    return b->base ? &b->base->arena : &b->ir->arena;
}

static void *keep(sg_builder *b, const void *items, size_t count, size_t size) {
    return allocated(b, sg_arena_copy(arena_of(b), items, count, size));
}

/* ---- Revising ---- */

void sg_builder_revise(sg_builder *b, sg_ir *base) {
    free(b->ir->nodes);
    free(b->ir->values);
    *b->ir = (sg_ir){.nodes = base->nodes, .values = base->values, .inputs = base->inputs};
    b->base = base;
    b->shares_base = true;
}

/* Nested IRs have one owner, so they are never shared. */
static bool can_share(const sg_builder *b, const sg_node *node) {
    return b->shares_base && !b->error && node == &b->base->nodes[b->ir->node_count] &&
           !sg_prim_is_control(node->prim);
}

static void share(sg_ir *ir, const sg_node *node) {
    ir->node_count++;
    ir->value_count += node->output_count;
    ir->input_count += node->prim == SG_PRIM_INPUT;
}

void sg_builder_pass_over(sg_builder *b, const sg_node *node) {
    if (can_share(b, node)) share(b->ir, node);
}

bool sg_builder_repeats_base(const sg_builder *b) {
    return b->shares_base && !b->error && b->ir->node_count == b->base->node_count;
}

static void stop_sharing(sg_builder *b) {
    if (!b->shares_base || b->error) return;
    sg_ir *ir = b->ir, own = *ir;
    size_t room = (size_t)sg_max(b->base->node_count, b->base->value_count) * 5 / 4 + 1;
    own.nodes = malloc(room * sizeof *own.nodes);
    own.values = malloc(room * sizeof *own.values);
    own.inputs = malloc(((size_t)ir->input_count + 1) * sizeof *own.inputs);
    if (!own.nodes || !own.values || !own.inputs) {
        free(own.nodes);
        free(own.values);
        free(own.inputs);
        b->error = sg_out_of_memory();
        return;
    }
    memcpy(own.nodes, ir->nodes, (size_t)ir->node_count * sizeof *own.nodes);
    memcpy(own.values, ir->values, (size_t)ir->value_count * sizeof *own.values);
    for (int32_t i = 0; i < ir->input_count; i++) own.inputs[i] = ir->inputs[i];
    *ir = own;
    b->node_capacity = b->value_capacity = room;
    b->input_capacity = (size_t)ir->input_count + 1;
    b->shares_base = false;
}

/* ---- Finishing and failing ---- */

sg_error *sg_builder_finish(sg_builder *b, const sg_value *outputs, int count, sg_ir **ir) {
    stop_sharing(b);
    if (sg_builder_accepts(b, outputs, count)) {
        b->ir->outputs = keep(b, outputs, (size_t)count, sizeof *outputs);
        b->ir->output_count = count;
    }
    sg_error *error = *b->source ? sg_error_context(b->error, "node '%s'", b->source) : b->error;
    b->error = NULL;
    *ir = error ? NULL : b->ir;
    if (!error && b->base) {
        b->ir->arena = b->base->arena;
        b->base->arena = (sg_arena){0};
    }
    if (!error) b->ir = NULL;
    sg_builder_free(b);
    return error;
}

void sg_builder_set_source(sg_builder *b, const char *source) {
    if (!b->error) b->source = source ? source : ""; /* an error keeps the source that caused it */
}

void sg_builder_fail(sg_builder *b, sg_code code, const char *format, ...) {
    if (b->error) return;
    va_list arguments;
    va_start(arguments, format);
    b->error = sg_fail_v(code, format, arguments);
    va_end(arguments);
}

void sg_builder_adopt_error(sg_builder *b, sg_error *error) {
    if (b->error)
        sg_error_free(error);
    else
        b->error = error;
}

bool sg_builder_failed(const sg_builder *b) {
    return b->error != NULL;
}

void *sg_builder_scratch(sg_builder *b, size_t count, size_t size) {
    return allocated(b, sg_arena_alloc(&b->scratch, count, size));
}

const sg_ir *sg_builder_ir(const sg_builder *b) {
    return b->ir;
}

void sg_builder_expect(sg_builder *b, int32_t count) {
    stop_sharing(b);
    if (b->error || ((size_t)count <= b->node_capacity && (size_t)count <= b->value_capacity)) return;
    if (!SG_RESERVE(b->ir->nodes, b->node_capacity, count) ||
        !SG_RESERVE(b->ir->values, b->value_capacity, count))
        sg_builder_adopt_error(b, sg_out_of_memory());
}

void sg_builder_keep_arithmetic(sg_builder *b) {
    b->keeps_arithmetic = true;
}

bool sg_builder_keeps_arithmetic(const sg_builder *b) {
    return b->keeps_arithmetic;
}

static bool is_value(const sg_builder *b, sg_value x) {
    return x >= 0 && x < b->ir->value_count;
}

bool sg_builder_accepts(sg_builder *b, const sg_value *values, int count) {
    for (int i = 0; i < count; i++)
        if (!is_value(b, values[i]))
            sg_builder_fail(b, SG_ERR_INTERNAL, "value %d is not defined", values[i]);
    return !b->error;
}

int sg_builder_axis(sg_builder *b, int axis, int rank) {
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
    sg_builder_fail(b, SG_ERR_INVALID, "there is no axis %d at rank %d", axis, rank);
    return 0;
}

/* ---- Types ---- */

static const sg_type *type_of(const sg_builder *b, sg_value x) {
    static const sg_type scalar = {SG_FLOAT32};
    return is_value(b, x) ? sg_ir_type(b->ir, x) : &scalar;
}

sg_shape sg_shape_of(const sg_builder *b, sg_value x) {
    return type_of(b, x)->shape;
}

int sg_rank_of(const sg_builder *b, sg_value x) {
    return type_of(b, x)->shape.rank;
}

int64_t sg_dim_of(const sg_builder *b, sg_value x, int axis) {
    const sg_shape *shape = &type_of(b, x)->shape;
    if (axis < 0) axis += shape->rank;
    return axis >= 0 && axis < shape->rank ? shape->dim[axis] : 1;
}

int64_t sg_count_of(const sg_builder *b, sg_value x) {
    return sg_shape_count(&type_of(b, x)->shape);
}

sg_dtype sg_dtype_of(const sg_builder *b, sg_value x) {
    return type_of(b, x)->dtype;
}

/* ---- Adding nodes ---- */

static void keep_expr(sg_builder *b, sg_expr *expr) {
    static const sg_instruction none;
    expr->at = expr->count ? keep(b, expr->at, (size_t)expr->count, sizeof *expr->at) : &none;
}

static void keep_string(sg_builder *b, const char **text) {
    *text = allocated(b, sg_arena_string(arena_of(b), *text));
}

/* Replaces what the node points to with copies that the IR owns. */
static void keep_parts(sg_builder *b, sg_node *node, const sg_type *result) {
    sg_prim_attrs *a = &node->attrs;
    node->inputs = keep(b, node->inputs, (size_t)node->input_count, sizeof *node->inputs);
    keep_expr(b, &node->expr);
    if (node->prim == SG_PRIM_CHECK) keep_string(b, &a->check.message);
    if (node->prim == SG_PRIM_HOST && a->host.kind == SG_HOST_CALL) {
        sg_host_call_attrs *call = &a->host.call;
        call->arguments = keep(b, call->arguments, call->argument_bytes, 1);
        call->results = keep(b, call->results, (size_t)call->result_count, sizeof *call->results);
    }
    if (node->prim == SG_PRIM_ATTENTION) {
        keep_expr(b, &a->attention.score);
        keep_expr(b, &a->attention.weight);
    }
    if (node->prim == SG_PRIM_CONSTANT && a->constant.name)
        keep_string(b, &a->constant.name);
    else if (node->prim == SG_PRIM_CONSTANT)
        a->constant.data =
            keep(b, a->constant.data, (size_t)sg_shape_count(&result->shape), sg_dtype_size(result->dtype));
    for (int which = 0; which < 2 && sg_prim_is_control(node->prim); which++) {
        sg_ir *copy = NULL;
        if (sg_node_nested(node, which))
            sg_builder_adopt_error(b, sg_ir_copy(sg_node_nested(node, which), &copy));
        sg_node_set_nested(node, which, copy);
    }
}

static int64_t nested_size(const sg_node *node) {
    int64_t size = 0;
    for (int which = 0; which < 2; which++) {
        const sg_ir *nested = sg_node_nested(node, which);
        if (nested) size += sg_max(nested->node_count, nested->value_count);
        for (int32_t n = 0; nested && n < nested->node_count; n++) size += nested_size(&nested->nodes[n]);
    }
    return size;
}

static sg_error *prepare(sg_builder *b, sg_node *node, const sg_type *given) {
    sg_ir *ir = b->ir;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] != SG_NO_VALUE && !is_value(b, node->inputs[i]))
            return sg_fail(SG_ERR_INTERNAL, "value %d is not defined", node->inputs[i]);
    node->source = b->source;
    node->operand_start = sg_node_own_inputs(node);
    node->first_output = ir->value_count;
    node->output_count = sg_node_result_count(node);
    if (sg_prim_is_control(node->prim)) b->nested_size += nested_size(node);
    if (b->nested_size + sg_max(ir->node_count, (int64_t)ir->value_count + node->output_count) >=
        SG_MAX_PRIMITIVES)
        return sg_fail(SG_ERR_LIMIT, "the graph lowers to more than the limit of %d primitives",
                       SG_MAX_PRIMITIVES);
    if (b->type_capacity <= (size_t)node->output_count &&
        !SG_RESERVE(b->types, b->type_capacity, node->output_count + 1))
        return sg_out_of_memory();
    b->types[0] = given ? *given : (sg_type){0};
    SG_TRY(sg_error_context(sg_node_derive(ir, node, b->types), "%s", sg_prim_name(node->prim)));
    bool reserved = SG_RESERVE(ir->nodes, b->node_capacity, ir->node_count + 1) &&
                    SG_RESERVE(ir->values, b->value_capacity, ir->value_count + node->output_count) &&
                    SG_RESERVE(ir->inputs, b->input_capacity, ir->input_count + 1);
    return reserved ? NULL : sg_out_of_memory();
}

static int64_t stored_count(const sg_ir *ir, const sg_node *node, const sg_type *type) {
    int64_t most = sg_shape_count(&type->shape), count = node->prim == SG_PRIM_CONSTANT ? most : 0;
    for (int i = 0; i < node->input_count; i++) {
        int64_t stored = node->inputs[i] == SG_NO_VALUE ? 0 : ir->values[node->inputs[i]].stored_count;
        count = node->prim == SG_PRIM_CONCAT ? count + stored : sg_max(count, stored);
    }
    return sg_min(count, most);
}

/* `known` is the identity of the first result, if the caller has it. */
static sg_value add_node(sg_builder *b, sg_node node, const sg_type *given, const sg_hash *known) {
    stop_sharing(b);
    if (!b->error) b->error = prepare(b, &node, given);
    if (b->error) return SG_NO_VALUE;
    sg_ir *ir = b->ir;
    keep_parts(b, &node, b->types);
    if (node.sources) node.sources = keep(b, node.sources, strlen(node.sources) + 1, 1);
    if (node.prim == SG_PRIM_INPUT) {
        node.attrs.input.index = ir->input_count;
        ir->inputs[ir->input_count++] = node.first_output;
    }
    ir->nodes[ir->node_count++] = node; /* also after an error, so that its nested IRs are freed */
    if (b->error) return SG_NO_VALUE;
    bool constant = sg_node_is_constant(ir, &node);
    for (int i = 0; i < node.output_count; i++) {
        sg_value_info *value = &ir->values[ir->value_count++];
        *value = (sg_value_info){b->types[i], ir->node_count - 1, constant};
        if (constant) value->identity = known ? *known : sg_node_identity(ir, &node, i);
        if (constant) value->stored_count = stored_count(ir, &node, &value->type);
    }
    return node.output_count ? node.first_output : SG_NO_VALUE;
}

sg_value sg_emit(sg_builder *b, const sg_node *node, const sg_type *given) {
    return add_node(b, *node, given, NULL);
}

/* Whether a copy of the node gets results like its own, so that nothing need be derived or hashed again. */
static bool keeps_its_results(const sg_builder *b, const sg_ir *ir, const sg_node *node,
                              const sg_value *renamed) {
    if (b->error || node->output_count != 1 || node->prim == SG_PRIM_INPUT ||
        sg_prim_is_control(node->prim) || node != sg_ir_producer(ir, node->first_output) ||
        b->nested_size + b->ir->value_count + 1 >= SG_MAX_PRIMITIVES ||
        b->nested_size + b->ir->node_count >= SG_MAX_PRIMITIVES)
        return false;
    bool constant = ir->values[node->first_output].constant;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == SG_NO_VALUE) continue;
        if (!is_value(b, renamed[node->inputs[i]])) return false;
        const sg_value_info *old = &ir->values[node->inputs[i]],
                            *fresh = &b->ir->values[renamed[node->inputs[i]]];
        if (old->constant != fresh->constant || !(constant ? sg_hash_equal(old->identity, fresh->identity)
                                                           : sg_type_equal(&old->type, &fresh->type)))
            return false;
    }
    return true;
}

static sg_value add_unchanged(sg_builder *b, const sg_ir *from, const sg_node *node,
                              const sg_value *renamed) {
    sg_ir *ir = b->ir;
    sg_builder_expect(b, (int32_t)sg_max(ir->node_count, ir->value_count) + 1);
    if (b->error) return SG_NO_VALUE;
    sg_node *copy = &ir->nodes[ir->node_count];
    sg_value_info *value = &ir->values[ir->value_count];
    *copy = *node;
    *value = from->values[node->first_output];
    if (from == b->base)
        copy->inputs = keep(b, copy->inputs, (size_t)copy->input_count, sizeof *copy->inputs);
    else
        keep_parts(b, copy, &value->type);
    if (copy->sources && from != b->base) keep_string(b, &copy->sources);
    if (b->error) return SG_NO_VALUE;
    sg_value *inputs = (sg_value *)copy->inputs;
    for (int i = 0; i < copy->input_count; i++)
        if (inputs[i] != SG_NO_VALUE) inputs[i] = renamed[inputs[i]];
    value->node = ir->node_count++;
    return copy->first_output = ir->value_count++;
}

static bool keeps_its_inputs(const sg_node *node, const sg_value *renamed) {
    for (const sg_value *x = node->inputs; x < node->inputs + node->input_count; x++)
        if (*x != SG_NO_VALUE && renamed[*x] != *x) return false;
    return true;
}

void sg_emit_copy(sg_builder *b, const sg_ir *ir, const sg_node *node, sg_value *renamed) {
    sg_builder_set_source(b, node->source);
    if (can_share(b, node) && keeps_its_inputs(node, renamed)) {
        share(b->ir, node);
        for (sg_value v = node->first_output; v < node->first_output + node->output_count; v++)
            renamed[v] = v;
        return;
    }
    if (keeps_its_results(b, ir, node, renamed)) {
        renamed[node->first_output] = add_unchanged(b, ir, node, renamed);
        return;
    }
    sg_node copy = *node;
    if (SG_RESERVE(b->renamed_inputs, b->renamed_capacity, node->input_count)) {
        for (int i = 0; i < node->input_count; i++)
            b->renamed_inputs[i] = node->inputs[i] == SG_NO_VALUE ? SG_NO_VALUE : renamed[node->inputs[i]];
    } else {
        sg_builder_adopt_error(b, sg_out_of_memory());
    }
    copy.inputs = b->renamed_inputs;
    const sg_value_info *result = node->output_count ? &ir->values[node->first_output] : NULL;
    sg_value first = add_node(b, copy, result ? &result->type : NULL,
                              result && node->prim == SG_PRIM_CONSTANT ? &result->identity : NULL);
    for (int i = 0; i < node->output_count; i++)
        renamed[node->first_output + i] = b->error ? SG_NO_VALUE : first + i;
}

/* ---- Sources ---- */

sg_value sg_input(sg_builder *b, const sg_type *type) {
    return sg_emit(b, &(sg_node){SG_PRIM_INPUT}, type);
}

sg_value sg_parameter(sg_builder *b, const sg_tensor *tensor, const char *name) {
    if (tensor->type.dtype == SG_STRING)
        return sg_on_host(b, &(sg_host_attrs){SG_HOST_STRINGS, .handles = tensor->data}, NULL, 0,
                          &(sg_type){SG_INT64, tensor->type.shape});
    if (sg_tensor_by_columns(tensor))
        return sg_swap_axes(b, sg_parameter(b, sg_tensor_by_columns(tensor), name), 0, 1);
    return sg_emit(b, &(sg_node){SG_PRIM_CONSTANT, .attrs.constant = {tensor->data, name, tensor->original}},
                   &tensor->type);
}

sg_value sg_constant(sg_builder *b, sg_dtype dtype, sg_shape shape, const void *data) {
    return sg_emit(b, &(sg_node){SG_PRIM_CONSTANT, .attrs.constant = {data}}, &(sg_type){dtype, shape});
}

sg_value sg_iota(sg_builder *b, sg_dtype dtype, int64_t count) {
    return sg_emit(b, &(sg_node){SG_PRIM_IOTA}, &(sg_type){dtype, SG_SHAPE(count)});
}

sg_value sg_iota_like(sg_builder *b, sg_value x, int axis) {
    return sg_along_axis(b, sg_iota(b, SG_INT64, sg_dim_of(b, x, axis)), x, axis);
}

void sg_ir_free(sg_ir *ir) {
    if (!ir) return;
    for (int32_t i = 0; i < ir->node_count; i++)
        for (int which = 0; which < 2 && sg_prim_is_control(ir->nodes[i].prim); which++)
            sg_ir_free((sg_ir *)sg_node_nested(&ir->nodes[i], which));
    free(ir->nodes);
    free(ir->values);
    free(ir->inputs);
    sg_arena_release(&ir->arena);
    free(ir);
}
