/* An expression is cut out of its IR with its leaves as inputs. So nothing in the part is constant, and the
 * evaluator runs it like any other program. */
#include "codegen/constants.h"

#include <stdlib.h>
#include <string.h>

#include "base/names.h"

typedef struct expression {
    sg_arena arena;
    sg_value *leaves;
    size_t leaf_count, leaf_capacity;
    sg_ir *part;
    const sg_deadline *deadline;
    sg_budget *budget;
    const void **inputs;
    int64_t stored_count;   /* of its leaves */
    size_t generated_bytes; /* likewise */
} expression;

/* For a node without inputs that is not a stored constant. */
static sg_error *generate(const sg_node *node, const sg_type *type, const sg_deadline *deadline, void *data) {
    enum { BETWEEN_CHECKS = 1 << 16 };
    bool counts = node->prim == SG_PRIM_IOTA;
    sg_number fill = counts ? (sg_number){0} : sg_expr_evaluate(&node->expr, NULL);
    int64_t count = sg_shape_count(&type->shape);
    for (int64_t i = 0; i < count; i++) {
        if (i % BETWEEN_CHECKS == 0) SG_TRY(sg_deadline_check(deadline));
        sg_number_store(type->dtype, data, i,
                        counts ? sg_number_cast((sg_number){.integer = i}, SG_INT64, type->dtype) : fill);
    }
    return NULL;
}

/* A plan has many constants, so nothing here is as long as the IR. */
typedef struct walk {
    sg_names seen; /* by the bytes of a value's number, which it borrows */
    sg_value *pending;
    size_t count, capacity;
} walk;

static sg_error *reach(walk *w, const sg_value *value) {
    if (*value == SG_NO_VALUE || sg_names_find(&w->seen, (const char *)value, sizeof *value)) return NULL;
    if (!SG_RESERVE(w->pending, w->capacity, w->count + 1)) return sg_out_of_memory();
    w->pending[w->count++] = *value;
    return sg_names_add(&w->seen, (const char *)value, sizeof *value, value);
}

static sg_error *take_pending(const sg_ir *ir, walk *w, expression *e) {
    sg_value value = w->pending[--w->count];
    const sg_node *node = sg_ir_producer(ir, value);
    for (int32_t i = 0; i < node->input_count; i++) SG_TRY(reach(w, &node->inputs[i]));
    if (node->input_count > 0) return NULL;
    if (!SG_RESERVE(e->leaves, e->leaf_capacity, e->leaf_count + 1)) return sg_out_of_memory();
    e->leaves[e->leaf_count++] = value;
    return NULL;
}

static sg_error *find_leaves(const sg_ir *ir, sg_value root, expression *e) {
    walk w = {0};
    sg_error *error = reach(&w, &root);
    while (!error && w.count > 0) error = take_pending(ir, &w, e);
    sg_names_release(&w.seen);
    free(w.pending);
    return error;
}

static sg_error *cut_out(const sg_ir *ir, sg_value root, expression *e) {
    SG_TRY(find_leaves(ir, root, e));
    e->inputs = SG_NEW(&e->arena, const void *, e->leaf_count);
    if (!e->inputs) return sg_out_of_memory();
    for (size_t i = 0; i < e->leaf_count; i++) {
        const sg_value_info *leaf = &ir->values[e->leaves[i]];
        size_t bytes;
        SG_TRY(sg_type_bytes(&leaf->type, &bytes));
        e->stored_count += leaf->stored_count;
        if (leaf->stored_count == 0) e->generated_bytes = sg_bytes_add(e->generated_bytes, bytes);
    }
    SG_TRY(sg_budget_borrow(e->budget, e->generated_bytes, e->stored_count));
    for (size_t i = 0; i < e->leaf_count; i++) {
        const sg_node *node = sg_ir_producer(ir, e->leaves[i]);
        if (node->prim == SG_PRIM_CONSTANT) {
            e->inputs[i] = node->attrs.constant.data;
            continue;
        }
        const sg_type *type = sg_ir_type(ir, e->leaves[i]);
        void *data =
            sg_arena_alloc(&e->arena, (size_t)sg_shape_count(&type->shape), sg_dtype_size(type->dtype));
        if (!data) return sg_out_of_memory();
        SG_TRY(generate(node, type, e->deadline, data));
        e->inputs[i] = data;
    }
    return sg_ir_extract(ir, e->leaves, (int)e->leaf_count, &root, 1, &e->part);
}

