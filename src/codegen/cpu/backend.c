/* The CPU backend: its devices and streams, and the compilation of a program. */
#include "codegen/backend.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include "base/system/pages.h"
#include "codegen/cpu/choices.h"
#include "codegen/cpu/denormals.h"
#include "codegen/cpu/onednn/onednn.h"
#include "codegen/cpu/program/program.h"
#include "codegen/cpu/simd/narrow/narrow.h"
#include "codegen/cpu/tuner/tune.h"
#include "codegen/cpu/tuner/winners.h"
#include "codegen/dump.h"
#include "codegen/host.h"
#include "ir/passes/passes.h"
#include "ir/passes/tile_layers.h"

struct sg_device {
    const sg_simd *simd;
    const sg_narrow_loops *narrow;
};

struct sg_stream {
    char *arena;
    size_t arena_bytes;
    const sg_deadline *deadline;
};

struct sg_instance {
    sg_stream *stream;
    const sg_program *program;
};

static void close_device(sg_device *device) {
    free(device);
}

static sg_error *open_device(int index, sg_device **device) {
    *device = NULL;
    if (index != 0) return sg_fail(SG_ERR_DEVICE, "there is no device cpu:%d", index);
    sg_device opened = {0};
    SG_TRY(sg_simd_choose(&opened.simd));
    opened.narrow = sg_narrow_choose(opened.simd);
    *device = malloc(sizeof **device);
    if (!*device) return sg_out_of_memory();
    **device = opened;
    return NULL;
}

/* oneDNN's version is left out, because the key of each weight that it packs describes the layout. */
static void describe(const sg_device *device, sg_text *text) {
    struct utsname system = {0};
    uname(&system);
    sg_text_add(text, "%s, %s", device->simd->name, system.machine);
}

static sg_error *check_kernels(sg_kernels kernels, sg_precision precision) {
    if (kernels == SG_KERNELS_OWN && precision == SG_PRECISION_BF16)
        return sg_fail(SG_ERR_INVALID,
                       "on a CPU, precision bf16 needs oneDNN's kernels: choose auto or onednn");
    return kernels == SG_KERNELS_ONEDNN ? sg_onednn_require() : NULL;
}

static const char *precision_lack(const sg_device *device, sg_precision precision) {
    (void)device;
    if (precision == SG_PRECISION_BF16) return sg_onednn_bf16_lack();
    return precision == SG_PRECISION_F32 ? NULL : "precisions tf32 and f16 are for GPUs, so float32 is used";
}

static void free_program(sg_program *program) {
    if (!program) return;
    for (size_t i = 0; i < program->task_count; i++) sg_cpu_task_release(&program->tasks[i]);
    sg_schedule_free(program->schedule);
    sg_ir_free(program->tiled);
    sg_arena_release(&program->arena);
    free(program->tasks);
    free(program);
}

typedef struct compilation {
    sg_cpu_planner planner; /* first, since it is the policy's context too */
    sg_program *program;
    const sg_compile_options *options;
} compilation;

static sg_error *add_task(void *context, const sg_ir *ir, const sg_step *step, size_t *scratch_bytes) {
    (void)ir;
    compilation *c = context;
    sg_program *program = c->program;
    SG_TRY(sg_deadline_check(c->options->deadline));
    if (!SG_RESERVE(program->tasks, program->task_capacity, program->task_count + 1))
        return sg_out_of_memory();
    sg_cpu_task *task = &program->tasks[program->task_count++];
    SG_TRY(sg_at_node(sg_cpu_build_step(&c->planner, step, task), step->node));
    program->shares_cores |= c->options->shares_cores && task->any_parallel;
    program->private_bytes = sg_max(program->private_bytes, task->private_bytes);
    if (task->private_bytes && task->threads > program->private_threads)
        program->private_threads = task->threads;
    *scratch_bytes = (size_t)task->scratch_bytes;
    return NULL;
}

