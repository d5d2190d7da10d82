#include "batch_size.h"

#include <inttypes.h>
#include <string.h>

#include "inputs/fit.h"

enum { MOST_SEARCHED = 1024 };

/* NULL if the graph does not take that many rows. */
static sg_inference *try_rows(const job *j, int64_t rows) {
    sg_inference *inference;
    sg_error_free(infer_from_feeds(j->model, j->feeds, rows, &inference));
    return inference;
}

/* Whether every output's first axis runs over the rows. `other`, if there is one, is at another number. */
static bool follows_rows(const job *j, const sg_inference *inference, int64_t rows,
                         const sg_inference *other) {
    for (size_t i = 0; inference && i < sg_model_count(j->model, SG_LIST_OUTPUTS); i++) {
        sg_fact output = sg_inference_get(inference, SG_LIST_OUTPUTS, i);
        if (output.rank < 1 || output.dims[0] != rows) return false;
        sg_fact twin = other ? sg_inference_get(other, SG_LIST_OUTPUTS, i) : (sg_fact){0};
        /* Such as a sum over the rows, whose length just happens to be their number. */
        if (twin.rank == output.rank &&
            !memcmp(twin.dims, output.dims, (size_t)twin.rank * sizeof *twin.dims))
            return false;
    }
    return inference;
}

static bool try_size(job *j, int64_t rows) {
    sg_inference *inference = try_rows(j, rows), *doubled = inference ? try_rows(j, 2 * rows) : NULL;
    sg_inference *odd = doubled ? try_rows(j, rows + 1) : NULL;
    bool works = follows_rows(j, inference, rows, doubled);
    if (works) {
        j->batch = rows;
        j->batch_is_fixed = !follows_rows(j, odd, rows + 1, NULL);
    }
    sg_inference_free(inference);
    sg_inference_free(doubled);
    sg_inference_free(odd);
    return works;
}

/* The first dimension that the model itself gives a fed input; 0 if there is none. */
static int64_t declared_size(const job *j) {
    sg_inference *unfed;
    int64_t size = 0;
    sg_error_free(sg_model_infer(j->model, NULL, 0, &unfed));
    for (size_t i = 0; unfed && i < j->input_count && !size; i++) {
        sg_fact input = sg_inference_get(unfed, SG_LIST_INPUTS, i);
        if (is_from_file(j->feeds[i]) && input.rank > 0 && input.dims[0] > 0 && input.dims[0] <= INT32_MAX)
            size = input.dims[0];
    }
    sg_inference_free(unfed);
    return size;
}

/* A reshape may hold the size, and then only trying finds it. */
static bool find_fixed_size(job *j) {
    int64_t declared = declared_size(j);
    if (declared && try_size(j, declared)) return true;
    for (int64_t rows = 1; rows <= MOST_SEARCHED; rows++)
        if (try_size(j, rows)) return true;
    return false;
}

static bool takes_rows(const job *j, int64_t rows) {
    sg_inference *inference = try_rows(j, rows);
    sg_inference_free(inference);
    return inference;
}

bool settle_batch_size(job *j) {
    bool any_file = false;
    for (size_t i = 0; i < j->input_count; i++) any_file |= is_from_file(j->feeds[i]);
    if (!any_file) return fail("--batch needs an --input that has rows");
    /* Whatever is wrong at every size is for the caller to report. */
    if (try_size(j, j->batch) || sg_model_unsupported_count(j->model) || !takes_rows(j, SG_UNKNOWN))
        return true;
    if (j->batch == 1 && takes_rows(j, 1) && takes_rows(j, 2)) return j->outputs_lack_rows = true;
    if (find_fixed_size(j)) {
        note("the graph's batch size is fixed, so it runs %" PRId64 " at a time", j->batch);
        return j->batch_is_fixed = true;
    }
    if (!takes_rows(j, 1)) return true;
    note("the outputs do not have one row for each row of the inputs, so they run one at a time");
    j->batch = 1;
    return j->outputs_lack_rows = true;
}
