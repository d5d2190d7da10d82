#include "rows/check.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rows/tensors.h"

typedef struct checker {
    const rows_trial *trial;
    rows_finding finding;
    int64_t usable[ROWS_MOST_SAMPLES], usable_count; /* the samples that run alone */
    sg_tensor **alone;                               /* by usable sample, then by output */
    int64_t *picks;                                  /* by row of the batch: its sample */
    sg_tensor **inputs;
    const sg_tensor **outputs;
    double *usual_norms; /* by output: the median of the samples' sums of squares */
    bool *varies;        /* by output: whether two rows have been seen to differ */
} checker;

/* Keeps the most serious finding, and of equal ones the first. Returns false. */
__attribute__((format(printf, 3, 4))) static bool conclude(checker *c, rows_verdict verdict,
                                                           const char *format, ...) {
    if (verdict <= c->finding.verdict) return false;
    c->finding.verdict = verdict;
    va_list values;
    va_start(values, format);
    vsnprintf(c->finding.reason, sizeof c->finding.reason, format, values);
    va_end(values);
    return false;
}

static bool allocated(checker *c, const void *made) {
    if (!made) conclude(c, ROWS_MUST_RUN_ALONE, "out of memory");
    return made;
}

/* ---- Comparing rows ---- */

/* The tolerance for the relative L2 error. The kernels, and so the order of summation, change with the batch
 * size. */
static double tolerance_for(const checker *c, sg_dtype dtype) {
    bool coarse = dtype == SG_FLOAT16 || dtype == SG_BFLOAT16 || c->trial->precision != SG_PRECISION_F32;
    return coarse ? 1e-2 : 1e-4;
}

static double norm_of(const sg_tensor *single) {
    double norm = 0;
    for (int64_t i = 0; sg_dtype_is_float(sg_tensor_dtype(single)) && i < sg_tensor_count(single); i++) {
        double value = sg_tensor_get(single, i);
        if (isfinite(value)) norm += value * value;
    }
    return norm;
}

static bool same_reals(const sg_tensor *single, const sg_tensor *batch, int64_t first, double most_error) {
    double error = 0;
    for (int64_t i = 0, count = sg_tensor_count(single); i < count; i++) {
        double wanted = sg_tensor_get(single, i), got = sg_tensor_get(batch, first + i);
        if (isfinite(wanted) && isfinite(got))
            error += (got - wanted) * (got - wanted);
        else if (wanted != got && !(isnan(wanted) && isnan(got)))
            return false;
    }
    return error <= most_error;
}

/* The error is measured against a typical row too, because a row near zero has rounding errors of the usual
 * size. */
static bool same_row(const checker *c, size_t output, const sg_tensor *single, const sg_tensor *batch,
                     int64_t row) {
    sg_dtype dtype = sg_tensor_dtype(single);
    int64_t count = sg_tensor_count(single);
    double tolerance = tolerance_for(c, dtype);
    if (sg_dtype_is_float(dtype))
        return same_reals(single, batch, row * count,
                          tolerance * tolerance * fmax(norm_of(single), c->usual_norms[output] / 100));
    size_t size = sg_tensor_bytes(single), other_size;
    if (dtype != SG_STRING)
        return !size ||
               memcmp(sg_tensor_data(single), (char *)sg_tensor_data(batch) + (size_t)row * size, size) == 0;
    for (int64_t i = 0; i < count; i++) {
        const char *one = sg_tensor_string(single, i, &size),
                   *other = sg_tensor_string(batch, row * count + i, &other_size);
        if (size != other_size || (size && memcmp(one, other, size) != 0)) return false;
    }
    return true;
}

static sg_tensor **alone_at(const checker *c, int64_t sample, size_t output) {
    return &c->alone[(size_t)sample * c->trial->output_count + output];
}

/* ---- Running ---- */

static bool fill_batch(checker *c, int64_t size) {
    for (size_t i = 0; i < c->trial->input_count; i++) {
        sg_tensor_free(c->inputs[i]);
        c->inputs[i] = rows_pick(c->trial->samples[i], c->picks, size);
        if (!allocated(c, c->inputs[i])) return false;
    }
    return true;
}

