#include "generator.h"

#include <math.h>

#include "ir/scalar_math.h"
#include "support/testing.h"

int64_t draw(generator *g, int64_t low, int64_t high) {
    return low + (int64_t)(sg_scramble(g->state++) % (uint64_t)(high - low + 1));
}

bool one_in(generator *g, int n) {
    return draw(g, 1, n) == 1;
}

sg_dtype draw_dtype(generator *g) {
    return one_in(g, 2) ? SG_FLOAT32 : (sg_dtype)draw(g, SG_FLOAT32, SG_BOOL);
}

int64_t draw_dim(generator *g) {
    return one_in(g, 60) ? 0 : one_in(g, 6) ? draw(g, 7, 35) : draw(g, 1, 6);
}

int draw_axis(generator *g, term x) {
    return (int)draw(g, 0, sg_rank_of(g->b, x.value) - 1);
}

sg_shape draw_factors(generator *g, int64_t count, int rank) {
    sg_shape shape = {rank};
    for (int i = 0; i < rank; i++) shape.dim[i] = count ? 1 : draw(g, 1, 3);
    if (count == 0) shape.dim[draw(g, 0, rank - 1)] = 0;
    for (int64_t prime = 2; count > 1; prime++)
        for (; count % prime == 0; count /= prime) shape.dim[draw(g, 0, rank - 1)] *= prime;
    return shape;
}

/* ---- Sources ---- */

static sg_tensor *draw_tensor(generator *g, sg_dtype dtype, sg_shape shape) {
    sg_tensor *tensor;
    ASSERT_OK(sg_tensor_allocate(&(sg_type){dtype, shape}, &tensor));
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) {
        int64_t number = dtype == SG_BOOL ? draw(g, 0, 1) : draw(g, -8, 8);
        sg_tensor_set(tensor, i, sg_dtype_is_float(dtype) ? (double)number / 4 : (double)number);
        if (sg_dtype_is_integer(dtype) && one_in(g, 16))
            sg_number_store(dtype, tensor->data, i,
                            one_in(g, 2) ? sg_dtype_lowest(dtype) : sg_dtype_highest(dtype));
    }
    return tensor;
}

term constant_term(generator *g, sg_dtype dtype, sg_shape shape) {
    sg_tensor *tensor = draw_tensor(g, dtype, shape);
    term x = {sg_constant(g->b, dtype, shape, tensor->data), 2, 0, 2};
    sg_tensor_free(tensor);
    return x;
}

static term source_term(generator *g, sg_dtype dtype, sg_shape shape) {
    tensors *inputs = &g->graph->inputs;
    if (one_in(g, 5) || inputs->count == MOST_TENSORS) return constant_term(g, dtype, shape);
    inputs->at[inputs->count++] = draw_tensor(g, dtype, shape);
    return (term){sg_input(g->b, &(sg_type){dtype, shape}), 2, 0, 2};
}

term fresh_term(generator *g, sg_dtype dtype, sg_shape shape) {
    if (shape.rank == 0 || !one_in(g, 3)) return source_term(g, dtype, shape);
    int axis = (int)draw(g, 0, shape.rank - 1), last = shape.rank - 1, kind = (int)draw(g, 0, 3);
    sg_shape stored = shape;
    stored.dim[axis] = kind == 0   ? shape.dim[last]
                       : kind == 1 ? shape.dim[axis] + 3
                       : kind == 2 ? 1
                                   : shape.dim[axis];
    if (kind == 0) stored.dim[last] = shape.dim[axis];
    term x = source_term(g, dtype, stored);
    switch (kind) {
    case 0: return moved(x, sg_swap_axes(g->b, x.value, axis, last));
    case 1: return moved(x, sg_slice_axis(g->b, x.value, axis, 1, shape.dim[axis]));
    case 2: return moved(x, sg_broadcast(g->b, x.value, shape));
    default: return moved(x, sg_reverse(g->b, x.value, SG_AXIS(axis)));
    }
}

term partner_term(generator *g, sg_dtype dtype, sg_shape shape) {
    for (int i = g->count - 1; i >= 0; i--) {
        term x = g->terms[i];
        if (sg_dtype_of(g->b, x.value) != dtype || sg_count_of(g->b, x.value) != sg_shape_count(&shape) ||
            one_in(g, 2))
            continue;
        g->read[i] = true;
        return moved(x, sg_reshape(g->b, x.value, shape));
    }
    for (int i = 0; i < shape.rank; i++)
        if (one_in(g, 4)) shape.dim[i] = 1;
    return fresh_term(g, dtype, shape);
}

term floating(generator *g, term x) {
    if (sg_dtype_is_float(sg_dtype_of(g->b, x.value))) return x;
    sg_value small = sg_with_scalar(g->b, SG_FN_AND, x.value, 3);
    return (term){sg_cast(g->b, small, SG_FLOAT32), 3};
}

term exact(generator *g, term x) {
    if (x.error == 0) return x;
    keep_term(g, x);
    return fresh_term(g, sg_dtype_of(g->b, x.value), sg_shape_of(g->b, x.value));
}

term with_rank(generator *g, term x, int rank) {
    if (sg_rank_of(g->b, x.value) == rank) return x;
    return moved(x, sg_reshape(g->b, x.value, draw_factors(g, sg_count_of(g->b, x.value), rank)));
}

