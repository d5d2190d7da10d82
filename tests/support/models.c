#include "support/models.h"

#include <math.h>

#include "base/text/text.h"

sg_error *try_load(const char *symbol, const sg_load_options *options, sg_model **model) {
    char *json = symbol_json(symbol);
    sg_error *error = sg_model_load_memory(json, strlen(json), NULL, 0, options, model);
    free(json);
    return error;
}

sg_model *load(const char *symbol, const sg_load_options *options) {
    sg_model *model;
    ASSERT_OK(try_load(symbol, options, &model));
    return model;
}

sg_model *load_seeded(const char *symbol, sg_fact input) {
    return load(symbol, LOAD_OPTIONS(.facts = &input, .fact_count = 1, .random_weights = true));
}

sg_session *open_session(const sg_model *model, sg_session_options options) {
    sg_session *session;
    const char *devices = getenv("SYMGRAPH_TEST_DEVICES");
    if (devices && strstr(devices, "cuda")) options.device = "cuda";
    if (!options.threads) options.threads = 1;
    ASSERT_OK(sg_session_create(model, &options, &session));
    return session;
}

sg_tensor *floats(sg_shape shape, const double *values) {
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_create(SG_FLOAT32, shape.rank, shape.dim, &tensor));
    for (int64_t i = 0; values && i < sg_tensor_count(tensor); i++) sg_tensor_set(tensor, i, values[i]);
    return tensor;
}

void assert_values(const sg_tensor *tensor, sg_shape shape, const double *values) {
    sg_shape actual;
    ck_assert_ptr_nonnull(tensor);
    ASSERT_OK(sg_shape_from_dims(sg_tensor_rank(tensor), sg_tensor_dims(tensor), &actual));
    ck_assert_msg(sg_shape_equal(&actual, &shape), "the shape is %s", sg_shape_text(&actual).chars);
    ck_assert_int_eq(sg_tensor_dtype(tensor), SG_FLOAT32);
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++)
        ck_assert_double_eq_tol(sg_tensor_get(tensor, i), values[i], 1e-5 * (1 + fabs(values[i])));
}

void assert_list(const sg_model *model, sg_list list, const char *names) {
    sg_text text = {0};
    for (size_t i = 0; i < sg_model_count(model, list); i++)
        sg_text_add(&text, "%s%s", i ? " " : "", sg_model_name(model, list, i));
    ck_assert_str_eq(sg_text_chars(&text), names);
    sg_text_release(&text);
}
