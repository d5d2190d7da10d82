#include "serve/protocol/signature.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "serve/log.h"

const char *datatype_name(sg_dtype dtype) {
    static const char *const names[] = {
        [SG_FLOAT32] = "FP32", [SG_FLOAT64] = "FP64",  [SG_FLOAT16] = "FP16",  [SG_BFLOAT16] = "BF16",
        [SG_INT8] = "INT8",    [SG_INT16] = "INT16",   [SG_INT32] = "INT32",   [SG_INT64] = "INT64",
        [SG_UINT8] = "UINT8",  [SG_UINT16] = "UINT16", [SG_UINT32] = "UINT32", [SG_UINT64] = "UINT64",
        [SG_BOOL] = "BOOL",    [SG_STRING] = "BYTES"};
    return (size_t)dtype < sizeof names / sizeof *names ? names[dtype] : NULL;
}

static bool list_ports(const serve_model *model, const sg_inference *inference, sg_list list,
                       port_list *ports) {
    size_t count = sg_model_count(model->model, list);
    ports->at = calloc(count + 1, sizeof *ports->at);
    ports->names = distinct_names(model->model, list);
    if (!log_allocation(ports->at) || !log_allocation(ports->names)) return false;
    ports->count = count;
    ports->model = model->model;
    ports->list = list;
    for (size_t i = 0; i < count; i++) {
        sg_fact fact = sg_inference_get(inference, list, i);
        ports->at[i] = (port){ports->names[i],
                              fact.dtype,
                              shape_from(fact.rank, fact.dims),
                              shape_from(fact.rank, fact.dims),
                              {.rank = SG_UNKNOWN}};
        if (!datatype_name(fact.dtype))
            return log_line("model '%s': the protocol has no datatype for '%s', whose dtype is %s",
                            model->name, fact.name, sg_dtype_name(fact.dtype));
    }
    return true;
}

/* If a shape has no unknown dimension, its first one is left free, because that is usually the batch. */
static void require_stated_shapes(const serve_model *model, port_list *inputs) {
    for (size_t stated = 0; stated < model->shape_count; stated++) {
        const sg_fact *fact = &model->shapes[stated];
        size_t index = 0;
        sg_error *is_no_input =
            fact->name ? sg_model_find(model->model, SG_LIST_INPUTS, fact->name, &index) : NULL;
        for (size_t i = 0; i < inputs->count; i++) {
            const char *name = sg_model_name(model->model, SG_LIST_INPUTS, i);
            if (is_no_input ? fnmatch(fact->name, name, 0) != 0 : i != index) continue;
            json_shape *required = &inputs->at[i].required;
            *required = shape_from(fact->rank, fact->dims);
            if (shape_is_known(required, 0)) required->dims[0] = SG_UNKNOWN;
        }
        sg_error_free(is_no_input);
    }
}

static json_shape loosest_shape(const port *input) {
    json_shape shape = {.rank = input->shape.rank};
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = SG_UNKNOWN;
    return input->required.rank == SG_UNKNOWN ? shape : input->required;
}

static bool takes_another_length(const shape_guess *guess, int64_t *dim) {
    int64_t given = *dim, others[] = {given + 1, 2 * given, given / 2};
    bool takes = false;
    for (size_t i = 0; i < sizeof others / sizeof *others && !takes; i++) {
        if (others[i] < 2) continue; /* 1 might merely broadcast */
        sg_inference *inference;
        *dim = others[i];
        sg_error *error = guess_infer(guess, &inference);
        takes = !error;
        if (takes) sg_inference_free(inference);
        sg_error_free(error);
    }
    *dim = given;
    return takes;
}

/* A shape in a model's file is only an example, so inference is asked which of its dimensions may differ. */
static void free_dimensions(const shape_guess *guess, port_list *inputs) {
    for (size_t i = 0; i < inputs->count; i++) guess->shapes[i] = loosest_shape(&inputs->at[i]);
    for (size_t i = 0; i < inputs->count; i++) {
        port *input = &inputs->at[i];
        json_shape loosest = guess->shapes[i];
        guess->shapes[i] = input->shape;
        for (int axis = 0; axis < input->shape.rank && axis < loosest.rank; axis++) {
            int64_t *dim = &guess->shapes[i].dims[axis];
            bool open = loosest.dims[axis] == SG_UNKNOWN && *dim != SG_UNKNOWN && *dim < INT64_MAX / 2;
            if (open && takes_another_length(guess, dim)) input->shape.dims[axis] = SG_UNKNOWN;
        }
        guess->shapes[i] = loosest;
    }
    for (size_t i = 0; i < inputs->count; i++) guess->shapes[i] = inputs->at[i].shape;
}

static void note_expressions(const sg_inference *inference, port_list *ports) {
    for (size_t i = 0; i < ports->count; i++)
        ports->at[i].expressions = dim_names_of(inference, ports->list, i);
}

bool signature_make(const serve_model *model, signature *made) {
    shape_guess guess;
    sg_inference *as_loaded = NULL;
    *made = (signature){0};
    bool ok = guess_make(model->model, &guess) &&
              log_check(model->name, sg_model_infer(model->model, NULL, 0, &as_loaded)) &&
              list_ports(model, as_loaded, SG_LIST_INPUTS, &made->inputs);
    if (ok) {
        require_stated_shapes(model, &made->inputs);
        free_dimensions(&guess, &made->inputs);
        ok = log_check(model->name, guess_infer(&guess, &made->inference)) &&
             list_ports(model, made->inference, SG_LIST_OUTPUTS, &made->outputs);
    }
    if (ok) {
        note_expressions(made->inference, &made->inputs);
        note_expressions(made->inference, &made->outputs);
    }
    sg_inference_free(as_loaded);
    guess_release(&guess);
    return ok;
}

static void release_ports(port_list *ports) {
    free_names(ports->names);
    free(ports->at);
}

void signature_release(signature *made) {
    release_ports(&made->inputs);
    release_ports(&made->outputs);
    sg_inference_free(made->inference);
}
