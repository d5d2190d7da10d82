#include "schedule_checker.h"

#include <stdlib.h>

#include "codegen/schedule/views.h"
#include "ir/emit.h"
#include "ir/interpreter.h"
#include "support/testing.h"

/* Check reports every assertion that passes to its parent process, which is too slow for inner loops. */
#define REQUIRE(condition, ...) \
    do { \
        if (!(condition)) ck_abort_msg(__VA_ARGS__); \
    } while (0)

static void *zeroed(sg_arena *arena, int64_t count, size_t size) {
    void *memory = sg_arena_alloc(arena, (size_t)count, size);
    REQUIRE(memory, "out of memory");
    return memory;
}

/* Row `later` says which steps it follows. */
static const bool *const *ancestry(const sg_schedule *schedule, sg_arena *arena) {
    bool **follows = zeroed(arena, schedule->step_count, sizeof *follows);
    for (int32_t s = 0; s < schedule->step_count; s++) {
        const sg_step *step = &schedule->steps[s];
        follows[s] = zeroed(arena, schedule->step_count, sizeof **follows);
        for (int32_t i = 0; i < step->after_count; i++) {
            int32_t other = step->after[i];
            REQUIRE(other >= 0 && other < s, "step %d waits for %d", s, other);
            REQUIRE(!follows[s][other] || s - other > 900, "step %d's wait for %d is implied", s, other);
            for (int32_t k = 0; k <= other; k++) follows[s][k] |= k == other || follows[other][k];
        }
    }
    return (const bool *const *)follows;
}

bool must_follow(const sg_schedule *schedule, int32_t earlier, int32_t later) {
    sg_arena arena = {0};
    bool follows = ancestry(schedule, &arena)[later][earlier];
    sg_arena_release(&arena);
    return follows;
}

static int32_t view_count(const sg_step *step) {
    return step->input_count + step->output_count;
}

static const sg_view *view_at(const sg_step *step, int32_t i) {
    return i < step->input_count ? &step->inputs[i] : &step->outputs[i - step->input_count];
}

static void check_bounds(const sg_schedule *schedule, const sg_view *view, int32_t s) {
    int64_t lowest = view->offset, highest = view->offset;
    for (int axis = 0; axis < view->shape.rank; axis++)
        *(view->stride[axis] < 0 ? &lowest : &highest) += (view->shape.dim[axis] - 1) * view->stride[axis];
    REQUIRE(lowest >= 0 &&
                (size_t)(highest + 1) * sg_dtype_size(view->dtype) <= schedule->buffers[view->buffer].bytes,
            "step %d leaves buffer %d", s, view->buffer);
}

static void check_need(const sg_view *view, const sg_need *need, int32_t s) {
    REQUIRE(sg_view_meets(view, &(sg_need){need->layout}), "step %d lacks layout %d", s, need->layout);
    REQUIRE(!need->dtype || need->dtype == view->dtype, "step %d lacks a dtype", s);
    if (need->layout < SG_LAYOUT_UNIT_CHANNELS || need->alignment == 0) return;
    int unaligned = 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        unaligned += view->stride[axis] % need->alignment != 0;
    REQUIRE(unaligned <= 1 && view->offset % need->alignment == 0, "step %d is not aligned", s);
}

static void check_views(const sg_schedule *schedule, const sg_policy *policy, int32_t s) {
    const sg_step *step = &schedule->steps[s];
    sg_need needs[32] = {0};
    if (policy->needs && (step->output_count == 0 || step->outputs[0].value != SG_NO_VALUE))
        policy->needs(policy->context, schedule->ir, step->node, needs, needs + step->input_count);
    for (int32_t i = 0; i < view_count(step); i++) {
        const sg_view *view = view_at(step, i);
        if (view->buffer == SG_NO_BUFFER || sg_shape_count(&view->shape) == 0) continue;
        sg_buffer_kind kind = schedule->buffers[view->buffer].kind;
        REQUIRE(i < step->input_count || kind == SG_BUFFER_ARENA || kind == SG_BUFFER_OUTPUT,
                "step %d writes an input", s);
        check_bounds(schedule, view, s);
        if (!needs[i].packed || kind != SG_BUFFER_CONSTANT) check_need(view, &needs[i], s);
    }
}

typedef struct buffer_use {
    int32_t buffer, step;
} buffer_use;

