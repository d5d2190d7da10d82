#include "cli/batches.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/batch_size.h"
#include "rows/check.h"
#include "rows/tensors.h"

/* The trial's rows: some of the job's own, and some made up in case those are all alike. */
enum { REAL_SAMPLES = 4, MADE_UP_SAMPLES = 4 };

typedef struct batcher {
    job *job;
    sg_session *session;
    batch_receiver *receive;
    void *context;

    size_t *fed, fed_count; /* the inputs that come from files, those of images first */
    sg_tensor **batch;      /* by fed input: the rows that were read and not skipped */
    int64_t *rows, count;   /* their numbers */
    int64_t total;

    const sg_tensor **inputs, **outputs; /* of a run */
    sg_tensor **others;                  /* by input: zeros and made-up values */
    shape *others_fit;                   /* by fed input: the shapes that they were made for */

    sg_session *trial_session;
    sg_tensor **tried; /* by fed input: a row of the shape that the trial had */
    int64_t tried_size;
    bool run_alone;
} batcher;

static source *feed_at(const batcher *b, size_t i) {
    return b->job->feeds[b->fed[i]];
}

/* ---- Reading ---- */

static bool refuse_lengths(const source *shorter, const source *longer) {
    return fail("%s ends after %" PRId64 " rows, but %s has more", shorter->path, shorter->rows_taken,
                longer->path);
}

/* The first input decides how many rows there are, since a batch of images ends where their size changes. */
static bool read_batch(batcher *b, bool *ended) {
    skipped_rows *skipped = &b->job->sources.skipped;
    size_t skipped_before = skipped->count;
    int64_t count = 0;
    for (size_t i = 0; i < b->fed_count; i++) {
        tensor_replace(&b->batch[i], NULL);
        if (!take_rows(feed_at(b, i),
                       i == 0  ? b->job->batch
                       : count ? count
                               : 1,
                       i == 0, skipped, &b->batch[i]))
            return false;
        int64_t own = b->batch[i] ? sg_tensor_dims(b->batch[i])[0] : 0;
        if (i == 0) count = own;
        if (own != count)
            return own < count ? refuse_lengths(feed_at(b, i), feed_at(b, 0))
                               : refuse_lengths(feed_at(b, 0), feed_at(b, i));
    }
    sort_skipped(skipped, skipped_before);
    free(b->rows);
    b->rows = kept_rows(skipped, skipped_before, b->total, b->total + count, &b->count);
    if (b->count < count) {
        int64_t *places = allocate((size_t)b->count, sizeof *places);
        for (int64_t i = 0; i < b->count; i++) places[i] = b->rows[i] - b->total;
        for (size_t i = 0; i < b->fed_count; i++)
            tensor_replace(&b->batch[i], or_exit(rows_pick(b->batch[i], places, b->count)));
        free(places);
    }
    b->total += count;
    *ended = !count;
    return true;
}

/* ---- One run ---- */

/* Infers from these tensors' shapes. `rows`, unless it is 0, replaces their first dimension. */
static sg_error *infer_at(const batcher *b, sg_tensor *const *fed, int64_t rows, sg_inference **inference) {
    sg_fact *facts = allocate(b->fed_count, sizeof *facts);
    shape *shapes = allocate(b->fed_count, sizeof *shapes);
    for (size_t i = 0; i < b->fed_count; i++) {
        shapes[i] = shape_of(fed[i]);
        if (rows) shapes[i].dims[0] = rows;
        facts[i] = (sg_fact){feed_at(b, i)->name, sg_tensor_dtype(fed[i]), shapes[i].rank, shapes[i].dims};
    }
    sg_error *error = sg_model_infer(b->job->model, facts, b->fed_count, inference);
    free(facts);
    free(shapes);
    return error;
}

static sg_error *make_others(batcher *b, sg_tensor *const *fed) {
    const job *j = b->job;
    bool fit = true;
    for (size_t i = 0; b->fed_count < j->input_count && i < b->fed_count; i++) {
        shape now = shape_of(fed[i]);
        fit &= memcmp(now.dims, b->others_fit[i].dims, sizeof now.dims) == 0;
        b->others_fit[i] = now;
    }
    if (fit) return NULL;
    sg_inference *inference;
    sg_error *error = infer_at(b, fed, 0, &inference);
    if (!error) error = sg_inference_check_complete(inference);
    for (size_t i = 0; !error && i < j->input_count; i++) {
        if (is_from_file(j->feeds[i])) continue;
        tensor_replace(&b->others[i], NULL);
        error = make_other_input(j, inference, i, &b->others[i]);
        b->inputs[i] = b->others[i];
    }
    sg_inference_free(inference);
    if (error) b->others_fit[0] = (shape){0};
    return error;
}

