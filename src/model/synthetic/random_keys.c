#include "model/synthetic/random_keys.h"

#include <inttypes.h>
#include <stdio.h>

#include "model/synthetic/random_fill.h"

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

sg_error *sg_random_keys(sg_table *table, const sg_type *type, uint64_t seed, const char *name,
                         sg_tensor **tensor) {
    sg_tensor *keys = NULL, *values = NULL;
    sg_error *error = NULL;
    *tensor = NULL;
    /* A static table's keys are read without its lock, and are the same at every call. */
    if (table && sg_table_is_sealed(table) && sg_table_describe(table)->key.dtype == type->dtype)
        error = sg_table_export(table, &keys, &values);
    bool has_keys = !error && keys && sg_tensor_count(keys) > 0;
    if (has_keys || (!error && type->dtype == SG_STRING))
        error = draw(has_keys ? keys : NULL, type, seed, name, tensor);
    sg_tensor_free(keys);
    sg_tensor_free(values);
    return error;
}
