/* Seeded random graphs under seeded random policies. Values stay small whole numbers, which every storage
 * dtype holds exactly, so results must match to the bit. */
#include <stdlib.h>

#include "ir/emit.h"
#include "schedule_checker.h"
#include "support/testing.h"

enum { BATCHES = 8, GRAPHS_PER_BATCH = 120, MOST_VALUES = 200, MOST_ELEMENTS = 250 };

typedef struct generator {
    sg_hash state;
    sg_builder *b;
    int count;
    sg_value values[MOST_VALUES];
} generator;

static int below(sg_hash *state, int64_t limit) {
    *state = sg_hash_int(*state, 1);
    return (int)(state->low % (uint64_t)limit);
}

static int roll(generator *g, int64_t limit) {
    return below(&g->state, limit);
}

/* Mostly a recent one, so that chains form and values die. */
static sg_value any_value(generator *g) {
    return g->values[g->count - 1 - roll(g, roll(g, 3) ? sg_min(g->count, 3) : g->count)];
}

static sg_value small(generator *g, sg_value x) {
    return sg_with_scalar(g->b, SG_FN_MOD, x, 7);
}

static sg_value constant(generator *g, sg_dtype dtype, sg_shape shape) {
    return small(
        g, sg_cast(g->b, sg_reshape(g->b, sg_iota(g->b, SG_FLOAT32, sg_shape_count(&shape)), shape), dtype));
}

/* A value of this shape and of x's dtype: an existing one, a new input or a constant. */
static sg_value partner(generator *g, sg_value x, sg_shape shape) {
    sg_dtype dtype = sg_dtype_of(g->b, x);
    for (int tries = 0; tries < 8; tries++) {
        sg_value other = any_value(g);
        if (sg_count_of(g->b, other) == sg_shape_count(&shape))
            return sg_cast(g->b, sg_reshape(g->b, other, shape), dtype);
    }
    if (roll(g, 3) == 0) return constant(g, dtype, shape);
    sg_value input = sg_input(g->b, &(sg_type){dtype, shape});
    return roll(g, 2) ? input : small(g, sg_add(g->b, input, input));
}

static sg_shape random_slice(generator *g, sg_shape shape, sg_slice_attrs *slice) {
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t dim = shape.dim[axis], step = roll(g, 4) ? 1 : 2,
                begin = dim > 0 && roll(g, 3) == 0 ? roll(g, dim) : 0;
        shape.dim[axis] = roll(g, 60) ? sg_ceil_div(dim - begin, step) : 0;
        bool reversed = dim > 0 && roll(g, 6) == 0;
        slice->begin[axis] = reversed ? dim - 1 - begin : begin;
        slice->step[axis] = reversed ? -step : step;
    }
    return shape;
}

static sg_shape random_factors(generator *g, int64_t count) {
    sg_shape shape = {.rank = 2 + roll(g, 3)};
    for (int axis = 0; axis < shape.rank - 1; axis++) {
        int64_t dim = 1 + roll(g, 6);
        while (count % dim != 0) dim--;
        shape.dim[axis] = dim;
        count /= dim;
    }
    shape.dim[shape.rank - 1] = count;
    return shape;
}

static sg_value random_view(generator *g, sg_value x, sg_shape shape, int axis) {
    sg_slice_attrs slice = {0};
    switch (roll(g, 4)) {
    case 0: return sg_move_axis(g->b, x, axis, roll(g, shape.rank));
    case 1: return sg_reshape(g->b, x, random_factors(g, sg_shape_count(&shape)));
    case 2: shape = random_slice(g, shape, &slice); return sg_slice(g->b, x, &slice, shape);
    default:
        if (shape.dim[axis] == 1) shape.dim[axis] = 3;
        return sg_broadcast(g->b, x, shape);
    }
}

/* Rows of x, mostly in their order. */
static sg_value random_rows(generator *g, sg_value x, sg_shape shape, int axis) {
    sg_value rows[5];
    if (shape.dim[axis] == 0) return x;
    for (size_t i = 0; i < SG_COUNT_OF(rows); i++)
        rows[i] = sg_slice_axis(g->b, x, axis, roll(g, 4) ? (int64_t)i % shape.dim[axis] : 0, 1);
    return sg_concat(g->b, rows, SG_COUNT_OF(rows), roll(g, shape.rank));
}

static sg_value random_assembly(generator *g, sg_value x, sg_shape shape, int axis) {
    sg_slice_attrs slice = {0};
    int64_t before[SG_MAX_RANK] = {0}, after[SG_MAX_RANK] = {0};
    switch (roll(g, 5)) {
    case 2: return random_rows(g, x, shape, axis);
    case 0:
        before[axis] = roll(g, 3);
        after[roll(g, shape.rank)] = roll(g, 3);
        return sg_pad(g->b, x, before, after, 5);
    case 1: shape = random_slice(g, shape, &slice); return sg_update(g->b, x, &slice, partner(g, x, shape));
    default: break;
    }
    sg_value parts[3] = {x, partner(g, x, shape)};
    shape.dim[axis] = roll(g, 4);
    parts[2] = partner(g, x, shape);
    int first = roll(g, 2);
    return sg_concat(g->b, parts + first, 3 - first, axis);
}

