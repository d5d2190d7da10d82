#include "serve/protocol/shapes.h"

#include <stdlib.h>

#include "serve/log.h"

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
