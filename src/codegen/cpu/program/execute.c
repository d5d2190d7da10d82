#include "codegen/cpu/program/program.h"

typedef struct run_state {
    const sg_program *program;
    sg_cpu_memory memory;
    sg_cpu_run run;
} run_state;

/* NULL for what is absent or was packed. */
static char *address_of(const run_state *state, int32_t id, int64_t byte) {
    if (id == SG_NO_BUFFER) return NULL;
    const sg_program *program = state->program;
    const sg_buffer *buffer = &program->schedule->buffers[id];
    char *start = NULL;
    switch (buffer->kind) {
    case SG_BUFFER_ARENA: start = state->memory.arena + buffer->offset; break;
    case SG_BUFFER_INPUT: start = (char *)state->memory.inputs[buffer->index]; break;
    case SG_BUFFER_OUTPUT: start = state->memory.outputs[buffer->index]; break;
    case SG_BUFFER_CONSTANT: start = (char *)program->constants[id]; break;
    }
    return start ? start + byte : NULL;
}

static sg_error *run_step(run_state *state, int32_t index) {
    const sg_program *program = state->program;
    const sg_step *step = &program->schedule->steps[index];
    char *data[SG_CPU_MAX_VIEWS];
    for (int32_t i = 0; i < step->input_count + step->output_count; i++) {
        const sg_view *view =
            i < step->input_count ? &step->inputs[i] : &step->outputs[i - step->input_count];
        data[i] = address_of(state, view->buffer, view->offset * sg_view_element_size(view));
    }
    SG_TRY(sg_at_node(
        sg_cpu_task_run(&state->run, &program->tasks[index], data, address_of(state, step->scratch, 0)),
        step->node));
    /* A step that was stopped returns no error, though its results are unfinished. */
    return sg_deadline_check(state->run.deadline);
}

typedef struct stretch_run {
    const run_state *state;
    int32_t first;
    _Atomic(sg_error *) *failure;
} stretch_run;

static void run_shares(const void *context, int64_t begin, int64_t end, int thread) {
    const stretch_run *r = context;
    const run_state *all = r->state;
    const sg_stretch *stretch = all->program->stretches[r->first];
    run_state own = {all->program, all->memory, sg_run_alone(&all->run, thread)};
    sg_error *error = NULL;
    for (int64_t share = begin; share < end; share++)
        for (int32_t i = 0; !error && i < stretch->step_count; i++)
            if (stretch->shares[share] >> i & 1) error = run_step(&own, r->first + i);
    if (error) sg_cpu_fail(&(sg_cpu_call){.failure = r->failure}, error);
}

static sg_error *run_stretch(run_state *state, int32_t first, const sg_stretch *stretch) {
    _Atomic(sg_error *) failure = NULL;
    sg_parallel(&state->run, stretch->work, run_shares, &(stretch_run){state, first, &failure});
    return failure ? failure : sg_deadline_check(state->run.deadline);
}

sg_error *sg_cpu_execute(const sg_program *program, const sg_cpu_memory *memory, const sg_deadline *deadline,
                         double *step_ms) {
    run_state state = {program, *memory, sg_begin_run(program->shares_cores, deadline)};
    state.run.private_memory = memory->arena + program->schedule->arena_bytes;
    state.run.private_bytes = program->private_bytes;
    sg_error *error = sg_deadline_check(deadline);
    for (int32_t i = 0; !error && i < program->schedule->step_count;) {
        const sg_stretch *stretch = program->stretches && !step_ms ? program->stretches[i] : NULL;
        double start = step_ms ? sg_now_ms() : 0;
        error = stretch ? run_stretch(&state, i, stretch) : run_step(&state, i);
        if (step_ms) step_ms[i] = sg_now_ms() - start;
        i += stretch ? stretch->step_count : 1;
    }
    sg_end_run(&state.run);
    return error;
}
