#include "codegen/cuda/program.h"

#include <stdlib.h>

#include "codegen/cuda/any_size/pool.h"
#include "codegen/cuda/any_size/program.h"
#include "codegen/cuda/jit/headers.h"
#include "codegen/cuda/kernels/fast/fast.h"
#include "codegen/cuda/stored.h"
#include "codegen/dump.h"

static sg_error *scratch_bytes(void *context, const sg_ir *ir, const sg_step *step, size_t *bytes) {
    (void)ir;
    sg_cuda_action action = {0};
    sg_error *error = sg_cuda_choose(context, step, &action);
    *bytes = action.kernel.scratch_bytes;
    sg_cuda_action_release(&action);
    return sg_error_context(error, "node '%s'", step->node->source);
}

static sg_error *make_schedule(sg_cuda_program *program, sg_cuda_chooser *chooser) {
    sg_policy policy = sg_cuda_policy(&chooser->target);
    policy.deadline = chooser->options->deadline;
    if (chooser->target.chains_layers && !(chooser->options->switched_off & SG_SWITCH_CHAIN_LAYERS))
        sg_cuda_allow_chains(&policy, chooser->ir);
    if (chooser->options->tune) {
        /* The winners decide the scratch sizes, so they are found on a schedule without any. */
        sg_schedule *trial;
        SG_TRY(sg_schedule_create(chooser->ir, &policy, &trial));
        sg_error *error = sg_cuda_tune(chooser, trial);
        sg_schedule_free(trial);
        SG_TRY(error);
    }
    policy.scratch_bytes = scratch_bytes;
    return sg_schedule_create(chooser->ir, &policy, &program->schedule);
}

/* With the headers beside them, NVRTC compiles the sources as they are. */
static sg_error *dump_sources(const sg_cuda_program *program, sg_dump *dump) {
    if (!dump) return NULL;
    sg_text *text = NULL;
    for (int i = 0; i < sg_cuda_header_count && dump->program_count == 0; i++) {
        SG_TRY(sg_dump_text(dump, &text, "%s", sg_cuda_header_names[i]));
        sg_text_add(text, "%s", sg_cuda_header_texts[i]);
    }
    for (int32_t s = 0; s < program->schedule->step_count; s++) {
        const sg_cuda_kernel *kernel = &program->actions[s].kernel;
        for (size_t i = 0; i < kernel->launch_count; i++) {
            SG_TRY(sg_dump_text(dump, &text, "program%d-step%03d-%zu.cu", dump->program_count, s, i));
            sg_text_add(text, "%s", sg_text_chars(&kernel->launches[i].source));
        }
    }
    return NULL;
}

/* The schedule and its actions, for these shapes alone. */
static sg_error *plan_exactly(sg_cuda_program *program, sg_cuda_chooser *chooser) {
    const sg_store *store = sg_weights_store(chooser->options->weights);
    chooser->follows_file =
        !chooser->options->tune && sg_cuda_recall_card(store, chooser->ir, &chooser->target);
    SG_TRY(sg_cuda_keep_card(store, chooser->ir, &chooser->target));
    SG_TRY(make_schedule(program, chooser));
    const sg_schedule *schedule = program->schedule;
    program->actions = calloc((size_t)schedule->step_count + 1, sizeof *program->actions);
    if (!program->actions) return sg_out_of_memory();
    for (int32_t i = 0; i < schedule->step_count; i++) {
        SG_TRY(sg_deadline_check(chooser->options->deadline));
        SG_TRY(sg_cuda_choose(chooser, &schedule->steps[i], &program->actions[i]));
    }
    return NULL;
}

static sg_error *report_steps(sg_cuda_program *program) {
    sg_schedule *schedule = program->schedule;
    program->step_reports = calloc((size_t)schedule->step_count + 1, sizeof *program->step_reports);
    if (!program->step_reports) return sg_out_of_memory();
    for (int32_t i = 0; i < schedule->step_count; i++) {
        const sg_step *step = &schedule->steps[i];
        program->step_reports[i] =
            (sg_step_report){step->node->source,
                             sg_prim_name(step->node->prim),
                             program->actions[i].kernel.implementation,
                             step->node->prim == SG_PRIM_MAP ? 0 : sg_step_flops(schedule->ir, step),
                             sg_step_bytes(step),
                             sg_step_sources(&schedule->arena, schedule->ir, step)};
    }
    return NULL;
}

