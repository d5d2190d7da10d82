/* sg_model_quantize: its options, its samples, the order of its phases, and its report. */
#include <math.h>
#include <stdlib.h>

#include "runtime/compiled/samples.h"
#include "runtime/quantize/quantizer.h"
#include "runtime/runtime.h"

/* Unless a tolerance is stated, an error above the second is worth a search for the few layers that cause
 * most of it. */
static const double default_tolerance = 0.1, noticeable_error = 0.01;
enum { HELD_OUT_EVERY = 4 };

typedef struct owned_report {
    sg_quantize_report report; /* first: the caller gets a pointer to it */
    sg_arena arena;
    sg_quantized_weight *weights;
} owned_report;

typedef struct job {
    sg_quantizer quantizer;
    owned_report *result;
    bool has_own_tolerance;
    sg_tensor **made_up; /* the inputs, if there are no samples */
    sg_sections sections;
    sg_model *quantized;
    sg_session *sessions[2]; /* of the float model and of the quantised one */
} job;

static sg_error *read_options(const sg_quantize_options *given, sg_quantize_options *o) {
    SG_TRY(sg_options_read(given, o, sizeof *o));
    if (!o->bits) o->bits = 8;
    if (o->bits != 8 && o->bits != 4)
        return sg_fail(SG_ERR_INVALID, "weights can have 8 or 4 bits, not %d", o->bits);
    if ((unsigned)o->mode > SG_QUANTIZE_WEIGHTS)
        return sg_fail(SG_ERR_INVALID, "there is no mode %d", (int)o->mode);
    if (o->sample_count && !o->samples)
        return sg_fail(SG_ERR_INVALID, "the samples are counted, but not given");
    if (!o->mode) o->mode = o->sample_count && o->bits == 8 ? SG_QUANTIZE_STATIC : SG_QUANTIZE_WEIGHTS;
    if (o->bits == 4 && o->mode != SG_QUANTIZE_WEIGHTS)
        return sg_fail(SG_ERR_INVALID, "4 bits are only for the mode that quantises weights alone");
    if (o->mode == SG_QUANTIZE_STATIC && !o->sample_count)
        return sg_fail(SG_ERR_INVALID, "static quantisation needs samples of the inputs (--input)");
    if (!(o->tolerance >= 0)) return sg_fail(SG_ERR_INVALID, "the tolerance must be a positive number");
    if (o->tolerance > 0 && o->sample_count < 2)
        return sg_fail(SG_ERR_INVALID,
                       "a tolerance is checked on samples that are held out, so it needs at least "
                       "two (--input), and there are %zu",
                       o->sample_count);
    return NULL;
}

/* ---- Samples ---- */

static sg_error *split_samples(sg_quantizer *q) {
    size_t count = q->options.sample_count, inputs = sg_model_count(q->model, SG_LIST_INPUTS);
    q->calibration.inputs = SG_NEW(&q->arena, const sg_tensor *const *, count);
    q->held_out.inputs = SG_NEW(&q->arena, const sg_tensor *const *, count);
    if (!q->calibration.inputs || !q->held_out.inputs) return sg_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        const sg_tensor *const *sample = q->options.samples + i * inputs;
        bool is_held_out = (count - 1 - i) % HELD_OUT_EVERY == 0;
        if (is_held_out) q->held_out.inputs[q->held_out.count++] = sample;
        if (!is_held_out || count == 1) q->calibration.inputs[q->calibration.count++] = sample;
    }
    return NULL;
}

/* For inputs with named dimensions: an inference at sizes that the model accepts. */
static sg_error *infer_at_some_sizes(sg_quantizer *q, sg_inference **inference) {
    sg_samples found = {0};
    if (sg_inputs_are_named(q->inference)) SG_TRY(sg_find_samples(q->inference, &q->arena, &found));
    if (!found.count)
        return sg_error_context(sg_inference_check_complete(q->inference),
                                "without samples, shapes are needed");
    size_t count = sg_model_count(q->model, SG_LIST_INPUTS);
    sg_fact *facts = SG_NEW(&q->arena, sg_fact, count);
    if (!facts) return sg_out_of_memory();
    for (size_t i = 0; i < count; i++) {
        const sg_type *type = &found.inputs[0][i];
        facts[i] = (sg_fact){sg_model_name(q->model, SG_LIST_INPUTS, i), type->dtype, type->shape.rank,
                             type->shape.dim};
    }
    return sg_model_infer(q->original, facts, count, inference);
}