static bool share_memory(const sg_buffer *a, const sg_buffer *b) {
    return a->kind == SG_BUFFER_ARENA && b->kind == SG_BUFFER_ARENA && a->bytes > 0 && b->bytes > 0 &&
           a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

static bool overwrites(const sg_schedule *schedule, buffer_use old, buffer_use new) {
    const sg_step *step = &schedule->steps[new.step];
    return old.step == new.step && step->overwritten_input >= 0 &&
           step->inputs[step->overwritten_input].buffer == old.buffer &&
           step->outputs[0].buffer == new.buffer &&
           schedule->buffers[old.buffer].offset == schedule->buffers[new.buffer].offset;
}

static void check_sharing(const sg_schedule *schedule, sg_arena *arena) {
    const bool *const *follows = ancestry(schedule, arena);
    int64_t count = 0;
    for (int32_t s = 0; s < schedule->step_count; s++) count += view_count(&schedule->steps[s]) + 1;
    buffer_use *uses = zeroed(arena, count, sizeof *uses);
    int64_t *birth = zeroed(arena, schedule->buffer_count, sizeof *birth);
    count = 0;
    for (int32_t s = 0; s < schedule->step_count; s++) {
        const sg_step *step = &schedule->steps[s];
        for (int32_t i = 0; i <= view_count(step); i++) {
            int32_t buffer = i < view_count(step) ? view_at(step, i)->buffer : step->scratch;
            if (buffer == SG_NO_BUFFER) continue;
            uses[count++] = (buffer_use){buffer, s};
            if (birth[buffer] == 0) birth[buffer] = count;
        }
    }
    for (const buffer_use *old = uses; old < uses + count; old++) {
        for (const buffer_use *new = uses; new < uses + count; new ++) {
            if (birth[old->buffer] >= birth[new->buffer] ||
                !share_memory(&schedule->buffers[old->buffer], &schedule->buffers[new->buffer]))
                continue;
            REQUIRE(follows[new->step][old->step] || overwrites(schedule, *old, *new),
                    "step %d may use buffer %d while step %d uses buffer %d", new->step, new->buffer,
                    old->step, old->buffer);
        }
    }
}

void check_schedule(const sg_schedule *schedule, const sg_policy *policy) {
    for (const sg_buffer *buffer = schedule->buffers; buffer < schedule->buffers + schedule->buffer_count;
         buffer++)
        REQUIRE(buffer->kind != SG_BUFFER_ARENA ||
                    (buffer->offset + buffer->bytes <= schedule->arena_bytes &&
                     buffer->offset % sg_max(1, (int64_t)policy->buffer_alignment) == 0),
                "a buffer lies at %zu", buffer->offset);
    for (int32_t s = 0; s < schedule->step_count; s++) check_views(schedule, policy, s);
    sg_arena arena = {0};
    check_sharing(schedule, &arena);
    sg_arena_release(&arena);
}

typedef struct machine {
    sg_arena arena;
    const sg_schedule *schedule;
    const bool *const *follows;
    char **data;         /* by buffer */
    int32_t **writer_of; /* by buffer and byte: 1 + the step, or 0 */
} machine;

static void *dense(machine *m, const sg_type *type) {
    return zeroed(&m->arena, sg_shape_count(&type->shape), sg_dtype_size(type->dtype));
}

static sg_type logical_type(const machine *m, const sg_view *view) {
    return view->value == SG_NO_VALUE ? (sg_type){view->dtype, view->shape}
                                      : *sg_ir_type(m->schedule->ir, view->value);
}

/* Moves elements between a view and their dense form. */
static void transfer(machine *m, int32_t s, const sg_view *view, void *elements, bool writes) {
    sg_dtype dtype = logical_type(m, view).dtype;
    sg_buffer_kind kind = m->schedule->buffers[view->buffer].kind;
    for (int64_t i = 0; i < sg_shape_count(&view->shape); i++) {
        int64_t at = view->offset, rest = i;
        for (int axis = view->shape.rank - 1; axis >= 0; rest /= view->shape.dim[axis--])
            at += rest % view->shape.dim[axis] * view->stride[axis];
        int32_t *writer = &m->writer_of[view->buffer][at * (int64_t)sg_dtype_size(view->dtype)];
        REQUIRE(*writer ? m->follows[s][*writer - 1]
                        : writes || kind == SG_BUFFER_INPUT || kind == SG_BUFFER_CONSTANT,
                "step %d does not follow the writer, %d, of element %ld", s, *writer - 1, (long)i);
        char *data = m->data[view->buffer];
        if (writes) {
            sg_number_store(view->dtype, data, at,
                            sg_number_cast(sg_number_load(dtype, elements, i), dtype, view->dtype));
            *writer = s + 1;
        } else {
            sg_number_store(dtype, elements, i,
                            sg_number_cast(sg_number_load(view->dtype, data, at), view->dtype, dtype));
        }
    }
}

static void run_step(machine *m, int32_t s) {
    const sg_step *step = &m->schedule->steps[s];
    sg_builder *b = NULL;
    ASSERT_OK(sg_builder_create(&b));
    sg_value operands[32], results[3];
    const void *inputs[32];
    void *outputs[3];
    int input_count = 0;
    for (int32_t i = 0; i < step->input_count; i++) {
        operands[i] = SG_NO_VALUE;
        if (step->inputs[i].buffer == SG_NO_BUFFER) continue;
        sg_type type = logical_type(m, &step->inputs[i]);
        void *elements = dense(m, &type);
        transfer(m, s, &step->inputs[i], elements, false);
        inputs[input_count++] = elements;
        operands[i] = sg_input(b, &type);
    }
    sg_node node = *step->node;
    node.inputs = operands;
    sg_type given = step->output_count > 0 ? logical_type(m, &step->outputs[0]) : (sg_type){0};
    sg_value first = sg_emit(b, &node, &given);
    for (int32_t i = 0; i < step->output_count; i++) {
        sg_type type = logical_type(m, &step->outputs[i]);
        results[i] = first + i;
        outputs[i] = dense(m, &type);
    }
    sg_ir *alone = NULL;
    ASSERT_OK(sg_builder_finish(b, results, step->output_count, &alone));
    ASSERT_OK(sg_interpret(alone, inputs, outputs));
    sg_ir_free(alone);
    if (step->scratch != SG_NO_BUFFER)
        memset(m->data[step->scratch], 0xff, m->schedule->buffers[step->scratch].bytes);
    for (int32_t i = 0; i < step->output_count; i++) transfer(m, s, &step->outputs[i], outputs[i], true);
}

static void load_buffers(machine *m, const void **inputs, void **outputs) {
    const sg_ir *ir = m->schedule->ir;
    char *arena = zeroed(&m->arena, (int64_t)m->schedule->arena_bytes, 1);
    for (int32_t n = 0; n < m->schedule->buffer_count; n++) {
        const sg_buffer *buffer = &m->schedule->buffers[n];
        m->writer_of[n] = zeroed(&m->arena, (int64_t)buffer->bytes, sizeof **m->writer_of);
        void *data = buffer->kind == SG_BUFFER_ARENA ? arena + buffer->offset
                                                     : zeroed(&m->arena, (int64_t)buffer->bytes, 1);
        m->data[n] = memset(data, 0xff, buffer->bytes);
        if (buffer->kind == SG_BUFFER_OUTPUT) outputs[buffer->index] = data;
        if (buffer->kind == SG_BUFFER_INPUT) {
            const sg_type *type = sg_ir_type(ir, ir->inputs[buffer->index]);
            for (int64_t i = 0; i < sg_shape_count(&type->shape); i++)
                sg_number_store(
                    type->dtype, data, i,
                    sg_number_from_double((double)(sg_hash_int((sg_hash){n, 0}, i).low % 7), type->dtype));
            inputs[buffer->index] = data;
        }
        if (buffer->kind == SG_BUFFER_CONSTANT) {
            sg_ir *part = NULL;
            ASSERT_OK(sg_ir_extract(ir, NULL, 0, &buffer->index, 1, &part));
            ASSERT_OK(sg_interpret(part, NULL, &data));
            sg_ir_free(part);
        }
    }
}

void check_results(const sg_schedule *schedule) {
    const sg_ir *ir = schedule->ir;
    machine m = {.schedule = schedule};
    m.follows = ancestry(schedule, &m.arena);
    m.data = zeroed(&m.arena, schedule->buffer_count, sizeof *m.data);
    m.writer_of = zeroed(&m.arena, schedule->buffer_count, sizeof *m.writer_of);
    const void **inputs = zeroed(&m.arena, ir->input_count, sizeof *inputs);
    void **outputs = zeroed(&m.arena, ir->output_count, sizeof *outputs);
    void **expected = zeroed(&m.arena, ir->output_count, sizeof *expected);
    load_buffers(&m, inputs, outputs);
    for (int32_t i = 0; i < ir->output_count; i++) expected[i] = dense(&m, sg_ir_type(ir, ir->outputs[i]));
    ASSERT_OK(sg_interpret(ir, inputs, expected));
    for (int32_t s = 0; s < schedule->step_count; s++) run_step(&m, s);
    for (int32_t i = 0; i < ir->output_count; i++) {
        size_t bytes = 0;
        ASSERT_OK(sg_type_bytes(sg_ir_type(ir, ir->outputs[i]), &bytes));
        REQUIRE(outputs[i] && memcmp(outputs[i], expected[i], bytes) == 0, "output %d differs", i);
    }
    sg_arena_release(&m.arena);
}