static sg_error *load_kernels(sg_cuda_program *program, const sg_cuda_chooser *chooser) {
    const sg_compile_options *options = chooser->options;
    size_t count = (size_t)program->schedule->step_count;
    if (options->any_size) {
        for (size_t i = 0; i < count; i++) SG_TRY(sg_cuda_pool_bind(program->device, &program->actions[i]));
        return NULL;
    }
    const sg_store *store = sg_weights_store(options->weights);
    SG_TRY(sg_cuda_load_kernels(program->device, store, program->actions, count, options, &program->modules));
    return options->expects_other_sizes && !program->device->specialises
               ? sg_cuda_expect_other_sizes(*chooser)
               : NULL;
}

static sg_error *compile(sg_cuda_program *program, sg_cuda_chooser *chooser) {
    SG_TRY(sg_cuda_check_precision(&chooser->target));
    SG_TRY((chooser->options->any_size ? sg_cuda_plan_any_size : plan_exactly)(program, chooser));
    SG_TRY(report_steps(program));
    SG_TRY(dump_sources(program, chooser->options->dump));
    SG_TRY(load_kernels(program, chooser));
    const sg_schedule *schedule = program->schedule;
    size_t count = (size_t)schedule->step_count;
    program->report = (sg_program_report){schedule->step_count, program->step_reports, schedule->arena_bytes,
                                          program->modules.bytes + sg_schedule_bytes(schedule) +
                                              count * sizeof *program->actions};
    SG_TRY(sg_dump_program(chooser->options->dump, schedule, &program->report));
    return sg_cuda_load_constants(program->device, chooser->ir, schedule->buffers, program->actions, count,
                                  chooser->options);
}

static sg_cuda_chooser chooser_for(sg_cuda_device *device, const sg_ir *ir,
                                   const sg_compile_options *options) {
    sg_cuda_chooser chooser = {.device = device,
                               .target = device->target,
                               .ir = ir,
                               .options = options,
                               .libraries = sg_cuda_libraries};
    chooser.target.precision = options->precision;
    return chooser;
}

sg_error *sg_cuda_program_create(sg_cuda_device *device, const sg_ir *ir, const sg_compile_options *options,
                                 sg_cuda_program **program) {
    *program = calloc(1, sizeof **program);
    if (!*program) return sg_out_of_memory();
    (*program)->device = device;
    sg_cuda_chooser chooser = chooser_for(device, ir, options);
    sg_error *error = compile(*program, &chooser);
    if (error) {
        sg_cuda_program_free(*program);
        *program = NULL;
    }
    return error;
}

static sg_error *compile_exactly_ahead(const sg_cuda_program *program, const sg_compile_options *options,
                                       sg_cuda_ahead **ahead) {
    sg_cuda_program *exact = calloc(1, sizeof *exact);
    if (!exact) return sg_out_of_memory();
    exact->device = program->device;
    sg_cuda_chooser chooser = chooser_for(program->device, program->schedule->ir, options);
    sg_error *error = plan_exactly(exact, &chooser);
    if (!error)
        error =
            sg_cuda_compile_ahead(exact->device, exact->actions, (size_t)exact->schedule->step_count, ahead);
    sg_cuda_program_free(exact);
    return error;
}

bool sg_cuda_program_specialise(sg_cuda_program *program, const sg_compile_options *options) {
    if (!program->specialised && sg_cuda_pool_can_compile(program->device)) {
        sg_cuda_ahead *ahead = NULL;
        /* The program works as it is, and the next run tries again. */
        sg_error_free(compile_exactly_ahead(program, options, &ahead));
        if (!atomic_compare_exchange_strong(&program->specialised, &(sg_cuda_ahead *){NULL}, ahead))
            sg_cuda_ahead_free(ahead);
    }
    return program->specialised && sg_cuda_ahead_poll(program->specialised) == SG_AHEAD_READY;
}

void sg_cuda_program_free(sg_cuda_program *program) {
    for (int32_t i = 0; program->actions && i < program->schedule->step_count; i++)
        sg_cuda_action_release(&program->actions[i]);
    sg_cuda_modules_release(program->device, &program->modules);
    sg_cuda_ahead_free(program->specialised);
    if (program->schedule) sg_schedule_free(program->schedule);
    free(program->actions);
    free(program->step_reports);
    free(program);
}