static sg_error *make_up_inputs(job *j) {
    sg_quantizer *q = &j->quantizer;
    size_t count = sg_model_count(q->model, SG_LIST_INPUTS);
    sg_inference *sized = NULL;
    j->made_up = SG_NEW(&q->arena, sg_tensor *, count);
    if (!j->made_up) return sg_out_of_memory();
    sg_error *error = sg_inference_complete(q->inference) ? NULL : infer_at_some_sizes(q, &sized);
    for (size_t i = 0; !error && i < count; i++)
        error = sg_inference_random_input(sized ? sized : q->inference, i, 0, &j->made_up[i]);
    sg_inference_free(sized);
    return error;
}

/* ---- The report ---- */

static sg_error *list_weights(const sg_quantizer *q, owned_report *result) {
    static const sg_quantize_mode modes[SG_LEVEL_COUNT] = {SG_QUANTIZE_WEIGHTS, SG_QUANTIZE_STATIC,
                                                           SG_QUANTIZE_DYNAMIC, SG_QUANTIZE_WEIGHTS};
    static const int bits[SG_LEVEL_COUNT] = {4, 8, 8, 8};
    result->weights = SG_NEW(&result->arena, sg_quantized_weight, q->candidate_count);
    if (!result->weights) return sg_out_of_memory();
    for (const sg_candidate *c = q->candidates; c < q->candidates + q->candidate_count; c++) {
        const char *name = sg_arena_string(&result->arena, c->bytes.name);
        if (!name) return sg_out_of_memory();
        result->weights[result->report.weight_count++] = (sg_quantized_weight){
            name, sg_tensor_count(c->values), bits[c->level], modes[c->level], c->level != sg_first_level(c)};
    }
    return NULL;
}

/* Both sessions are new, so that each plans for this shape as a user's would. */
static sg_error *time_both(job *j) {
    sg_quantizer *q = &j->quantizer;
    const sg_model *models[2] = {q->model, j->quantized};
    double ms[2];
    for (int i = 0; i < 2; i++) {
        sg_session_free(j->sessions[i]);
        SG_TRY(sg_session_create(models[i], q->options.session, &j->sessions[i]));
    }
    SG_TRY(sg_report_progress(q, "timing", 0, 1));
    sg_error *error = sg_time_sessions(
        j->sessions, j->made_up ? (const sg_tensor *const *)j->made_up : q->held_out.inputs[0], ms);
    if (j->made_up && sg_error_code(error) == SG_ERR_INVALID) {
        sg_error_free(error);
        return NULL;
    }
    j->result->report.float_ms = ms[0];
    j->result->report.quantized_ms = ms[1];
    return error ? error : sg_report_progress(q, "timing", 1, 1);
}

const sg_quantized_weight *sg_quantize_report_weight(const sg_quantize_report *report, size_t index) {
    return index < report->weight_count ? &((const owned_report *)report)->weights[index] : NULL;
}

void sg_quantize_report_free(sg_quantize_report *report) {
    if (report) sg_arena_release(&((owned_report *)report)->arena);
    free(report);
}

/* ---- The whole ---- */

static sg_error *round_weights(sg_quantizer *q) {
    for (size_t i = 0; i < q->candidate_count; i++) {
        SG_TRY(sg_coded_candidate(&q->candidates[i], &(const sg_coded_weight *){NULL}));
        SG_TRY(sg_report_progress(q, "rounding the weights", i + 1, q->candidate_count));
    }
    return NULL;
}

static sg_error *meet_tolerance(job *j) {
    sg_quantizer *q = &j->quantizer;
    sg_quantize_report *report = &j->result->report;
    SG_TRY(sg_open_trial(q, NULL, &j->sessions[0]));
    SG_TRY(sg_record_expected(q, j->sessions[0], &q->held_out));
    SG_TRY(sg_measure_levels(q, &q->held_out, "checking", &report->first_error));
    bool is_tolerable = report->first_error <= q->options.tolerance;
    bool takes_bargains = !j->has_own_tolerance && q->options.mode == SG_QUANTIZE_STATIC &&
                          report->first_error > noticeable_error;
    if (is_tolerable && !takes_bargains) return NULL;
    sg_session_free(j->sessions[0]);
    SG_TRY(sg_open_trial(q, NULL, &j->sessions[0]));
    return sg_spare_weights(q, j->sessions[0], is_tolerable, takes_bargains);
}

