#include "runtime/plan.h"

#include <stdlib.h>

#include "codegen/dump.h"
#include "codegen/host.h"
#include "ir/describe.h"
#include "ir/passes/passes.h"
#include "runtime/compiled/compiled.h"
#include "runtime/inference.h"

sg_hash sg_plan_shape_key(const sg_plan_request *request) {
    const sg_stages *stages = &request->model->stages;
    sg_hash key = {(uint64_t)request->stage};
    for (int32_t port = 0; port < stages->at[request->stage].first_port; port++) {
        const sg_type *type = &request->port_types[port];
        int64_t words[1 + SG_MAX_RANK] = {type->dtype};
        for (int i = 0; i < type->shape.rank; i++) words[1 + i] = type->shape.dim[i];
        key = sg_hash_bytes(key, words, (size_t)(1 + type->shape.rank) * sizeof *words);
    }
    return key;
}

static sg_error *infer(const sg_plan_request *request, sg_inference *inference) {
    const sg_model *model = request->model;
    const sg_listing *inputs = &model->lists[SG_LIST_INPUTS];
    for (size_t i = 0; i < inputs->count; i++)
        SG_TRY(
            sg_inference_state(inference, inputs->at[i].entry, &request->port_types[i], "the input tensor"));
    for (const sg_stage *stage = model->stages.at; stage < &model->stages.at[request->stage]; stage++) {
        for (int32_t i = 0, port = stage->first_port; i < stage->output_count; i++, port++)
            if (model->stages.count_ports[port] != SG_NO_PORT)
                SG_TRY(sg_inference_state(inference, stage->outputs[i], &request->port_types[port],
                                          "the data of this run"));
    }
    SG_TRY(sg_inference_solve(inference));
    return sg_inference_check_complete(inference);
}

static sg_error *type_outputs(const sg_stage *stage, const sg_solver *solver, sg_plan *plan) {
    const sg_ir *ir = plan->ir;
    plan->output_types = calloc((size_t)ir->output_count + 1, sizeof *plan->output_types);
    if (!plan->output_types) return sg_out_of_memory();
    for (int32_t i = 0; i < ir->output_count; i++) {
        plan->output_types[i] = *sg_ir_type(ir, ir->outputs[i]);
        if (i < stage->output_count)
            plan->output_types[i].dtype = sg_solver_type(solver, stage->outputs[i])->dtype;
    }
    return NULL;
}

static sg_error *lower(const sg_plan_request *request, sg_plan *plan) {
    const sg_model *model = request->model;
    const sg_stage *stage = &model->stages.at[request->stage];
    sg_inference *inference;
    SG_TRY(sg_inference_create(model, &inference));
    sg_lowering_request lowering = {.graph = model->graph,
                                    .solver = inference->solver,
                                    .parameters = model->parameters,
                                    .inputs = stage->inputs,
                                    .input_count = stage->input_count,
                                    .outputs = stage->outputs,
                                    .output_count = stage->output_count,
                                    .counted = stage->counted,
                                    .counted_count = stage->counted_count,
                                    .kept = stage->kept,
                                    .kept_count = stage->kept_count,
                                    .table_uses = model->tables.uses,
                                    .strict_indices = request->settings->strict_indices};
    sg_error *error = infer(request, inference);
    if (!error) error = sg_lower(&lowering, &plan->ir);
    if (!error) error = type_outputs(stage, inference->solver, plan);
    sg_inference_free(inference);
    return error;
}

static void destroy_plan(void *item) {
    sg_plan *plan = item;
    if (!sg_target_is_lost(plan->target)) sg_routine_free(plan->routine);
    sg_ir_free(plan->ir);
    free(plan->output_types);
    free(plan);
}

/* Half of the largest computed value, since it may be stored in 16 bits. */
static size_t least_bytes(const sg_ir *ir) {
    int64_t least = 0;
    for (const sg_value_info *value = ir->values; value < ir->values + ir->value_count; value++) {
        const sg_node *node = &ir->nodes[value->node];
        if (value->constant || node->prim == SG_PRIM_INPUT || sg_prim_is_view(node->prim) ||
            sg_is_string_constant(node))
            continue;
        least =
            sg_max(least, sg_shape_count(&value->type.shape) / 2 * (int64_t)sg_dtype_size(value->type.dtype));
        for (int i = 0; i < SG_NESTED_COUNT; i++)
            if (sg_node_nested(node, i)) least = sg_max(least, (int64_t)least_bytes(sg_node_nested(node, i)));
    }
    return (size_t)least;
}

static sg_error *compile(const sg_plan_settings *settings, sg_plan *plan) {
    plan->least_bytes = least_bytes(plan->ir);
    if (plan->least_bytes > settings->memory_cap) return sg_over_cap(plan->least_bytes, settings->memory_cap);
    sg_budget constants = {settings->memory_cap};
    sg_budget_use(&constants);
    sg_error *error = sg_routine_compile(settings->target, plan->ir, &settings->compile, &plan->routine);
    sg_budget_use(NULL);
    plan->constant_bytes = constants.spent;
    return error;
}

typedef struct ir_order {
    const sg_plan_request *request;
    sg_plan *plan;
} ir_order;

static sg_error *make_ir(void *context) {
    const ir_order *order = context;
    const sg_plan_settings *settings = order->request->settings;
    SG_TRY(lower(order->request, order->plan));
    SG_TRY(sg_dump_ir(settings->compile.dump, "lowered", order->plan->ir));
    return sg_optimize_watched(&order->plan->ir, settings->passes, sg_dump_ir, settings->compile.dump);
}

static size_t ir_bytes(const sg_ir *ir) {
    size_t bytes = sg_arena_bytes(&ir->arena) + (size_t)ir->node_count * sizeof(sg_node) +
                   (size_t)ir->value_count * sizeof(sg_value_info);
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++)
        for (int i = 0; i < SG_NESTED_COUNT; i++)
            if (sg_node_nested(node, i)) bytes += ir_bytes(sg_node_nested(node, i));
    return bytes;
}

static sg_error *make_plan(void *context, void **item, size_t *bytes) {
    const sg_plan_request *request = context;
    const sg_plan_settings *settings = request->settings;
    double start = sg_host_now_ms();
    sg_plan *plan = calloc(1, sizeof *plan);
    if (!plan) return sg_out_of_memory();
    plan->target = settings->target;
    const int64_t choices[] = {settings->compile.precision, settings->passes};
    sg_error *error =
        sg_compiled_read_ahead(sg_weights_store(settings->compile.weights),
                               sg_hash_bytes(sg_plan_shape_key(request), choices, sizeof choices),
                               settings->compile.threads, make_ir, &(ir_order){request, plan});
    if (!error) error = compile(settings, plan);
    if (error) {
        destroy_plan(plan);
        return error;
    }
    plan->compile_ms = sg_host_now_ms() - start;
    *item = plan;
    *bytes = plan->routine->report.own_bytes + plan->constant_bytes + ir_bytes(plan->ir);
    return NULL;
}

sg_error *sg_plan_pin(const sg_plan_request *request, sg_pinned_plan **pinned) {
    const sg_plan_settings *settings = request->settings;
    const int64_t words[] = {(intptr_t)settings->target,
                             settings->compile.precision,
                             settings->compile.threads,
                             settings->compile.tune,
                             settings->passes,
                             settings->strict_indices,
                             settings->compile.shares_cores};
    sg_hash key = sg_hash_bytes(sg_plan_shape_key(request), words, sizeof words);
    sg_plan_maker maker = {make_plan, destroy_plan, (void *)request};
    return sg_plan_cache_pin(request->model->plans, key, &maker, pinned);
}