static sg_error *run_on(const sg_backend *backend, sg_weights *weights, const expression *e, void *result) {
    sg_device *device = NULL;
    sg_program *program = NULL;
    sg_stream *stream = NULL;
    sg_instance *instance = NULL;
    const sg_compile_options options = {.precision = SG_PRECISION_F32,
                                        .threads = 1,
                                        .weights = weights,
                                        .budget = e->budget,
                                        .deadline = e->deadline,
                                        .kernels = SG_KERNELS_OWN};
    SG_TRY(backend->open(0, &device));
    sg_error *error = backend->compile(device, e->part, &options, &program);
    if (!error)
        error = sg_budget_borrow(e->budget,
                                 sg_bytes_add(e->generated_bytes, backend->report(program)->arena_bytes),
                                 e->stored_count);
    if (!error) error = backend->create_stream(device, &stream);
    if (!error && backend->set_deadline) backend->set_deadline(stream, e->deadline);
    if (!error) error = backend->instantiate(stream, program, &instance);
    if (!error) error = backend->run(instance, e->inputs, &result, NULL);
    if (!error) error = backend->finish(stream);
    if (instance) backend->free_instance(instance);
    if (stream) backend->free_stream(stream);
    if (program) backend->free_program(program);
    backend->close(device);
    return error;
}

static void visit_originals(const sg_ir *ir, const expression *e, void (*visit)(sg_original *original)) {
    for (size_t i = 0; i < e->leaf_count; i++) visit(sg_constant_original(ir, e->leaves[i]));
}

static sg_error *compute(const sg_backend *evaluator, sg_weights *weights, const sg_ir *ir, sg_value value,
                         const sg_deadline *deadline, sg_budget *budget, void *result) {
    expression e = {.deadline = deadline, .budget = budget};
    sg_error *error = cut_out(ir, value, &e);
    if (!error) {
        visit_originals(ir, &e, sg_original_hold);
        error = run_on(evaluator, weights, &e, result);
        visit_originals(ir, &e, sg_original_let_go);
    }
    if (e.part) sg_ir_free(e.part);
    free(e.leaves);
    sg_arena_release(&e.arena);
    return error;
}

sg_error *sg_visit_parameters(const sg_ir *ir, sg_value value,
                              sg_error *(*visit)(const void *context, const sg_node *parameter),
                              const void *context) {
    expression e = {0};
    sg_error *error = find_leaves(ir, value, &e);
    for (size_t i = 0; !error && i < e.leaf_count; i++) {
        const sg_node *node = sg_ir_producer(ir, e.leaves[i]);
        if (node->prim == SG_PRIM_CONSTANT && node->attrs.constant.name) error = visit(context, node);
    }
    free(e.leaves);
    sg_arena_release(&e.arena);
    return error;
}

static sg_value before_reshapes(const sg_ir *ir, sg_value value) {
    while (sg_ir_producer(ir, value)->prim == SG_PRIM_RESHAPE) value = sg_ir_producer(ir, value)->inputs[0];
    return value;
}

const sg_node *sg_constant_origin(const sg_ir *ir, sg_value value) {
    return sg_ir_producer(ir, before_reshapes(ir, value));
}

sg_original *sg_constant_original(const sg_ir *ir, sg_value value) {
    const sg_node *node = sg_constant_origin(ir, value);
    return node->prim == SG_PRIM_CONSTANT ? node->attrs.constant.original : NULL;
}

const sg_node *sg_mapped_parameter(const sg_ir *ir, sg_value value) {
    enum { MOST_MAPS = 4 };
    const sg_node *node = sg_constant_origin(ir, value);
    for (int maps = 0; maps < MOST_MAPS && node->prim == SG_PRIM_MAP && node->input_count > 0; maps++) {
        sg_value largest = node->inputs[0];
        for (int i = 1; i < node->input_count; i++)
            if (ir->values[node->inputs[i]].stored_count > ir->values[largest].stored_count)
                largest = node->inputs[i];
        node = sg_constant_origin(ir, largest);
    }
    bool is_parameter = node->prim == SG_PRIM_CONSTANT && node->attrs.constant.original;
    return is_parameter && sg_ir_type(ir, node->first_output)->dtype == SG_FLOAT32 ? node : NULL;
}

sg_error *sg_evaluate_constant(const sg_backend *evaluator, sg_weights *weights, const sg_ir *ir,
                               sg_value value, const sg_deadline *deadline, sg_budget *budget,
                               sg_tensor **tensor) {
    const sg_type *type = sg_ir_type(ir, value);
    size_t bytes = 0;
    SG_TRY(sg_type_bytes(type, &bytes));
    const sg_node *node = sg_constant_origin(ir, value);
    if (node->prim == SG_PRIM_CONSTANT && node->attrs.constant.name)
        return sg_tensor_wrap(type->dtype, type->shape.rank, type->shape.dim,
                              (void *)node->attrs.constant.data, SG_MEMORY_HOST, tensor);

    SG_TRY(sg_tensor_allocate(type, tensor));
    if (bytes == 0) return NULL;
    sg_error *error = NULL;
    if (node->prim == SG_PRIM_CONSTANT)
        memcpy((*tensor)->data, node->attrs.constant.data, bytes);
    else if (node->input_count == 0)
        error = generate(node, type, deadline, (*tensor)->data);
    else
        error =
            compute(evaluator, weights, ir, before_reshapes(ir, value), deadline, budget, (*tensor)->data);
    if (!error) return NULL;
    sg_tensor_free(*tensor);
    *tensor = NULL;
    return error;
}