static bool fill_with_copies(checker *c, int64_t sample, int64_t size) {
    for (int64_t row = 0; row < size; row++) c->picks[row] = sample;
    return fill_batch(c, size);
}

static sg_error *run(const checker *c) {
    return c->trial->run(c->trial->context, c->inputs, c->outputs);
}

/* Frees the error. */
static bool ran(checker *c, sg_error *error) {
    bool ok = !error || conclude(c, ROWS_MUST_RUN_ALONE, "a trial run failed: %s", sg_error_message(error));
    sg_error_free(error);
    return ok;
}

static bool lacks_rows(checker *c, size_t output) {
    return conclude(c, ROWS_MUST_RUN_ALONE, "the first axis of the output '%s' is not the batch's",
                    c->trial->output_names[output]);
}

/* An output may have several rows for each row of the inputs. */
static bool check_shapes(checker *c, int64_t size) {
    for (size_t o = 0; o < c->trial->output_count; o++) {
        const sg_tensor *single = *alone_at(c, 0, o), *batch = c->outputs[o];
        if (!rows_alike(single, batch) || sg_tensor_dims(batch)[0] != size * sg_tensor_dims(single)[0])
            return lacks_rows(c, o);
    }
    return true;
}

static bool run_batch(checker *c, int64_t size) {
    return ran(c, run(c)) && check_shapes(c, size);
}

static sg_tensor *copy_row(const sg_tensor *batch, int64_t size, int64_t row) {
    int64_t per_row = sg_tensor_dims(batch)[0] / size;
    return rows_take(&batch, 1, row * per_row, per_row);
}

static bool keep_alone(checker *c, int64_t sample, int64_t size) {
    for (size_t o = 0; o < c->trial->output_count; o++) {
        if (!sg_tensor_rank(c->outputs[o])) return lacks_rows(c, o);
        sg_tensor **kept = alone_at(c, c->usable_count, o);
        *kept = copy_row(c->outputs[o], size, 0);
        if (!allocated(c, *kept)) return false;
    }
    c->usable[c->usable_count++] = sample;
    return check_shapes(c, size);
}

static bool run_alone(checker *c) {
    int64_t size = c->trial->fixed_size ? c->trial->sizes[0] : 1;
    sg_error *failure = NULL;
    bool ok = true;
    for (int64_t sample = 0;
         ok && sample < sg_tensor_dims(c->trial->samples[0])[0] && sample < ROWS_MOST_SAMPLES; sample++) {
        ok = fill_with_copies(c, sample, size);
        sg_error *error = ok ? run(c) : NULL;
        if (ok && !error) ok = keep_alone(c, sample, size);
        sg_error_free(failure);
        failure = error;
    }
    if (c->usable_count)
        sg_error_free(failure);
    else
        ran(c, failure);
    return ok && c->usable_count;
}

static int rising(const void *first, const void *second) {
    const double *a = first, *b = second;
    return (*a > *b) - (*a < *b);
}

static void survey_samples(const checker *c) {
    for (size_t o = 0; o < c->trial->output_count; o++) {
        double norms[ROWS_MOST_SAMPLES];
        for (int64_t s = 0; s < c->usable_count; s++) norms[s] = norm_of(*alone_at(c, s, o));
        qsort(norms, (size_t)c->usable_count, sizeof *norms, rising);
        c->usual_norms[o] = norms[(c->usable_count - 1) / 2];
        for (int64_t s = 1; s < c->usable_count; s++)
            c->varies[o] |= !same_row(c, o, *alone_at(c, 0, o), *alone_at(c, s, o), 0);
    }
}

/* ---- The checks ---- */

/* Each round through the samples starts one further on. A periodic order could hide a model that shifts its
 * rows. */
static int64_t sample_at(const checker *c, int64_t position) {
    int64_t round = position / c->usable_count;
    return (position + round * (round + 1) / 2) % c->usable_count;
}

/* The row's result differs from its result alone. Running it among its own copies keeps the position and the
 * kernels, so a difference from that run can only come from the other rows. */
