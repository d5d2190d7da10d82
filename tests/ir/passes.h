/* A fixture for tests of the passes: build an IR with `b`, finish it, and say which steps must remain. */
#pragma once

#include "ir/emit.h"
#include "ir/passes/passes.h"
#include "values.h"

static sg_builder *b;
static sg_ir *original, *optimized;

static void set_up(void) {
    b = new_builder();
    original = optimized = NULL;
}

static void tear_down(void) {
    sg_ir_free(original);
    sg_ir_free(optimized);
}

static sg_tensor *wavy_tensor(const sg_type *type, double phase) {
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_allocate(type, &tensor));
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++)
        sg_tensor_set(tensor, i, 1.5 * sin(phase + 1.7 * (double)i));
    return tensor;
}

static sg_value weights(sg_shape shape) {
    sg_tensor *tensor = wavy_tensor(&(sg_type){SG_FLOAT32, shape}, sg_builder_ir(b)->node_count);
    sg_value x = sg_constant(b, SG_FLOAT32, shape, tensor->data);
    sg_tensor_free(tensor);
    return x;
}

static void finish(sg_value y) {
    original = finish_ir(b, &y, 1);
}

static inline void describe_steps(const sg_ir *ir, sg_text *text) {
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++) {
        if (node->prim == SG_PRIM_INPUT || sg_prim_is_view(node->prim)) continue;
        if (node->output_count && ir->values[node->first_output].constant) continue;
        sg_text_add(text, "%s%s", text->length ? " " : "", sg_prim_name(node->prim));
        for (int i = 0; i < node->expr.count; i++)
            if (node->expr.at[i].fn > SG_FN_LITERAL)
                sg_text_add(text, ".%s", sg_fn_describe(node->expr.at[i].fn)->name);
    }
}

/* With all passes but those in `off`. A step is written as its primitive and its expression's functions. */
static inline void expect_steps(unsigned off, const char *steps) {
    sg_ir_free(optimized);
    optimized = optimized_copy(original, SG_PASS_ALL & ~off);
    sg_text text = {0};
    describe_steps(optimized, &text);
    ck_assert_str_eq(sg_text_chars(&text), steps);
    sg_text_release(&text);

    tensors inputs = {original->input_count};
    for (int i = 0; i < inputs.count; i++)
        inputs.at[i] = wavy_tensor(sg_ir_type(original, original->inputs[i]), i + 1);
    tensors wanted = interpret_ir(original, &inputs), got = interpret_ir(optimized, &inputs);
    assert_outputs_agree(steps, optimized, &got, &wanted, (double[]){2e-5, 2e-5});
    tensors_free(&inputs);
    tensors_free(&wanted);
    tensors_free(&got);
}