static sg_error *fetch_constants(sg_program *program, const sg_cpu_planner *planner) {
    const sg_schedule *schedule = program->schedule;
    program->constants = SG_NEW(&program->arena, const void *, schedule->buffer_count);
    if (!program->constants) return sg_out_of_memory();
    for (int32_t i = 0; i < schedule->step_count; i++) {
        const sg_step *step = &schedule->steps[i];
        sg_cpu_task *task = &program->tasks[i];
        for (int32_t j = 0; j < step->input_count; j++) {
            const sg_view *view = &step->inputs[j];
            int32_t id = view->buffer;
            if (id == SG_NO_BUFFER || schedule->buffers[id].kind != SG_BUFFER_CONSTANT ||
                task->packed & 1U << j)
                continue;
            const void **data = &program->constants[id];
            if (!*data)
                SG_TRY(sg_at_node(sg_cpu_hold(planner, task, schedule->buffers[id].index, NULL, data),
                                  step->node));
            /* A kernel that reads a converted copy sees other values. */
            if (*data && task->in[j].buffer == id)
                sg_cpu_scan_constant(task, j,
                                     (const char *)*data + view->offset * sg_view_element_size(view));
        }
    }
    return NULL;
}

static sg_error *find_stretches(sg_program *program, const sg_cpu_target *target,
                                const sg_compile_options *options) {
    SG_TRY(sg_find_stretches(target, program->schedule, program->tasks, &program->stretches));
    for (int32_t i = 0; program->stretches && i < program->schedule->step_count; i++)
        if (program->stretches[i])
            program->private_threads =
                (int)sg_max(program->private_threads, program->stretches[i]->work.threads);
    program->shares_cores |= options->shares_cores && program->stretches;
    return NULL;
}

static sg_error *write_report(sg_program *program) {
    const sg_schedule *schedule = program->schedule;
    sg_step_report *steps = SG_NEW(&program->arena, sg_step_report, schedule->step_count);
    if (!steps) return sg_out_of_memory();
    size_t own_bytes = sg_arena_bytes(&program->arena) + sg_schedule_bytes(schedule) +
                       program->task_capacity * sizeof(sg_cpu_task);
    for (int32_t i = 0; i < schedule->step_count; i++) {
        const sg_step *step = &schedule->steps[i];
        double flops = sg_step_flops(schedule->ir, step);
        steps[i] = (sg_step_report){step->node->source,
                                    sg_prim_name(step->node->prim),
                                    program->tasks[i].implementation,
                                    flops,
                                    sg_step_bytes(step),
                                    sg_step_sources(&program->arena, schedule->ir, step)};
        if (!steps[i].sources) return sg_out_of_memory();
        own_bytes += program->tasks[i].outside_bytes;
    }
    size_t arena_bytes =
        sg_bytes_add(schedule->arena_bytes, (size_t)(program->private_bytes * program->private_threads));
    program->report = (sg_program_report){schedule->step_count, steps, arena_bytes, own_bytes};
    return NULL;
}

static sg_error *build_program(sg_device *device, const sg_ir *ir, const sg_compile_options *options,
                               sg_program *program) {
    sg_cpu_winners winners = {ir, options, device->simd};
    compilation c = {{{&program->arena, device->simd, options->threads},
                      sg_cpu_costs_of(device->simd),
                      ir,
                      options->weights,
                      .bf16 = options->precision == SG_PRECISION_BF16,
                      .switched_off = options->switched_off,
                      .budget = options->budget,
                      .deadline = options->deadline,
                      .kernels = options->kernels,
                      .winners = &winners,
                      .narrow = device->narrow,
                      .page_times = &(sg_page_times){.small_ms = 0}},
                     program,
                     options};
    sg_policy policy = sg_cpu_policy(&c.planner);
    policy.scratch_bytes = add_task;
    sg_error *error = options->tune ? sg_cpu_tune(&c.planner, options) : NULL;
    if (!error) error = sg_schedule_create(ir, &policy, &program->schedule);
    sg_error *unkept = sg_cpu_winners_close(&winners);
    if (error)
        sg_error_free(unkept);
    else
        error = unkept;
    if (!error) error = fetch_constants(program, &c.planner);
    if (!error) error = find_stretches(program, &c.planner.target, options);
    if (!error) error = write_report(program);
    if (!error) error = sg_dump_program(options->dump, program->schedule, &program->report);
    return error;
}