/* The error that is reported is that of the file's own content. */
static sg_error *check_file(job *j) {
    sg_quantizer *q = &j->quantizer;
    SG_TRY(sg_session_create(j->quantized, q->options.session, &j->sessions[1]));
    return sg_measure_session(q, j->sessions[1], &q->held_out, "checking the file", &j->result->report.error);
}

static sg_error *quantize(job *j, const char *path, const sg_quantize_options *options) {
    sg_quantizer *q = &j->quantizer;
    SG_TRY(read_options(options, &q->options));
    j->has_own_tolerance = q->options.tolerance > 0;
    if (!j->has_own_tolerance) q->options.tolerance = default_tolerance;
    SG_TRY(sg_check_is_no_source(q->original, path));
    SG_TRY(sg_runtime_check(sg_runtime_of(q->original)));
    if (q->original->edit)
        return sg_fail(SG_ERR_INVALID, "%s is quantised already: start from the float model",
                       q->original->compiled->name);
    SG_TRY(sg_model_infer(q->original, NULL, 0, &q->inference));
    SG_TRY(sg_list_portable_part(q->inference, NULL, &q->float_sections));
    SG_TRY(sg_load_sections(&q->float_sections, q->original, &q->model));
    SG_TRY(q->options.sample_count ? split_samples(q) : make_up_inputs(j));
    j->result = calloc(1, sizeof *j->result);
    if (!j->result) return sg_out_of_memory();
    sg_quantize_report *report = &j->result->report;
    *report = (sg_quantize_report){q->options.mode,
                                   q->calibration.count,
                                   q->held_out.count,
                                   j->made_up ? NAN : q->options.tolerance,
                                   NAN,
                                   NAN,
                                   sg_sgm_size(q->float_sections.at, q->float_sections.count),
                                   0,
                                   NAN,
                                   NAN};
    SG_TRY(sg_calibrate(q, (const sg_tensor *const *)j->made_up));
    SG_TRY(round_weights(q));
    if (!j->made_up) SG_TRY(meet_tolerance(j));
    SG_TRY(list_weights(q, j->result));
    SG_TRY(sg_make_quantized_file(q, &j->sections, &j->quantized));
    if (!j->made_up) SG_TRY(check_file(j));
    SG_TRY(time_both(j));
    return sg_sgm_write(path, j->sections.at, j->sections.count, &report->file_bytes);
}

static void release(job *j) {
    sg_quantizer *q = &j->quantizer;
    size_t inputs = sg_model_count(q->original, SG_LIST_INPUTS),
           outputs = sg_model_count(q->original, SG_LIST_OUTPUTS);
    for (size_t i = 0; j->made_up && i < inputs; i++) sg_tensor_free(j->made_up[i]);
    for (int i = 0; i < 2; i++) {
        const sg_sample_set *set = i ? &q->held_out : &q->calibration;
        for (size_t k = 0; set->expected && k < set->count * outputs; k++) sg_tensor_free(set->expected[k]);
        sg_session_free(j->sessions[i]);
    }
    sg_model_free(j->quantized);
    sg_model_free(q->model);
    for (size_t i = 0; i < q->candidate_count; i++) {
        sg_candidate *c = &q->candidates[i];
        for (sg_calibrated_layer *layer = c->layers; layer; layer = layer->next) {
            sg_histogram_release(&layer->inputs);
            sg_patches_release(&layer->patches);
        }
        free((void *)c->bytes.bytes);
        free((void *)c->nibbles.bytes);
    }
    sg_sections_release(&j->sections);
    sg_sections_release(&q->float_sections);
    sg_inference_free(q->inference);
    sg_names_release(&q->by_name);
    sg_names_release(&q->layers);
    sg_arena_release(&q->arena);
}

sg_error *sg_model_quantize(const sg_model *model, const char *path, const sg_quantize_options *options,
                            sg_quantize_report **report) {
    job j = {.quantizer.original = model};
    sg_error *error = quantize(&j, path, options);
    release(&j);
    sg_quantize_report *made = j.result ? &j.result->report : NULL;
    if (report) *report = error ? NULL : made;
    if (error || !report) sg_quantize_report_free(made);
    return error;
}
