#include "signature.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "log.h"

const char *datatype_name(sg_dtype dtype) {
    static const char *const names[] = {
        [SG_FLOAT32] = "FP32", [SG_FLOAT64] = "FP64",  [SG_FLOAT16] = "FP16",  [SG_BFLOAT16] = "BF16",
        [SG_INT8] = "INT8",    [SG_INT16] = "INT16",   [SG_INT32] = "INT32",   [SG_INT64] = "INT64",
        [SG_UINT8] = "UINT8",  [SG_UINT16] = "UINT16", [SG_UINT32] = "UINT32", [SG_UINT64] = "UINT64",
        [SG_BOOL] = "BOOL",    [SG_STRING] = "BYTES"};
    return (size_t)dtype < sizeof names / sizeof *names ? names[dtype] : NULL;
}

json_shape shape_from(int rank, const int64_t *dims) {
    json_shape shape = {.rank = rank <= JSON_MOST_AXES ? rank : SG_UNKNOWN};
    for (int i = 0; i < shape.rank; i++) shape.dims[i] = dims[i];
    return shape;
}

json_shape shape_of(const sg_tensor *tensor) {
    return shape_from(sg_tensor_rank(tensor), sg_tensor_dims(tensor));
}

bool shape_is_known(const json_shape *shape, int first_axis) {
    for (int i = first_axis; i < shape->rank; i++)
        if (shape->dims[i] == SG_UNKNOWN) return false;
    return shape->rank != SG_UNKNOWN;
}

bool shape_fits(const json_shape *shape, const json_shape *pattern) {
    if (pattern->rank != SG_UNKNOWN && pattern->rank != shape->rank) return false;
    for (int i = 0; i < pattern->rank; i++)
        if (pattern->dims[i] != SG_UNKNOWN && pattern->dims[i] != shape->dims[i]) return false;
    return true;
}

shape_spelling shape_spell(const json_shape *shape) {
    shape_spelling text = {"["};
    char *at = text.chars + 1;
    for (int i = 0; i < shape->rank; i++) at += sprintf(at, "%s%" PRId64, i ? ", " : "", shape->dims[i]);
    *at = ']';
    return text;
}

bool guess_make(const sg_model *model, shape_guess *guess) {
    size_t count = sg_model_count(model, SG_LIST_INPUTS);
    *guess = (shape_guess){model, count, calloc(count + 1, sizeof(json_shape)),
                           calloc(count + 1, sizeof(sg_fact))};
    return log_allocation(guess->shapes) && log_allocation(guess->facts);
}

sg_error *guess_infer(const shape_guess *guess, sg_inference **inference) {
    for (size_t i = 0; i < guess->count; i++)
        guess->facts[i] = (sg_fact){sg_model_name(guess->model, SG_LIST_INPUTS, i), SG_DTYPE_UNKNOWN,
                                    guess->shapes[i].rank, guess->shapes[i].dims};
    return sg_model_infer(guess->model, guess->facts, guess->count, inference);
}

void guess_release(shape_guess *guess) {
    free(guess->shapes);
    free(guess->facts);
}

static bool is_taken(const sg_model *model, sg_list list, const port_list *ports, const char *name,
                     bool made_up) {
    for (size_t i = 0; i < ports->count; i++) {
        const char *other = ports->at[i].name ? ports->at[i].name
                            : made_up         ? sg_model_name(model, list, i)
                                              : NULL;
        if (other && strcmp(other, name) == 0) return true;
    }
    return false;
}

static char *unique_name(const sg_model *model, sg_list list, const port_list *ports, const char *wanted) {
    char *name = strdup(wanted);
    for (int suffix = 1; name && is_taken(model, list, ports, name, suffix > 1); suffix++) {
        free(name);
        if (asprintf(&name, "%s_%d", wanted, suffix) < 0) return NULL;
    }
    return name;
}

static bool list_ports(const serve_model *model, const sg_inference *inference, sg_list list,
                       port_list *ports) {
    size_t count = sg_model_count(model->model, list);
    ports->at = calloc(count + 1, sizeof *ports->at);
    if (!log_allocation(ports->at)) return false;
    ports->count = count;
    for (size_t i = 0; i < count; i++) {
        sg_fact fact = sg_inference_get(inference, list, i);
        ports->at[i] = (port){unique_name(model->model, list, ports, fact.name),
                              fact.dtype,
                              shape_from(fact.rank, fact.dims),
                              {.rank = SG_UNKNOWN}};
        if (!log_allocation(ports->at[i].name)) return false;
        if (!datatype_name(fact.dtype))
            return log_line("model '%s': the protocol has no datatype for '%s', whose dtype is %s",
                            model->name, fact.name, sg_dtype_name(fact.dtype));
    }
    return true;
}

/* A shape without an unknown dimension leaves its first one open, since that is mostly the batch. */
static void require_stated_shapes(const serve_model *model, port_list *inputs) {
    for (const sg_fact *fact = model->shapes; fact < model->shapes + model->shape_count; fact++) {
        size_t index = 0;
        sg_error *is_no_input =
            fact->name ? sg_model_find(model->model, SG_LIST_INPUTS, fact->name, &index) : NULL;
        if (!is_no_input && index < inputs->count) {
            json_shape *required = &inputs->at[index].required;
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

bool signature_make(const serve_model *model, signature *made) {
    shape_guess guess;
    sg_inference *as_loaded = NULL, *freed = NULL;
    *made = (signature){0};
    bool ok = guess_make(model->model, &guess) &&
              log_check(model->name, sg_model_infer(model->model, NULL, 0, &as_loaded)) &&
              list_ports(model, as_loaded, SG_LIST_INPUTS, &made->inputs);
    if (ok) {
        require_stated_shapes(model, &made->inputs);
        free_dimensions(&guess, &made->inputs);
        ok = log_check(model->name, guess_infer(&guess, &freed)) &&
             list_ports(model, freed, SG_LIST_OUTPUTS, &made->outputs);
    }
    sg_inference_free(as_loaded);
    sg_inference_free(freed);
    guess_release(&guess);
    return ok;
}

static void release_ports(port_list *ports) {
    for (size_t i = 0; i < ports->count; i++) free(ports->at[i].name);
    free(ports->at);
}

void signature_release(signature *made) {
    release_ports(&made->inputs);
    release_ports(&made->outputs);
}