static sg_value random_computation(generator *g, sg_value x, sg_shape shape, int axis) {
    switch (roll(g, 7)) {
    case 0:
        return sg_reduce(g->b, SG_REDUCE_MAX, sg_concat(g->b, (sg_value[]){x, x}, 2, axis),
                         shape.dim[axis] ? SG_AXIS(axis) : 0);
    case 1: return sg_sort(g->b, x, axis, true, shape.dim[axis]).values;
    case 2: return sg_cast(g->b, x, roll(g, 3) ? SG_FLOAT32 : SG_FLOAT16);
    case 3: return shape.dim[axis] ? sg_gather(g->b, x, partner(g, x, shape), axis) : x;
    case 4:
        if (shape.dim[shape.rank - 1] > 50) return x;
        shape.dim[shape.rank - 2] = shape.dim[shape.rank - 1];
        shape.dim[shape.rank - 1] = 1 + roll(g, 4);
        return small(g, sg_matmul(g->b, x, partner(g, x, shape)));
    default: return small(g, sg_add(g->b, x, partner(g, x, shape)));
    }
}

static sg_ir *random_graph(int seed) {
    generator g = {.state = {(uint64_t)seed, 0}};
    ASSERT_OK(sg_builder_create(&g.b));
    g.values[g.count++] = sg_input(g.b, &(sg_type){SG_FLOAT32, random_factors(&g, 48)});
    for (int size = seed % 20 ? 2 + roll(&g, 25) : MOST_VALUES; g.count < size;) {
        sg_value x = any_value(&g);
        sg_shape shape = sg_shape_of(g.b, x);
        int axis = roll(&g, shape.rank), kind = roll(&g, 3);
        if (sg_shape_count(&shape) > MOST_ELEMENTS)
            x = g.values[0];
        else
            x = (kind == 0   ? random_view
                 : kind == 1 ? random_assembly
                             : random_computation)(&g, x, shape, axis);
        g.values[g.count++] = x;
    }
    sg_value outputs[12];
    int count = 1 + roll(&g, seed % 20 ? 4 : (int64_t)SG_COUNT_OF(outputs));
    for (int i = 0; i < count; i++) outputs[i] = any_value(&g);
    sg_ir *ir = NULL;
    ASSERT_OK(sg_builder_finish(g.b, outputs, count, &ir));
    return ir;
}

static void random_needs(void *context, const sg_ir *ir, const sg_node *node, sg_need *inputs,
                         sg_need *outputs) {
    int seed = *(const int *)context;
    sg_hash state = {(uint64_t)seed, (uint64_t)(node - ir->nodes)};
    for (int32_t i = 0; i < node->input_count + node->output_count; i++) {
        bool is_input = i < node->input_count;
        sg_need *need = is_input ? &inputs[i] : &outputs[i - node->input_count];
        sg_value value = is_input ? node->inputs[i] : node->first_output + i - node->input_count;
        if (below(&state, 1 + seed % 5) != 0) continue;
        need->layout = (sg_layout)below(&state, SG_LAYOUT_UNIT_LAST + 1);
        need->alignment = 2 * below(&state, 3);
        need->packed = ir->values[value].constant && below(&state, 4) == 0;
        need->overwritable = is_input && below(&state, 2);
        if (sg_dtype_is_float(sg_ir_type(ir, value)->dtype) && below(&state, 3) == 0)
            need->dtype = below(&state, 2) ? SG_FLOAT16 : SG_FLOAT32;
    }
}

static sg_error *random_scratch(void *context, const sg_ir *ir, const sg_step *step, size_t *bytes) {
    (void)context;
    (void)ir;
    *bytes = (size_t)(step->outputs[0].buffer % 3 * 100);
    return NULL;
}

START_TEST(schedules_compute_what_the_ir_means) {
    for (int seed = _i * GRAPHS_PER_BATCH; seed < (_i + 1) * GRAPHS_PER_BATCH; seed++) {
        sg_ir *ir = random_graph(seed);
        const sg_policy policy = {.context = &seed,
                                  .needs = seed % 7 ? random_needs : NULL,
                                  .scratch_bytes = random_scratch,
                                  .narrow_storage = seed % 3 ? SG_DTYPE_UNKNOWN : SG_FLOAT16,
                                  .concurrent = seed % 11 % 2,
                                  .divides_buffers = seed % 13 % 2,
                                  .buffer_alignment = 32};
        sg_schedule *schedule = NULL;
        ASSERT_OK(sg_schedule_create(ir, &policy, &schedule));
        check_schedule(schedule, &policy);
        check_results(schedule);
        sg_schedule_free(schedule);
        sg_ir_free(ir);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, schedules_compute_what_the_ir_means, 0, BATCHES);
}