term with_elements(generator *g, term x) {
    if (sg_count_of(g->b, x.value) > 0) return x;
    keep_term(g, x);
    return fresh_term(g, sg_dtype_of(g->b, x.value), draw_factors(g, 120, sg_rank_of(g->b, x.value)));
}

/* ---- Error bounds ---- */

term rounded(generator *g, term x, double roundings) {
    sg_dtype dtype = sg_dtype_of(g->b, x.value);
    if (!sg_dtype_is_float(dtype)) return (term){x.value};
    int digits = dtype == SG_FLOAT64 ? 53 : dtype == SG_FLOAT32 ? 24 : dtype == SG_FLOAT16 ? 11 : 8;
    if (x.error == 0 && x.bits <= 14 && ldexp(x.bound, x.bits) <= ldexp(1, digits)) return x;
    /* Narrow dtypes are computed in float32 and rounded once. The last term covers underflow. */
    x.error +=
        x.bound * (ldexp(roundings, -(int)sg_max(digits, 24)) + ldexp(1, -digits)) + ldexp(1, -2 * digits);
    x.bits = INEXACT;
    return x;
}

term moved(term x, sg_value value) {
    x.value = value;
    return x;
}

term merged(term x, term y, sg_value value) {
    return (term){value, fmax(x.bound, y.bound), fmax(x.error, y.error), (int)sg_max(x.bits, y.bits)};
}

term summed(generator *g, term x, int64_t count, sg_value value) {
    return rounded(g, (term){value, x.bound * (double)count, x.error * (double)count, x.bits}, (double)count);
}

term multiplied(generator *g, term x, term y, int64_t count, sg_value value) {
    double error = x.error * y.bound + y.error * x.bound + x.error * y.error;
    return summed(g, (term){value, x.bound * y.bound, error, x.bits + y.bits}, count, value);
}

term added(generator *g, term x, term y, sg_value value) {
    return rounded(g, (term){value, x.bound + y.bound, x.error + y.error, (int)sg_max(x.bits, y.bits)}, 1);
}

/* ---- The graph ---- */

/* Others stay available as outputs only. */
static bool is_usable(const generator *g, term x) {
    return x.bound <= 400 && x.error <= 0.02 * x.bound && sg_count_of(g->b, x.value) <= 3000;
}

void keep_term(generator *g, term x) {
    bool may_overflow = sg_dtype_of(g->b, x.value) == SG_FLOAT16 && x.bound > 60000;
    if (g->count < MOST_TERMS && !may_overflow) g->terms[g->count++] = x;
}

static term pick_term(generator *g) {
    int i = one_in(g, 5) ? (int)draw(g, -1, g->count - 1) : g->count - 1;
    if (i >= 0 && is_usable(g, g->terms[i])) {
        g->read[i] = true;
        return g->terms[i];
    }
    sg_shape shape = {(int)(one_in(g, 20) ? 0 : draw(g, 1, 4))};
    do
        for (int k = 0; k < shape.rank; k++) shape.dim[k] = draw_dim(g);
    while (sg_shape_count(&shape) > 2000);
    return fresh_term(g, draw_dtype(g), shape);
}

static const struct {
    move *make;
    int weight;
} moves[] = {
    {move_arithmetic, 8}, {move_affine, 9},    {move_curve, 9},     {move_gelu, 1},     {move_step, 3},
    {move_select, 2},     {move_cast, 3},      {move_random, 1},    {move_check, 1},    {move_reshape, 6},
    {move_permute, 6},    {move_broadcast, 2}, {move_slice, 4},     {move_pad, 2},      {move_concat, 3},
    {move_unrolled, 2},   {move_update, 1},    {move_gather, 2},    {move_scatter, 1},  {move_reduce, 4},
    {move_order, 2},      {move_softmax, 1},   {move_normalize, 2}, {move_matmul, 4},   {move_siblings, 1},
    {move_attention, 2},  {move_conv, 7},      {move_pool, 2},      {move_resample, 1}, {move_roi_pool, 1},
    {move_rnn, 2},        {move_nms, 1},       {move_control, 2},
};

static move *draw_move(generator *g, bool with_control) {
    for (;;) {
        int64_t i = draw(g, 0, (int64_t)SG_COUNT_OF(moves) - 1);
        if (draw(g, 1, 9) <= moves[i].weight && (with_control || moves[i].make != move_control))
            return moves[i].make;
    }
}

random_ir random_ir_create(uint64_t seed, bool with_control) {
    random_ir graph = {0};
    generator g = {seed << 32, new_builder(), &graph};
    for (int64_t left = draw(&g, 2, 14); left > 0; left--) {
        move *make = draw_move(&g, with_control);
        keep_term(&g, make(&g, pick_term(&g)));
    }
    sg_value outputs[MOST_TERMS];
    int count = 0;
    for (int i = 0; i < g.count; i++) {
        if (g.read[i] && !one_in(&g, 8)) continue;
        graph.tolerances[count] = 2 * g.terms[i].error; /* either side may be off */
        outputs[count++] = g.terms[i].value;
    }
    graph.ir = finish_ir(g.b, outputs, count);
    return graph;
}

void random_ir_free(random_ir *graph) {
    sg_ir_free(graph->ir);
    tensors_free(&graph->inputs);
}
