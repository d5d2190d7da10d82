#include "serve/models/batch_check.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rows/check.h"
#include "rows/tensors.h"
#include "serve/log.h"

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

bool batch_results_fit(const served_model *model, const sg_tensor *const *results, int64_t rows) {
    for (size_t i = 0; i < model->ports.outputs.count; i++)
        if (!has_rows(results[i], &model->output_rows[i], rows)) return false;
    return true;
}

typedef struct checker {
    served_model *model;
    size_t input_count, output_count;
    shape_guess guess;
    sg_tensor **samples; /* by input */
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
                          shape_text(&input->shape).chars);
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

static bool make_samples(const checker *c) {
    const sg_tensor *const *given = c->model->given.sample;
    guess_rows(c, ROWS_MOST_SAMPLES);
    if (!given)
        return succeeds(c, model_make_up_inputs(&c->guess, c->samples),
                        "give a sample of several rows with --input");
    for (size_t i = 0; i < c->input_count; i++) {
        c->samples[i] = rows_take(&given[i], 1, 0, ROWS_MOST_SAMPLES);
        if (!log_allocation(c->samples[i])) return false;
    }
    return true;
}

static sg_error *run_trial(void *context, sg_tensor *const *inputs, const sg_tensor **outputs) {
    const served_model *model = context;
    /* Extreme values could keep a loop going for good, but the first runs also make plans. */
    enum { LEAST_SECONDS = 60 };
    double seconds = model->options->run_seconds;
    sg_error *error = model_run(model, model->instances, inputs,
                                seconds > 0 && seconds < LEAST_SECONDS ? LEAST_SECONDS : seconds);
    memcpy(outputs, model->instances->results, model->ports.outputs.count * sizeof *outputs);
    return error;
}

static bool try_every_size(const checker *c, sg_precision precision) {
    int64_t sizes[2 * 32]; /* two for each power of two */
    rows_trial trial = {c->input_count,
                        c->output_count,
                        (const char *const *)c->model->ports.outputs.names,
                        (const sg_tensor *const *)c->samples,
                        sizes,
                        .precision = precision,
                        .run = run_trial,
                        .context = c->model};
    for (int64_t size = 1; size < c->model->given.max_batch;)
        sizes[trial.size_count++] = size = batch_size_for(c->model, size + 1);
    rows_finding found = rows_check(&trial);
    return found.verdict == ROWS_MAY_SHARE ||
           refuse(c, "%s%s", found.reason,
                  found.verdict == ROWS_MIX
                      ? ""
                      : "; if the rows tried are at fault, give varied ones with --input");
}

bool batch_check(served_model *model, sg_precision precision) {
    checker c = {model, model->ports.inputs.count, model->ports.outputs.count};
    if (sg_model_has_effects(model->given.model)) return refuse(&c, "it writes to a lookup table");
    if (c.input_count == 0) return refuse(&c, "it has no input");
    model->input_rows = calloc(c.input_count, sizeof *model->input_rows);
    model->output_rows = calloc(c.output_count + 1, sizeof *model->output_rows);
    c.samples = tensors_make(c.input_count);
    bool ok = guess_make(model->given.model, &c.guess) && log_allocation(model->input_rows) &&
              log_allocation(model->output_rows) && log_allocation(c.samples) && find_row_shapes(&c) &&
              make_samples(&c) && try_every_size(&c, precision);
    tensors_free(c.samples, c.input_count);
    guess_release(&c.guess);
    return ok;
}
