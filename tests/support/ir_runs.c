#include "ir_runs.h"

#include <math.h>
#include <stdio.h>

#include "codegen/weights.h"
#include "ir/emit.h"
#include "ir/interpreter.h"
#include "ir/passes/passes.h"
#include "testing.h"

void tensors_free(tensors *list) {
    while (list->count) sg_tensor_free(list->at[--list->count]);
}

sg_builder *new_builder(void) {
    sg_builder *b;
    ASSERT_OK(sg_builder_create(&b));
    return b;
}

sg_ir *finish_ir(sg_builder *b, const sg_value *outputs, int count) {
    sg_ir *ir;
    ASSERT_OK(sg_builder_finish(b, outputs, count, &ir));
    ASSERT_OK(sg_ir_verify(ir));
    return ir;
}

sg_ir *optimized_copy(const sg_ir *ir, unsigned passes) {
    sg_ir *copy;
    ASSERT_OK(sg_ir_copy(ir, &copy));
    ASSERT_OK(sg_optimize(&copy, passes, NULL, NULL, NULL));
    ASSERT_OK(sg_ir_verify(copy));
    return copy;
}

/* Filled with a pattern, so that an element that is never written shows. */
static tensors allocate_outputs(const sg_ir *ir) {
    ck_assert_int_le(ir->output_count, MOST_TENSORS);
    tensors outputs = {ir->output_count};
    for (int i = 0; i < outputs.count; i++) {
        ASSERT_OK(sg_tensor_allocate(sg_ir_type(ir, ir->outputs[i]), &outputs.at[i]));
        memset(outputs.at[i]->data, 0x7B, sg_tensor_bytes(outputs.at[i]));
    }
    return outputs;
}

tensors interpret_ir(const sg_ir *ir, const tensors *inputs) {
    tensors outputs = allocate_outputs(ir);
    const void *x[MOST_TENSORS];
    void *y[MOST_TENSORS];
    for (int i = 0; i < inputs->count; i++) x[i] = inputs->at[i]->data;
    for (int i = 0; i < outputs.count; i++) y[i] = outputs.at[i]->data;
    ASSERT_OK(sg_interpret(ir, x, y));
    return outputs;
}

compiled_ir compile_ir(const sg_backend *backend, const sg_ir *ir, sg_compile_options options) {
    compiled_ir c = {backend, ir};
    ASSERT_OK(sg_weights_create(backend == &sg_reference_backend ? backend : &sg_cpu_backend, &c.weights));
    options.weights = c.weights;
    ASSERT_OK(backend->open(0, &c.device));
    ASSERT_OK(backend->compile(c.device, ir, &options, &c.program));
    ASSERT_OK(backend->create_stream(c.device, &c.stream));
    ASSERT_OK(backend->instantiate(c.stream, c.program, &c.instance));
    return c;
}

void compiled_ir_free(compiled_ir *c) {
    c->backend->free_instance(c->instance);
    c->backend->free_stream(c->stream);
    c->backend->free_program(c->program);
    sg_weights_free(c->weights);
    c->backend->close(c->device);
}

static void upload(const compiled_ir *c, const tensors *list, void **buffers) {
    for (int i = 0; i < list->count; i++) {
        size_t bytes = sg_tensor_bytes(list->at[i]);
        ASSERT_OK(c->backend->allocate(c->device, bytes ? bytes : 1, &buffers[i]));
        ASSERT_OK(c->backend->copy(c->stream, buffers[i], list->at[i]->data, bytes, SG_COPY_TO_DEVICE));
    }
}

tensors run_compiled(const compiled_ir *c, const tensors *inputs, int runs) {
    const sg_backend *backend = c->backend;
    tensors outputs = allocate_outputs(c->ir);
    void *x[MOST_TENSORS] = {0}, *y[MOST_TENSORS] = {0};
    upload(c, inputs, x);
    upload(c, &outputs, y);
    for (int run = 0; run < runs; run++)
        ASSERT_OK(backend->run(c->instance, (const void *const *)x, y, NULL));
    for (int i = 0; i < outputs.count; i++)
        ASSERT_OK(backend->copy(c->stream, outputs.at[i]->data, y[i], sg_tensor_bytes(outputs.at[i]),
                                SG_COPY_TO_HOST));
    ASSERT_OK(backend->finish(c->stream));
    for (int i = 0; i < inputs->count; i++) backend->release(c->device, x[i]);
    for (int i = 0; i < outputs.count; i++) backend->release(c->device, y[i]);
    return outputs;
}

tensors run_on_backend(const sg_backend *backend, const sg_ir *ir, const tensors *inputs, int threads) {
    compiled_ir c = compile_ir(backend, ir, (sg_compile_options){.threads = threads});
    tensors outputs = run_compiled(&c, inputs, 2);
    compiled_ir_free(&c);
    return outputs;
}

static bool agree(const sg_tensor *got, const sg_tensor *wanted, int64_t at, double tolerance) {
    sg_dtype dtype = wanted->type.dtype;
    sg_number a = sg_number_load(dtype, got->data, at), b = sg_number_load(dtype, wanted->data, at);
    if (!sg_dtype_is_float(dtype)) return a.integer == b.integer;
    return a.real == b.real || fabs(a.real - b.real) <= tolerance || (isnan(a.real) && isnan(b.real));
}

void assert_outputs_agree(const char *what, const sg_ir *ir, const tensors *got, const tensors *wanted,
                          const double *tolerances) {
    ck_assert_int_eq(got->count, wanted->count);
    for (int i = 0; i < got->count; i++) {
        const sg_tensor *a = got->at[i], *b = wanted->at[i];
        ck_assert(a->type.dtype == b->type.dtype && sg_shape_equal(&a->type.shape, &b->type.shape));
        for (int64_t at = 0; at < sg_tensor_count(a); at++) {
            if (agree(a, b, at, tolerances[i])) continue;
            sg_text text = {0};
            sg_ir_print(ir, &text);
            fprintf(stderr, "%s:\n%s", what, sg_text_chars(&text));
            sg_text_release(&text);
            ck_abort_msg("%s: element %lld of output %d (%%%d, %s %s) is %.9g, not %.9g within %g", what,
                         (long long)at, i, ir->outputs[i],
                         sg_prim_name(sg_ir_producer(ir, ir->outputs[i])->prim), sg_dtype_name(a->type.dtype),
                         sg_tensor_get(a, at), sg_tensor_get(b, at), tolerances[i]);
        }
    }
}
