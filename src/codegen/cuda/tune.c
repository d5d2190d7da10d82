#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codegen/cuda/choice.h"
#include "codegen/cuda/jit/cache.h"
#include "codegen/cuda/trial.h"

enum { MOST_GENERATED = 31, MOST_ENTRANTS = 1 + MOST_GENERATED + 2 * SG_CUDA_LIBRARY_CHOICES };

/* A library call cannot overlap its neighbours, which a chain of like calls does not show. */
static const double library_handicap_microseconds = 1;

/* The first entrant is the general kernel. */
typedef struct {
    const sg_cuda_chooser *chooser;
    const sg_schedule *schedule;
    const sg_step *step;
    FILE *log;
    sg_cuda_action entrants[MOST_ENTRANTS];
    size_t count;
    sg_cuda_modules modules;
    sg_cuda_trial *trial;
} contest;

static void log_step(const contest *c) {
    if (!c->log) return;
    const sg_step *step = c->step;
    fprintf(c->log, "%s %s %s", step->node->source, sg_prim_name(step->node->prim),
            sg_dtype_name(step->inputs[0].dtype));
    for (int i = 0; i < step->input_count; i++)
        if (step->inputs[i].buffer != SG_NO_BUFFER)
            fprintf(c->log, " %s", sg_shape_text(&step->inputs[i].shape).chars);
    fprintf(c->log, " -> %s\n", sg_shape_text(&step->outputs[0].shape).chars);
}

/* A library that is missing or fails only loses its place. */
static void dismiss(const contest *c, const char *name, sg_error *error) {
    if (error && c->log) fprintf(c->log, "\t%s\tfailed\t%s\n", name, sg_error_message(error));
    sg_error_free(error);
}

static sg_error *enter_candidates(contest *c, const sg_cuda_job *job, const sg_cuda_candidates *candidates) {
    for (int i = 0; i < candidates->count && i < MOST_GENERATED; i++) {
        sg_cuda_action *entrant = &c->entrants[c->count++];
        entrant->step = c->step;
        SG_TRY(sg_cuda_generate(job, &candidates->at[i], &entrant->kernel));
    }
    for (const sg_cuda_library *const *library = c->chooser->libraries; *library; library++)
        for (int choice = 0; choice < SG_CUDA_LIBRARY_CHOICES && c->count < MOST_ENTRANTS; choice++) {
            sg_cuda_action *entrant = &c->entrants[c->count];
            dismiss(c, (*library)->name,
                    sg_cuda_library_action(c->chooser, c->step, *library, choice, entrant));
            if (!entrant->library_call) break;
            c->count++;
        }
    const sg_compile_options *options = c->chooser->options;
    SG_TRY(sg_cuda_load_kernels(c->chooser->device, NULL, c->entrants, c->count, options, &c->modules));
    return sg_cuda_load_constants(c->chooser->device, job->ir, c->schedule->buffers, c->entrants, c->count,
                                  options);
}

/* The general kernel multiplies unrounded weights, so this allows for one rounding of each operand and the
 * result. */
static double allowed_distance(const contest *c) {
    sg_dtype stored = c->step->outputs[0].dtype;
    sg_precision precision = c->chooser->target.precision;
    if (!sg_dtype_is_float(stored)) return 0;
    if (stored == SG_BFLOAT16 || precision == SG_PRECISION_BF16) return 1.6e-2;
    return stored == SG_FLOAT16 || precision != SG_PRECISION_F32 ? 2e-3 : 2e-5;
}

static sg_error *try_entrant(contest *c, const sg_cuda_action *entrant, double to_beat,
                             double *microseconds) {
    double distance;
    SG_TRY(sg_cuda_trial_check(c->trial, entrant, &distance));
    if (!(distance <= allowed_distance(c)))
        return sg_fail(SG_ERR_INTERNAL, "its result differs from the general kernel's by %g", distance);
    SG_TRY(sg_cuda_trial_time(c->trial, entrant, to_beat, microseconds));
    if (c->log)
        fprintf(c->log, "\t%s\t%.2f us\t%.1e\n", entrant->kernel.implementation, *microseconds, distance);
    return NULL;
}

static sg_error *find_winner(contest *c, const char **winner) {
    SG_TRY(sg_cuda_trial_create(c->chooser->device, c->schedule, &c->entrants[0], &c->trial));
    double best = INFINITY;
    /* Elsewhere a generated kernel that disagrees is at fault, but a recurrence may magnify its rounding. */
    bool may_disagree = c->step->node->prim == SG_PRIM_RNN;
    /* The general kernel goes last, when there is a time that lets its trial end early. */
    for (size_t i = 1; i <= c->count; i++) {
        SG_TRY(sg_deadline_check(c->chooser->options->deadline));
        const sg_cuda_action *entrant = &c->entrants[i % c->count];
        double microseconds = INFINITY;
        sg_error *error = try_entrant(c, entrant, best, &microseconds);
        if (error && !entrant->library && !(may_disagree && sg_error_code(error) == SG_ERR_INTERNAL))
            return sg_error_context(error, "%s", entrant->kernel.implementation);
        dismiss(c, entrant->kernel.implementation, error);
        if (entrant->library) microseconds += library_handicap_microseconds;
        if (microseconds < best) *winner = entrant->kernel.implementation;
        best = fmin(best, microseconds);
    }
    return NULL;
}

static sg_error *hold(contest *c) {
    sg_cuda_job job = {&c->chooser->target, c->chooser->ir, c->step};
    sg_cuda_candidates candidates;
    sg_cuda_list_candidates(&job, &candidates);
    if (!sg_cuda_has_choice(c->step, &candidates)) return NULL;
    sg_cuda_action *general = &c->entrants[c->count++];
    general->step = c->step;
    SG_TRY(sg_cuda_baseline_kernel(&job, &candidates, &general->kernel));
    sg_hash key = sg_cuda_winner_key(c->chooser, &general->kernel);
    size_t length;
    void *stored = sg_cuda_cache_load(key, &length);
    bool decided = stored != NULL;
    free(stored);
    if (decided) return NULL;

    log_step(c);
    SG_TRY(enter_candidates(c, &job, &candidates));
    const char *winner = general->kernel.implementation;
    SG_TRY(find_winner(c, &winner));
    sg_cuda_cache_store(key, winner, strlen(winner));
    return NULL;
}

sg_error *sg_cuda_tune(const sg_cuda_chooser *chooser, const sg_schedule *schedule) {
    contest *c = malloc(sizeof *c);
    if (!c) return sg_out_of_memory();
    const char *path = secure_getenv("SYMGRAPH_TUNE_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    sg_error *error = path && !log ? sg_fail(SG_ERR_IO, "cannot append to the tuning log '%s'", path) : NULL;
    for (int32_t i = 0; i < schedule->step_count && !error; i++) {
        *c = (contest){.chooser = chooser, .schedule = schedule, .step = &schedule->steps[i], .log = log};
        error = sg_error_context(hold(c), "tuning node '%s'", c->step->node->source);
        sg_cuda_trial_free(c->trial);
        for (size_t j = 0; j < c->count; j++) sg_cuda_action_release(&c->entrants[j]);
        sg_cuda_modules_release(chooser->device, &c->modules);
        if (log) fflush(log);
    }
    if (log) fclose(log);
    free(c);
    return error;
}