static sg_error *run_in(batcher *b, sg_session *session, sg_tensor *const *fed, const sg_tensor **outputs) {
    for (size_t i = 0; i < b->fed_count; i++) b->inputs[b->fed[i]] = fed[i];
    sg_error *error = make_others(b, fed);
    if (!error) error = sg_session_run(session, b->inputs, b->job->input_count, NULL, 0, NULL);
    for (size_t i = 0; !error && i < sg_model_count(b->job->model, SG_LIST_OUTPUTS); i++)
        outputs[i] = sg_session_output(session, i);
    return error;
}

/* `count` rows of the batch from `first` on, repeated to make `held`. */
static sg_error *run_rows(batcher *b, int64_t first, int64_t count, int64_t held) {
    if (count == b->count && count == held) return run_in(b, b->session, b->batch, b->outputs);
    int64_t *places = allocate((size_t)held, sizeof *places);
    for (int64_t i = 0; i < held; i++) places[i] = first + i % count;
    sg_tensor **part = or_exit(tensors_make(b->fed_count));
    for (size_t i = 0; i < b->fed_count; i++) part[i] = or_exit(rows_pick(b->batch[i], places, held));
    sg_error *error = run_in(b, b->session, part, b->outputs);
    tensors_free(part, b->fed_count);
    free(places);
    return error;
}

/* ---- The trial ---- */

/* A new session each time, so that random operators draw the same values. */
static sg_error *run_trial(void *context, sg_tensor *const *inputs, const sg_tensor **outputs) {
    batcher *b = context;
    sg_session_options options = session_options_of(b->job->options);
    sg_session_free(b->trial_session);
    sg_error *error = sg_session_create(b->job->model, &options, &b->trial_session);
    return error ? error : run_in(b, b->trial_session, inputs, outputs);
}

static sg_tensor **make_samples(const batcher *b) {
    int64_t places[REAL_SAMPLES], real = b->count < REAL_SAMPLES ? b->count : REAL_SAMPLES;
    for (int64_t i = 0; i < real; i++) places[i] = i * b->count / real;
    sg_inference *inference;
    sg_error_free(
        infer_at(b, b->batch, b->job->batch_is_fixed ? b->job->batch : MADE_UP_SAMPLES, &inference));
    sg_tensor **samples = or_exit(tensors_make(b->fed_count));
    for (size_t i = 0; i < b->fed_count; i++) {
        sg_tensor *parts[2] = {or_exit(rows_pick(b->batch[i], places, real))};
        if (inference) sg_error_free(sg_inference_random_input(inference, b->fed[i], 0, &parts[1]));
        samples[i] =
            or_exit(rows_take((const sg_tensor *const *)parts, parts[1] ? 2 : 1, 0, real + MADE_UP_SAMPLES));
        sg_tensor_free(parts[0]);
        sg_tensor_free(parts[1]);
    }
    sg_inference_free(inference);
    return samples;
}

static rows_finding try_size(batcher *b, int64_t size) {
    const job *j = b->job;
    size_t output_count = sg_model_count(j->model, SG_LIST_OUTPUTS);
    const char **names = allocate(output_count, sizeof *names);
    for (size_t i = 0; i < output_count; i++) names[i] = sg_model_name(j->model, SG_LIST_OUTPUTS, i);
    tensors_free(b->tried, b->fed_count);
    b->tried = make_samples(b);
    b->tried_size = size;
    rows_finding found = (j->batch_is_reduced ? rows_check_any_layout : rows_check)(
        &(rows_trial){b->fed_count, output_count, names, (const sg_tensor *const *)b->tried, &size, 1,
                      j->batch_is_fixed, j->options->session.precision, run_trial, b});
    sg_session_free(b->trial_session);
    b->trial_session = NULL;
    free(names);
    return found;
}

static bool was_tried(const batcher *b) {
    bool alike = b->tried && b->count <= b->tried_size;
    for (size_t i = 0; alike && i < b->fed_count; i++) alike = rows_alike(b->batch[i], b->tried[i]);
    return alike;
}

/* After the first trial, another is made only for a full batch. */
static bool try_if_new(batcher *b) {
    const job *j = b->job;
    bool is_small = b->tried ? b->count < j->batch : b->count == 1 && !j->batch_is_fixed;
    if (b->run_alone || is_small || was_tried(b)) return true;
    rows_finding found = sg_model_has_effects(j->model)
                             ? (rows_finding){ROWS_MUST_RUN_ALONE, "the model writes to a lookup table"}
                             : try_size(b, j->batch_is_fixed ? j->batch : b->count);
    if (found.verdict == ROWS_MIX) return refuse_to_cut(j, found.reason);
    b->run_alone = found.verdict == ROWS_MUST_RUN_ALONE;
    if (b->run_alone) note("the rows run one at a time: %s", found.reason);
    return true;
}

