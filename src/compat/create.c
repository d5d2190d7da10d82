/* The calls that make predictors: their arguments become facts and load options. */
#include <stdio.h>
#include <stdlib.h>

#include "predictor.h"

typedef struct request {
    const char *json;
    const void *params;
    int params_size, device_type, device_id;
    uint32_t input_count;
    const char **input_names;
    const uint32_t *shape_starts, *shape_data;
    uint32_t dtype_count;
    const char **dtype_names;
    const int *dtypes;
    uint32_t output_count;
    const char **output_names;

    /* Made from those, and freed by `finish`. */
    sg_fact *facts;
    size_t fact_count;
    int64_t *dims;
    mx_names entries;
    mx_network *network;
} request;

static int finish(request *r, int status) {
    mx_names_release(&r->entries);
    free(r->facts);
    free(r->dims);
    mx_network_release(r->network);
    return status;
}

static int read_facts(request *r) {
    const uint32_t *starts = r->shape_starts;
    for (uint32_t i = 0; i < r->input_count; i++)
        if (starts[i + 1] < starts[i] || starts[i + 1] - starts[i] > INT16_MAX)
            return MX_FAIL("the shape of '%s' has no valid end", r->input_names[i]);
    size_t dim_count = r->input_count ? starts[r->input_count] : 0;
    r->facts = calloc((size_t)r->input_count + r->dtype_count + 1, sizeof *r->facts);
    r->dims = calloc(dim_count + 1, sizeof *r->dims);
    if (!r->facts || !r->dims) return MX_OUT_OF_MEMORY;
    /* To MXNet a 0 is a dimension, or a rank, that is left to inference. */
    for (size_t i = 0; i < dim_count; i++)
        r->dims[i] = r->shape_data[i] ? (int64_t)r->shape_data[i] : SG_UNKNOWN;
    for (uint32_t i = 0; i < r->input_count; i++) {
        int rank = (int)(starts[i + 1] - starts[i]);
        r->facts[r->fact_count++] =
            (sg_fact){r->input_names[i], SG_DTYPE_UNKNOWN, rank ? rank : SG_UNKNOWN, r->dims + starts[i]};
    }
    for (uint32_t i = 0; i < r->dtype_count; i++) {
        sg_fact *fact = &r->facts[r->fact_count++];
        *fact = (sg_fact){r->dtype_names[i], .rank = SG_UNKNOWN};
        MX_TRY(mx_dtype_from_code(r->dtypes[i], &fact->dtype));
    }
    return 0;
}

static int load(request *r) {
    enum { CPU = 1, GPU = 2, CPU_PINNED = 3, CPU_SHARED = 5 };
    char device[sizeof r->network->device] = "cpu";
    if (r->device_type == GPU)
        (void)snprintf(device, sizeof device, "cuda:%d", r->device_id);
    else if (r->device_type != CPU && r->device_type != CPU_PINNED && r->device_type != CPU_SHARED)
        return MX_FAIL("there is no device type %d: use 1 for the CPU or 2 for a GPU", r->device_type);
    if (!r->json) return MX_FAIL("the symbol's JSON is missing");
    if (r->params_size < 0) return MX_FAIL("the size of the parameters is negative");
    MX_TRY(read_facts(r));
    /* Of nodes with one name, MXNet takes the first. */
    for (uint32_t i = 0; i < r->output_count; i++)
        MX_TRY(mx_names_add(&r->entries, "%s_output@1", r->output_names[i]));
    /* The facts have no dtypes, since those of stored values take precedence. */
    sg_load_options options = {.outputs = (const char *const *)r->entries.at,
                               .output_count = r->output_count,
                               .facts = r->facts,
                               .fact_count = r->input_count};
    return mx_network_load(r->json, r->params, (size_t)r->params_size, device, &options, &r->network);
}

static int create(request *r, int count, PredictorHandle *out) {
    if (count < 1) return MX_FAIL("cannot make %d predictors", count);
    MX_TRY(load(r));
    const mx_predictor *source = &(mx_predictor){r->network};
    for (int i = 0; i < count; i++) {
        mx_predictor *made;
        if (mx_predictor_derive(source, r->facts, r->fact_count, &made) != 0) {
            while (i > 0) MXPredFree(out[--i]);
            return -1;
        }
        source = out[i] = made;
    }
    return 0;
}

#define COMMON_ARGUMENTS \
    symbol_json, params, params_size, device_type, device_id, input_count, input_names, shape_starts, \
        shape_data

int MXPredCreate(const char *symbol_json, const void *params, int params_size, int device_type, int device_id,
                 uint32_t input_count, const char **input_names, const uint32_t *shape_starts,
                 const uint32_t *shape_data, PredictorHandle *out) {
    return MXPredCreateMultiThread(COMMON_ARGUMENTS, 1, out);
}

int MXPredCreateEx(const char *symbol_json, const void *params, int params_size, int device_type,
                   int device_id, uint32_t input_count, const char **input_names,
                   const uint32_t *shape_starts, const uint32_t *shape_data, uint32_t dtype_count,
                   const char **dtype_names, const int *dtypes, PredictorHandle *out) {
    request r = {COMMON_ARGUMENTS, dtype_count, dtype_names, dtypes};
    return finish(&r, create(&r, 1, out));
}

int MXPredCreatePartialOut(const char *symbol_json, const void *params, int params_size, int device_type,
                           int device_id, uint32_t input_count, const char **input_names,
                           const uint32_t *shape_starts, const uint32_t *shape_data, uint32_t output_count,
                           const char **output_names, PredictorHandle *out) {
    request r = {COMMON_ARGUMENTS, .output_count = output_count, .output_names = output_names};
    return finish(&r, create(&r, 1, out));
}

int MXPredCreateMultiThread(const char *symbol_json, const void *params, int params_size, int device_type,
                            int device_id, uint32_t input_count, const char **input_names,
                            const uint32_t *shape_starts, const uint32_t *shape_data, int thread_count,
                            PredictorHandle *out) {
    request r = {COMMON_ARGUMENTS};
    return finish(&r, create(&r, thread_count, out));
}

int MXPredReshape(uint32_t input_count, const char **input_names, const uint32_t *shape_starts,
                  const uint32_t *shape_data, PredictorHandle handle, PredictorHandle *out) {
    request r = {.input_count = input_count,
                 .input_names = input_names,
                 .shape_starts = shape_starts,
                 .shape_data = shape_data};
    mx_predictor *made = NULL;
    int status = read_facts(&r);
    if (!status) status = mx_predictor_derive(handle, r.facts, r.fact_count, &made);
    if (!status) *out = made;
    return finish(&r, status);
}
