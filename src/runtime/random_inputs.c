/* Makes up an input. One that is looked up in a static table gets keys that the table holds. */
#include <inttypes.h>
#include <stdio.h>

#include "model/synthetic/random_inputs.h"
#include "runtime/host/table.h"
#include "runtime/runtime.h"

enum { MADE_UP_WORDS = 10000 };

static sg_error *copy_key(const sg_tensor *keys, int64_t pick, sg_tensor *tensor, int64_t index) {
    sg_dtype dtype = tensor->type.dtype;
    if (!keys) {
        char word[32];
        return sg_tensor_set_string(tensor, index, word,
                                    (size_t)snprintf(word, sizeof word, "word%" PRId64, pick));
    }
    if (dtype != SG_STRING) {
        sg_number_store(dtype, tensor->data, index, sg_number_load(dtype, keys->data, pick));
        return NULL;
    }
    sg_string key = ((const sg_string *)keys->data)[pick];
    return sg_tensor_set_string(tensor, index, sg_string_bytes(key), sg_string_length(key));
}

static sg_error *draw(const sg_tensor *keys, const sg_type *type, uint64_t seed, const char *name,
                      sg_tensor **tensor) {
    sg_tensor *picks;
    sg_spread spread = {0, keys ? (double)sg_tensor_count(keys) : MADE_UP_WORDS, .whole = true};
    SG_TRY(sg_random_tensor(&(sg_type){SG_INT64, type->shape}, seed, name, spread, &picks));
    sg_error *error = sg_tensor_allocate(type, tensor);
    for (int64_t i = 0, count = sg_tensor_count(picks); !error && i < count; i++)
        error = copy_key(keys, ((const int64_t *)picks->data)[i], *tensor, i);
    sg_tensor_free(picks);
    if (!error) return NULL;
    sg_tensor_free(*tensor);
    *tensor = NULL;
    return error;
}

sg_error *sg_inference_random_input(const sg_inference *inference, size_t input, uint64_t seed,
                                    sg_tensor **tensor) {
    *tensor = NULL;
    sg_input_domain domain;
    SG_TRY(sg_find_input_domain(inference, sg_runtime_of(inference->model)->tables.uses, input, &domain));
    sg_dtype dtype = domain.type->dtype;
    sg_tensor *keys = NULL, *values = NULL;
    sg_error *error = NULL;
    /* A static table's keys are read without its lock, and are the same at every call. */
    if (domain.table && sg_table_is_sealed(domain.table) &&
        sg_table_describe(domain.table)->key.dtype == dtype)
        error = sg_table_export(domain.table, &keys, &values);
    if (!error) {
        bool has_keys = keys && sg_tensor_count(keys) > 0;
        error = has_keys || dtype == SG_STRING
                    ? draw(has_keys ? keys : NULL, domain.type, seed, domain.name, tensor)
                    : sg_random_tensor(domain.type, seed, domain.name, domain.spread, tensor);
    }
    sg_tensor_free(keys);
    sg_tensor_free(values);
    return error;
}