/* Batches were asked for, but the rows will run alone. That is wrong if they are the steps of one sequence,
 * so check whether they affect each other. */
static bool check_not_one_piece(batcher *b) {
    if (b->run_alone || sg_model_has_effects(b->job->model)) return true;
    b->run_alone = true;
    rows_finding found = try_size(b, 2);
    return found.verdict != ROWS_MIX || refuse_to_cut(b->job, found.reason);
}

/* ---- All rows ---- */

static bool run_row(batcher *b, int64_t place) {
    const source *first = feed_at(b, 0);
    int64_t held = b->job->batch_is_fixed ? b->job->batch : 1, row = b->rows[place];
    sg_error *error = run_rows(b, place, 1, held);
    if (!error) return b->receive(b->context, &(batch_results){b->outputs, held, 1, &row});
    fail("%s, row %" PRId64 ": %s", first->images ? first->images[row] : first->path, row,
         sg_error_message(error));
    bool is_the_rows_fault = sg_error_code(error) == SG_ERR_INVALID || sg_error_code(error) == SG_ERR_LIMIT;
    sg_error_free(error);
    return is_the_rows_fault && skip_row(&b->job->sources.skipped, row);
}

/* A short batch is padded to the size that was tried. If a batch fails, its rows run alone, to find the one
 * at fault. */
static bool run_batch(batcher *b) {
    enum { MOST_PADDING = 4 }; /* times the rows */
    if (b->job->batch_is_reduced ? !check_not_one_piece(b) : b->job->batch > 1 && !try_if_new(b))
        return false;
    bool together =
        !b->run_alone && was_tried(b) && (b->job->batch_is_fixed || b->count * MOST_PADDING > b->tried_size);
    if (together && succeeds(run_rows(b, 0, b->count, b->tried_size)))
        return b->receive(b->context, &(batch_results){b->outputs, b->tried_size, b->count, b->rows});
    for (int64_t place = 0; place < b->count; place++)
        if (!run_row(b, place)) return false;
    return true;
}

static void list_skipped(const batcher *b, size_t from) {
    skipped_rows *skipped = &b->job->sources.skipped;
    const source *first = feed_at(b, 0);
    sort_skipped(skipped, from);
    for (size_t i = from; i < skipped->count; i++)
        note("skipped row %" PRId64 ": %s", skipped->at[i],
             first->images ? first->images[skipped->at[i]] : first->path);
}

static bool run_all(batcher *b) {
    const skipped_rows *skipped = &b->job->sources.skipped;
    for (bool ended = false; !ended;) {
        size_t skipped_before = skipped->count;
        if (!read_batch(b, &ended) || (b->count && !run_batch(b))) return false;
        list_skipped(b, skipped_before);
    }
    if (skipped->count) note("skipped %zu of %" PRId64 " rows", skipped->count, b->total);
    return b->total > (int64_t)skipped->count ||
           fail(b->total ? "every row was skipped" : "the inputs hold no rows");
}

bool run_by_rows(job *j, sg_session *session, batch_receiver *receive, void *context, int64_t *total) {
    if (!j->options->inputs.make_up_missing && !check_all_given(j)) return false;
    batcher b = {j,
                 session,
                 receive,
                 context,
                 .fed = allocate(j->input_count, sizeof *b.fed),
                 .batch = or_exit(tensors_make(j->input_count)),
                 .inputs = allocate(j->input_count, sizeof *b.inputs),
                 .outputs = allocate(sg_model_count(j->model, SG_LIST_OUTPUTS), sizeof *b.outputs),
                 .others = or_exit(tensors_make(j->input_count)),
                 .others_fit = allocate(j->input_count, sizeof *b.others_fit)};
    for (int images = 1; images >= 0; images--)
        for (size_t i = 0; i < j->input_count; i++)
            if (is_from_file(j->feeds[i]) && (j->feeds[i]->kind == FROM_IMAGES) == images)
                b.fed[b.fed_count++] = i;
    bool ok = run_all(&b);
    *total = b.total;
    tensors_free(b.batch, b.fed_count);
    tensors_free(b.tried, b.fed_count);
    tensors_free(b.others, j->input_count);
    free(b.fed);
    free(b.rows);
    free(b.inputs);
    free(b.outputs);
    free(b.others_fit);
    return ok;
}
