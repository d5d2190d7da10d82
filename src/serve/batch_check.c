#include "batch_check.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "log.h"
#include "rows.h"

/* Small batches are tried several times, so that each size meets at least so many rows. */
enum { FEWEST_ROWS = 16 };

int64_t batch_size_for(const served_model *model, int64_t rows) {
    int64_t size = 1;
    while (size < rows) size *= 2;
    if (size >= 4 && size / 4 * 3 >= rows) size = size / 4 * 3;
    return size < model->given.max_batch ? size : model->given.max_batch;
}

static bool has_rows(const sg_tensor *tensor, const json_shape *row, int64_t rows) {
    const int64_t *dims = sg_tensor_dims(tensor);
    return sg_tensor_rank(tensor) == row->rank && dims[0] == rows * row->dims[0] &&
           memcmp(dims + 1, row->dims + 1, (size_t)(row->rank - 1) * sizeof *dims) == 0;
}

int64_t batch_rows_of(const served_model *model, sg_tensor *const *inputs) {
    if (!model->input_rows || sg_tensor_rank(inputs[0]) == 0) return 0;
    int64_t rows = sg_tensor_dims(inputs[0])[0];
    if (rows >= model->given.max_batch) return 0;
    for (size_t i = 0; i < model->ports.inputs.count; i++)
        if (!has_rows(inputs[i], &model->input_rows[i], rows)) return 0;
    return rows;
}

const port *batch_misshapen_output(const served_model *model, const sg_tensor *const *results, int64_t rows) {
    for (size_t i = 0; i < model->ports.outputs.count; i++)
        if (!has_rows(results[i], &model->output_rows[i], rows)) return &model->ports.outputs.at[i];
    return NULL;
}

typedef struct checker {
    served_model *model;
    size_t input_count, output_count;
    sg_precision precision;
    shape_guess guess;
    int64_t rows;
    sg_tensor **samples; /* by input, with all the rows */
    sg_tensor **batch;   /* by input */
    sg_tensor **alone;   /* by row, then by output */
} checker;