static sg_error *compile(sg_device *device, const sg_ir *ir, const sg_compile_options *options,
                         sg_program **compiled) {
    /* A few tiles fit an L3 cache. They do not follow the threads, since results must not. */
    sg_tiling tiling = {.large_elements = 6 << 20, .tile_elements = 1 << 20};
    sg_program *program = calloc(1, sizeof *program);
    *compiled = NULL;
    if (!program) return sg_out_of_memory();
    sg_error *error = options->switched_off & SG_SWITCH_TILE_LAYERS
                          ? NULL
                          : sg_tile_layers(ir, tiling, options->deadline, &program->tiled);
    if (!error) error = build_program(device, program->tiled ? program->tiled : ir, options, program);
    if (error)
        free_program(program);
    else
        *compiled = program;
    return error;
}

static const sg_program_report *report(const sg_program *program) {
    return &program->report;
}

static sg_error *create_stream(sg_device *device, sg_stream **stream) {
    (void)device;
    *stream = calloc(1, sizeof **stream);
    return *stream ? NULL : sg_out_of_memory();
}

static void free_stream(sg_stream *stream) {
    if (!stream) return;
    sg_host_release(NULL, stream->arena);
    free(stream);
}

static void free_instance(sg_instance *instance) {
    free(instance);
}

static void release_arena(sg_stream *stream) {
    sg_host_release(NULL, stream->arena);
    stream->arena = NULL;
}

static void set_deadline(sg_stream *stream, const sg_deadline *deadline) {
    stream->deadline = deadline;
}

/* The old arena goes first, as both may not fit. */
static sg_error *grow_arena(sg_stream *stream, size_t bytes) {
    if (stream->arena && bytes <= stream->arena_bytes) return NULL;
    void *larger;
    release_arena(stream);
    SG_TRY(sg_host_allocate(NULL, bytes, &larger));
    stream->arena = larger;
    stream->arena_bytes = bytes;
    return NULL;
}

static sg_error *instantiate(sg_stream *stream, const sg_program *program, sg_instance **made) {
    *made = NULL;
    SG_TRY(grow_arena(stream, program->report.arena_bytes));
    *made = malloc(sizeof **made);
    if (!*made) return sg_out_of_memory();
    **made = (sg_instance){stream, program};
    return NULL;
}

static sg_error *run(sg_instance *instance, const void *const *inputs, void *const *outputs,
                     double *step_ms) {
    const sg_program *program = instance->program;
    SG_TRY(grow_arena(instance->stream, program->report.arena_bytes));
    return sg_cpu_execute(program, &(sg_cpu_memory){instance->stream->arena, inputs, outputs},
                          instance->stream->deadline, step_ms);
}

const sg_backend sg_cpu_backend = {
    .name = "cpu",
    .memory = SG_MEMORY_HOST,
    .passes = SG_PASS_ALL & ~SG_PASS_HOIST_RNN_INPUT, /* both RNN kernels do that themselves */
    .open = open_device,
    .close = close_device,
    .describe = describe,
    .check_kernels = check_kernels,
    .precision_lack = precision_lack,
    .compile = compile,
    .report = report,
    .free_program = free_program,
    .create_stream = create_stream,
    .free_stream = free_stream,
    .instantiate = instantiate,
    .free_instance = free_instance,
    .release_arena = release_arena,
    .run = run,
    .copy = sg_host_copy,
    .finish = sg_host_finish,
    .copy_rows = sg_host_copy_rows,
    .clear = sg_host_clear,
    .set_deadline = set_deadline,
    .allocate = sg_host_allocate,
    .release = sg_host_release,
};
