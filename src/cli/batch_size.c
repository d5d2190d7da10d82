#include "cli/batch_size.h"

#include <inttypes.h>

enum { MOST_SEARCHED = 1024 };

/* NULL if the graph does not take that many rows. */
static sg_inference *try_rows(const job *j, int64_t rows) {
    sg_inference *inference;
    sg_error_free(infer_from_feeds(j->model, j->feeds, rows, &inference));
    return inference;
}

static bool takes_rows(const job *j, int64_t rows) {
    sg_inference *inference = try_rows(j, rows);
    sg_inference_free(inference);
    return inference;
}

/* From the best to the worst. */
typedef enum row_layout {
    IN_ROWS,        /* the first axis runs over the rows, and the others are known */
    IN_UNEVEN_ROWS, /* the first axis runs over the rows, but the others depend on the data */
    ROWS_BY_ROWS,   /* another axis grows with the rows too, as in a table of their distances */
    NOT_IN_ROWS,
} row_layout;

/* Compares one output at two batch sizes, which may be equal. One size is not enough, because a length can
 * match it by chance. */
static row_layout layout_of(sg_fact a, int64_t a_rows, sg_fact b, int64_t b_rows) {
    if (a.rank < 1 || b.rank != a.rank || a.dims[0] != a_rows || b.dims[0] != b_rows) return NOT_IN_ROWS;
    row_layout layout = IN_ROWS;
    for (int i = 1; i < a.rank; i++) {
        if (a.dims[i] == SG_UNKNOWN || b.dims[i] == SG_UNKNOWN)
            layout = IN_UNEVEN_ROWS;
        else if (a.dims[i] != b.dims[i])
            return ROWS_BY_ROWS;
    }
    return layout;
}

/* The worst result of all outputs. The graph must accept `rows`. If it refuses `other`, that size is ignored.
 */
static row_layout layout_at(const job *j, int64_t rows, int64_t other) {
    sg_inference *a = try_rows(j, rows), *b = try_rows(j, other);
    row_layout worst = IN_ROWS;
    for (size_t i = 0; i < sg_model_count(j->model, SG_LIST_OUTPUTS); i++) {
        row_layout layout = layout_of(sg_inference_get(a, SG_LIST_OUTPUTS, i), rows,
                                      sg_inference_get(b ? b : a, SG_LIST_OUTPUTS, i), b ? other : rows);
        if (layout > worst) worst = layout;
    }
    sg_inference_free(a);
    sg_inference_free(b);
    return worst;
}

static bool try_size(job *j, int64_t rows) {
    bool works = takes_rows(j, rows) && layout_at(j, rows, 2 * rows) == IN_ROWS;
    if (works) j->batch = rows;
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

/* The batch size may be fixed by a reshape, and can then only be found by trying sizes. */
static bool find_fixed_size(job *j) {
    int64_t declared = declared_size(j);
    if (try_size(j, j->batch) || (declared && try_size(j, declared))) return true;
    for (int64_t rows = 2; rows <= MOST_SEARCHED; rows++)
        if (try_size(j, rows)) return true;
    return false;
}

/* For a graph that does not take a single row. */
static bool settle_fixed_size(job *j) {
    int64_t wanted = j->batch;
    j->batch_is_fixed = find_fixed_size(j);
    if (j->batch != wanted)
        note("the graph's batch size is fixed, so it runs %" PRId64 " at a time", j->batch);
    /* A conflict is for the caller to report. */
    return j->batch_is_fixed || !takes_rows(j, wanted) ||
           fail("the inputs cannot be cut into rows: the graph does not take a single one, and the first "
                "axis of its "
                "outputs does not run over them; leave out --batch");
}

bool refuse_to_cut(const job *j, const char *reason) {
    return fail("the graph's rows affect each other, so they cannot be cut into batches: %s. Leave out "
                "--batch to run them together%s",
                reason, j->batch_is_fixed ? "" : ", or pass --batch 1 to run each alone");
}

bool settle_batch_size(job *j) {
    bool any_file = false;
    for (size_t i = 0; i < j->input_count; i++) any_file |= is_from_file(j->feeds[i]);
    if (!any_file)
        return fail("--%s needs an --input that has rows", j->options->inputs.batch ? "batch" : "skip-bad");
    if (sg_model_unsupported_count(j->model)) return true;
    /* Whatever is wrong at every size is for the caller to report. */
    if (!takes_rows(j, 1)) return !takes_rows(j, SG_UNKNOWN) || settle_fixed_size(j);
    row_layout layout = layout_at(j, 1, j->batch > 1 && takes_rows(j, j->batch) ? j->batch : 2);
    j->outputs_lack_rows = layout == NOT_IN_ROWS;
    if (j->batch == 1) return true;
    if (layout == ROWS_BY_ROWS)
        return refuse_to_cut(j, "the size of a row's output grows with the number of rows");
    if (layout == NOT_IN_ROWS)
        note("the outputs do not have one row for each row of the inputs, so they run one at a time");
    else if (layout == IN_UNEVEN_ROWS)
        note("the outputs' shapes depend on the data, so the rows run one at a time");
    else if (!takes_rows(j, j->batch))
        note("the graph's batch size is fixed, so it runs 1 at a time");
    else
        return true;
    j->batch_is_reduced = layout != IN_ROWS;
    j->batch = 1;
    return true;
}