__attribute__((format(printf, 2, 3))) static bool refuse(const checker *c, const char *format, ...) {
    char reason[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(reason, sizeof reason, format, values);
    va_end(values);
    return log_line("model '%s' cannot be batched: %s", c->model->given.name, reason);
}

static bool succeeds(const checker *c, sg_error *error, const char *what) {
    bool ok = !error || refuse(c, "%s: %s", what, sg_error_message(error));
    sg_error_free(error);
    return ok;
}

/* Of the relative L2 error. Kernels, and with them the order of sums, change with the batch's size. */
static double tolerance_for(const checker *c, sg_dtype dtype) {
    bool coarse = dtype == SG_FLOAT16 || dtype == SG_BFLOAT16 || c->precision != SG_PRECISION_F32;
    return coarse ? 1e-2 : 1e-4;
}

static bool same_reals(const sg_tensor *single, const sg_tensor *batch, int64_t first, double tolerance) {
    double error = 0, norm = 0;
    for (int64_t i = 0, count = sg_tensor_count(single); i < count; i++) {
        double wanted = sg_tensor_get(single, i), got = sg_tensor_get(batch, first + i);
        if (isfinite(wanted) && isfinite(got)) {
            error += (got - wanted) * (got - wanted);
            norm += wanted * wanted;
        } else if (wanted != got && !(isnan(wanted) && isnan(got))) {
            return false;
        }
    }
    return error <= tolerance * tolerance * norm;
}

static bool same_row(const checker *c, const sg_tensor *single, const sg_tensor *batch, int64_t row) {
    sg_dtype dtype = sg_tensor_dtype(single);
    int64_t count = sg_tensor_count(single);
    if (is_real(dtype)) return same_reals(single, batch, row * count, tolerance_for(c, dtype));
    size_t size = sg_tensor_bytes(single), other_size;
    if (dtype != SG_STRING)
        return memcmp(sg_tensor_data(single), (char *)sg_tensor_data(batch) + (size_t)row * size, size) == 0;
    for (int64_t i = 0; i < count; i++) {
        const char *one = sg_tensor_string(single, i, &size),
                   *other = sg_tensor_string(batch, row * count + i, &other_size);
        if (size != other_size || (size && memcmp(one, other, size) != 0)) return false;
    }
    return true;
}

static sg_tensor **alone_at(const checker *c, int64_t row, size_t output) {
    return &c->alone[(size_t)(row % c->rows) * c->output_count + output];
}

static void guess_rows(const checker *c, int64_t rows) {
    for (size_t i = 0; i < c->input_count; i++) c->guess.shapes[i].dims[0] = rows;
}

/* Inference must know the outputs' shapes: one that depends on data could fit a batch by chance. */
static bool find_row_shapes(checker *c) {
    served_model *model = c->model;
    if (!model_sample_shapes(model, c->guess.shapes)) return false;
    for (size_t i = 0; i < c->input_count; i++) {
        const port *input = &model->ports.inputs.at[i];
        if (!shape_is_known(&c->guess.shapes[i], 1))
            return refuse(c, "give the shape of '%s' with --shape, or a sample with --input", input->name);
        if (input->shape.rank < 1 || input->shape.dims[0] != SG_UNKNOWN)
            return refuse(c, "the input '%s', %s, has no free first axis", input->name,
                          shape_spell(&input->shape).chars);
        if (c->guess.shapes[i].dims[0] == 0) return refuse(c, "the sample of '%s' is empty", input->name);
    }
    guess_rows(c, 1);
    memcpy(model->input_rows, c->guess.shapes, c->input_count * sizeof *model->input_rows);
    sg_inference *inference;
    if (!succeeds(c, guess_infer(&c->guess, &inference), "one row does not fit it")) return false;
    bool ok = true;
    for (size_t i = 0; ok && i < c->output_count; i++) {
        sg_fact fact = sg_inference_get(inference, SG_LIST_OUTPUTS, i);
        model->output_rows[i] = shape_from(fact.rank, fact.dims);
        int64_t count;
        if (!shape_is_known(&model->output_rows[i], 0))
            ok = refuse(c, "the shape of the output '%s' depends on the data", fact.name);
        else if (fact.rank == 0 || !json_shape_count(&model->output_rows[i], &count) || count == 0)
            ok = refuse(c, "the output '%s' has no rows", fact.name);
    }
    sg_inference_free(inference);
    return ok;
}

static bool take_rows(const checker *c, const sg_tensor *const *from, int64_t first, int64_t rows,
                      sg_tensor **to) {
    for (size_t i = 0; i < c->input_count; i++) {
        sg_tensor_free(to[i]);
        to[i] = rows_take(&from[i], 1, first, rows);
        if (!log_allocation(to[i])) return false;
    }
    return true;
}

static bool make_samples(const checker *c) {
    if (c->model->given.sample) return take_rows(c, c->model->given.sample, 0, c->rows, c->samples);
    guess_rows(c, c->rows);
    return succeeds(c, model_make_up_inputs(&c->guess, c->samples),
                    "give a sample of several rows with --input");
}

static bool fill_batch(const checker *c, int64_t first, int64_t rows) {
    return take_rows(c, (const sg_tensor *const *)c->samples, first, rows, c->batch);
}

static bool run_rows(const checker *c, int64_t first, int64_t rows) {
    seat *s = c->model->seats;
    if (!fill_batch(c, first, rows) || !succeeds(c, model_run(c->model, s, c->batch, 0),
                                                 "a trial run failed, which a sample from --input may avoid"))
        return false;
    const port *output = batch_misshapen_output(c->model, s->results, rows);
    return !output || refuse(c, "the first axis of the output '%s' is not the batch's", output->name);
}

static bool run_alone(const checker *c) {
    for (int64_t row = 0; row < c->rows; row++) {
        if (!run_rows(c, row, 1)) return false;
        for (size_t i = 0; i < c->output_count; i++) {
            *alone_at(c, row, i) =
                rows_take(&c->model->seats->results[i], 1, 0, c->model->output_rows[i].dims[0]);
            if (!log_allocation(*alone_at(c, row, i))) return false;
        }
    }
    return true;
}

static bool check_rows_match(const checker *c, int64_t first, int64_t rows, const char *setting) {
    for (size_t i = 0; i < c->output_count; i++)
        for (int64_t row = 0; row < rows; row++)
            if (!same_row(c, *alone_at(c, first + row, i), c->model->seats->results[i], row))
                return refuse(c, "%s, the output '%s' differs from that of the row alone", setting,
                              c->model->ports.outputs.at[i].name);
    return true;
}

static bool check_every_size(const checker *c) {
    for (int64_t size = 1; size < c->model->given.max_batch;) {
        size = batch_size_for(c->model, size + 1);
        char setting[64];
        snprintf(setting, sizeof setting, "in a batch of %" PRId64, size);
        for (int64_t first = 0; first < FEWEST_ROWS; first += size)
            if (!run_rows(c, first, size) || !check_rows_match(c, first, size, setting)) return false;
    }
    return true;
}

/* Rows that all give one answer would match in any order. */
static bool check_rows_differ(const checker *c) {
    for (size_t i = 0; i < c->output_count; i++) {
        int64_t row = 1;
        while (row < FEWEST_ROWS && same_row(c, *alone_at(c, 0, i), *alone_at(c, row, i), 0)) row++;
        if (row == FEWEST_ROWS)
            return refuse(c,
                          "the output '%s' is the same for every row tried, so a mix-up would not show: give "
                          "a sample of varied rows with --input",
                          c->model->ports.outputs.at[i].name);
    }
    return true;
}

/* A model may join its rows in a way that cancels out for ordinary values, as by subtracting the batch's
 * maximum. A run that fails harms nobody, since its requests are then run one by one. */
static bool check_wild_neighbours(const checker *c) {
    static const double wild_values[] = {NAN, 1e30, -1e30};
    for (size_t v = 0; v < sizeof wild_values / sizeof *wild_values; v++) {
        if (!fill_batch(c, 0, 2)) return false;
        for (size_t i = 0; i < c->input_count; i++) {
            int64_t count = sg_tensor_dtype(c->batch[i]) == SG_STRING ? 0 : sg_tensor_count(c->batch[i]);
            for (int64_t e = count / 2; e < count; e++) sg_tensor_set(c->batch[i], e, wild_values[v]);
        }
        sg_error *error = model_run(c->model, c->model->seats, c->batch, c->model->options->run_seconds);
        bool ok = error || batch_misshapen_output(c->model, c->model->seats->results, 2) ||
                  check_rows_match(c, 0, 1, "beside a row of extreme values");
        sg_error_free(error);
        if (!ok) return false;
    }
    return true;
}

bool batch_check(served_model *model, sg_precision precision) {
    checker c = {model, model->ports.inputs.count, model->ports.outputs.count, precision,
                 .rows = model->given.max_batch > FEWEST_ROWS ? model->given.max_batch : FEWEST_ROWS};
    if (sg_model_has_effects(model->given.model)) return refuse(&c, "it writes to a lookup table");
    if (c.input_count == 0) return refuse(&c, "it has no input");
    model->input_rows = calloc(c.input_count, sizeof *model->input_rows);
    model->output_rows = calloc(c.output_count + 1, sizeof *model->output_rows);
    c.samples = tensors_make(c.input_count);
    c.batch = tensors_make(c.input_count);
    c.alone = tensors_make((size_t)c.rows * c.output_count);
    bool ok = guess_make(model->given.model, &c.guess) && log_allocation(model->input_rows) &&
              log_allocation(model->output_rows) && log_allocation(c.samples) && log_allocation(c.batch) &&
              log_allocation(c.alone) && find_row_shapes(&c) && make_samples(&c) && run_alone(&c) &&
              check_every_size(&c) && check_rows_differ(&c) && check_wild_neighbours(&c);
    tensors_free(c.samples, c.input_count);
    tensors_free(c.batch, c.input_count);
    tensors_free(c.alone, (size_t)c.rows * c.output_count);
    guess_release(&c.guess);
    return ok;
}