static void blame(checker *c, int64_t size, int64_t row, size_t output) {
    const char *name = c->trial->output_names[output];
    conclude(c, ROWS_MUST_RUN_ALONE,
             "in a batch of %" PRId64 ", the output '%s' differs from that of the row alone", size, name);
    sg_tensor *among_others = copy_row(c->outputs[output], size, row);
    if (among_others && fill_with_copies(c, c->picks[row], size) && run_batch(c, size) &&
        !same_row(c, output, among_others, c->outputs[output], row))
        conclude(c, ROWS_MIX, "in a batch of %" PRId64 ", a row's output '%s' changes with the other rows",
                 size, name);
    sg_tensor_free(among_others);
}

/* Returns false if the check can stop. */
static bool check_batch(checker *c, int64_t first, int64_t size) {
    for (int64_t row = 0; row < size; row++) c->picks[row] = c->usable[sample_at(c, first + row)];
    if (!fill_batch(c, size) || !run_batch(c, size)) return false;
    for (size_t o = 0; o < c->trial->output_count; o++) {
        for (int64_t row = 0; row < size; row++) {
            if (same_row(c, o, *alone_at(c, sample_at(c, first + row), o), c->outputs[o], row)) continue;
            blame(c, size, row, o);
            return c->finding.verdict != ROWS_MIX;
        }
    }
    return true;
}

/* Small batches are tried several times, so that each size meets every sample. */
static bool check_every_size(checker *c) {
    for (const int64_t *size = c->trial->sizes; size < c->trial->sizes + c->trial->size_count; size++)
        for (int64_t first = 0; first < c->usable_count; first += *size)
            if (!check_batch(c, first, *size)) return false;
    return c->finding.verdict == ROWS_MAY_SHARE;
}

static void make_others_wild(const checker *c, int64_t size, int64_t kept, double value) {
    for (size_t i = 0; i < c->trial->input_count; i++) {
        sg_tensor *input = c->inputs[i];
        int64_t count = sg_tensor_dtype(input) == SG_STRING ? 0 : sg_tensor_count(input);
        for (int64_t at = 0; at < count; at++)
            if (at / (count / size) != kept) sg_tensor_set(input, at, value);
    }
}

/* A failed run is not a finding, because the rows of a batch that fails are run one by one. */
static bool check_wild_batch(checker *c, int64_t size, int64_t kept, double value) {
    if (!fill_with_copies(c, c->usable[0], size)) return false;
    make_others_wild(c, size, kept, value);
    sg_error *error = run(c);
    bool failed = error;
    sg_error_free(error);
    if (failed) return true;
    if (!check_shapes(c, size)) return false;
    for (size_t o = 0; o < c->trial->output_count; o++) {
        if (!same_row(c, o, *alone_at(c, 0, o), c->outputs[o], kept))
            return conclude(
                c, ROWS_MUST_RUN_ALONE,
                "beside rows of extreme values, the output '%s' differs from that of the row alone",
                c->trial->output_names[o]);
        c->varies[o] |= !same_row(c, o, *alone_at(c, 0, o), c->outputs[o], size - 1 - kept);
    }
    return true;
}

/* A model may mix its rows in a way that ordinary values do not show, such as a threshold on the batch's
 * maximum. So the other rows are filled with NaN, which spreads through arithmetic, and with huge values,
 * which win comparisons. */
static bool check_wild_neighbours(checker *c) {
    static const double wild_values[] = {NAN, 1e30, -1e30};
    int64_t size = c->trial->fixed_size ? c->trial->sizes[0] : 2;
    for (size_t v = 0; v < sizeof wild_values / sizeof *wild_values; v++)
        if (!check_wild_batch(c, size, 0, wild_values[v]) ||
            !check_wild_batch(c, size, size - 1, wild_values[v]))
            return false;
    return true;
}

/* Rows that all give one answer would match in any order. */
static void check_rows_vary(checker *c) {
    for (size_t o = 0; o < c->trial->output_count; o++)
        if (!c->varies[o])
            conclude(c, ROWS_MUST_RUN_ALONE,
                     "the output '%s' is the same for every row tried, so a mix-up would not show",
                     c->trial->output_names[o]);
}

/* ---- Outputs in any layout ---- */

/* The runs of two samples a and b that are compared. */
enum { A_ALONE, A_AND_A, B_AND_B, KEPT_RUNS };

static bool run_pair(checker *c, int64_t first, int64_t second, int64_t size) {
    c->picks[0] = first;
    c->picks[1] = second;
    return fill_batch(c, size) && ran(c, run(c));
}

