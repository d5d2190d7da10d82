#include "model/synthetic/zero_weights.h"

#include "model/inference.h"

static sg_error *make_zeros(sg_model *model, const sg_inference *inference, const sg_listed *parameter) {
    const sg_type *type = sg_solver_type(inference->solver, parameter->entry);
    if (!sg_shape_known(&type->shape)) {
        SG_TRY(sg_inference_check_complete(inference));
        return sg_fail(SG_ERR_INVALID, "its shape depends on data");
    }
    sg_tensor *zeros;
    SG_TRY(sg_tensor_create(type->dtype, type->shape.rank, type->shape.dim, &zeros));
    return sg_model_adopt_value(model, parameter->entry, zeros);
}

sg_error *sg_make_zero_weights(sg_model *model) {
    const sg_listing *parameters = &model->lists[SG_LIST_PARAMETERS];
    const sg_listed *end = parameters->at + parameters->count;
    size_t lacking = 0;
    for (const sg_listed *p = parameters->at; p < end; p++)
        lacking += !sg_model_bound(model, p->entry)->tensor;
    if (lacking == 0) return NULL;
    SG_TRY(SG_ADD_NOTE(model, "filled %zu parameters that have no value with zeros", lacking));

    sg_inference *inference;
    SG_TRY(sg_model_infer(model, NULL, 0, &inference));
    sg_error *error = NULL;
    for (const sg_listed *p = parameters->at; p < end && !error; p++)
        if (!sg_model_bound(model, p->entry)->tensor)
            error = sg_error_context(make_zeros(model, inference, p), "cannot fill '%s' with zeros", p->name);
    sg_inference_free(inference);
    return error;
}