/* Runs copies of the sample, and keeps the numeric outputs. */
static bool keep_run(checker *c, int which, int64_t sample, int64_t size) {
    if (!run_pair(c, sample, sample, size)) return false;
    for (size_t o = 0; o < c->trial->output_count; o++) {
        sg_tensor **kept = alone_at(c, which, o);
        sg_tensor_free(*kept);
        sg_error_free(sg_tensor_convert(c->outputs[o], sg_tensor_dtype(c->outputs[o]), kept));
    }
    return true;
}

static bool same_element(const sg_tensor *a, const sg_tensor *b, int64_t at, double most_error) {
    double x = sg_tensor_get(a, at), y = sg_tensor_get(b, at);
    return x == y || (isnan(x) && isnan(y)) || fabs(x - y) <= most_error;
}

/* If rows are independent, each element of a mixed batch equals the same element of a batch that holds only
 * copies of one of its rows. */
static bool has_mixed_element(const checker *c, size_t output) {
    const sg_tensor *both = c->outputs[output], *single = *alone_at(c, A_ALONE, output);
    const sg_tensor *a = *alone_at(c, A_AND_A, output), *b = *alone_at(c, B_AND_B, output);
    int64_t count = sg_tensor_count(both);
    if (!single || !a || !b || sg_tensor_count(single) >= count || sg_tensor_count(a) != count ||
        sg_tensor_count(b) != count)
        return false;
    double most_error = tolerance_for(c, sg_tensor_dtype(both)) * sqrt(norm_of(both) / (double)count);
    for (int64_t at = 0; at < count; at++)
        if (!same_element(both, a, at, most_error) && !same_element(both, b, at, most_error)) return true;
    return false;
}

static void check_pair(checker *c, int64_t a, int64_t b) {
    if (!keep_run(c, A_ALONE, a, 1) || !keep_run(c, A_AND_A, a, 2) || !keep_run(c, B_AND_B, b, 2) ||
        !run_pair(c, a, b, 2))
        return;
    for (size_t o = 0; o < c->trial->output_count; o++)
        if (has_mixed_element(c, o))
            conclude(c, ROWS_MIX, "in a batch of 2, values of the output '%s' depend on both rows",
                     c->trial->output_names[o]);
}

/* ---- The whole ---- */

static bool begin(checker *c, const rows_trial *trial, int64_t most_rows) {
    size_t outputs = trial->output_count;
    *c = (checker){trial,
                   .alone = tensors_make(ROWS_MOST_SAMPLES * outputs),
                   .picks = calloc((size_t)most_rows, sizeof *c->picks),
                   .inputs = tensors_make(trial->input_count),
                   .outputs = calloc(outputs + 1, sizeof *c->outputs),
                   .usual_norms = calloc(outputs + 1, sizeof *c->usual_norms),
                   .varies = calloc(outputs + 1, sizeof *c->varies)};
    return allocated(c, c->alone) && allocated(c, c->picks) && allocated(c, c->inputs) &&
           allocated(c, c->outputs) && allocated(c, c->usual_norms) && allocated(c, c->varies);
}

static rows_finding finish(checker *c) {
    tensors_free(c->alone, ROWS_MOST_SAMPLES * c->trial->output_count);
    tensors_free(c->inputs, c->trial->input_count);
    free(c->picks);
    free(c->outputs);
    free(c->usual_norms);
    free(c->varies);
    return c->finding;
}

rows_finding rows_check(const rows_trial *trial) {
    checker c;
    if (begin(&c, trial, trial->sizes[trial->size_count - 1]) && run_alone(&c)) {
        survey_samples(&c);
        if (check_every_size(&c) && check_wild_neighbours(&c)) check_rows_vary(&c);
    }
    return finish(&c);
}

rows_finding rows_check_any_layout(const rows_trial *trial) {
    checker c;
    if (begin(&c, trial, 2)) check_pair(&c, 0, sg_tensor_dims(trial->samples[0])[0] - 1);
    conclude(&c, ROWS_MUST_RUN_ALONE,
             "the outputs do not have one row of a known shape for each row of the inputs");
    return finish(&c);
}
