/* A region is a last layer, its root, and layers before it whose results nothing else reads. Each tile of the
 * root gets its own copy of the region, which also computes the halo that the windows reach into. */
#include "ir/passes/tile_layers.h"

#include <math.h>

#include "ir/describe.h"
#include "ir/passes/rewrite.h"

enum {
    CHANNELS = 1,
    MOST_AXES = 2 + SG_MAX_SPATIAL,
    UNREAD = 0, /* no root is the first value */
    SHARED = -1,
    MOST_COPIES = 1 << 16, /* of nodes */
    CUT_MULTIPLE = 4,      /* suits Winograd's tiles */
    SAVED_FLOPS = 100,     /* take as long as an element's way to memory and back */
};

typedef struct box {
    int64_t begin[MOST_AXES], end[MOST_AXES];
} box;

/* By value. */
typedef struct fact {
    sg_value root; /* of its region; until its node is reached, of its readers */
    double halo[MOST_AXES];
    /* Of a root. */
    sg_value first;
    int64_t largest;
    /* For the tile at hand. */
    box wanted;
    sg_value part;
} fact;

static const sg_shape *shape_of(const sg_ir *ir, sg_value value) {
    return &sg_ir_type(ir, value)->shape;
}

static const sg_window *window_of(const sg_node *node) {
    return node->prim == SG_PRIM_CONV   ? &node->attrs.conv.window
           : node->prim == SG_PRIM_POOL ? &node->attrs.pool.window
                                        : NULL;
}

static int64_t span_of(const sg_window *window, int i) {
    return (window->size[i] - 1) * window->dilation[i] + 1;
}

/* Whether each part of the result follows from a part of the inputs. */
static bool is_local(const sg_ir *ir, const sg_node *node) {
    const sg_window *window = window_of(node);
    bool joins_channels = node->prim == SG_PRIM_CONCAT && node->attrs.along.axis == CHANNELS;
    /* A part that is a view, such as an enlargement, would be copied whole before it is cut. */
    for (int i = 0; joins_channels && i < node->input_count; i++)
        joins_channels = !sg_prim_is_view(sg_ir_producer(ir, node->inputs[i])->prim);
    if (!window && node->prim != SG_PRIM_MAP && !joins_channels) return false;
    const sg_shape *shape = shape_of(ir, node->first_output);
    if (sg_is_constant(ir, node->first_output) || shape->rank < 3 || shape->rank > MOST_AXES ||
        sg_shape_count(shape) == 0)
        return false;
    for (int i = 0; window && i < window->rank; i++)
        if (sg_min(window->pad_begin[i], window->pad_end[i]) < 0 ||
            sg_max(window->pad_begin[i], window->pad_end[i]) >= span_of(window, i))
            return false;
    return !window || (sg_shape_count(shape_of(ir, node->inputs[0])) > 0 &&
                       (node->prim == SG_PRIM_POOL || sg_is_constant(ir, node->inputs[1])));
}

static bool is_weight(const sg_node *node, int input) {
    return node->prim == SG_PRIM_CONV && input == 1;
}

/* ---- Regions ---- */

/* A tile must be worth computing its halo again. */
static bool repays_halo(const sg_ir *ir, const sg_node *node, const fact *own, sg_tiling tiling) {
    const sg_shape *shape = shape_of(ir, node->first_output);
    double pixels = (double)tiling.tile_elements / (double)shape->dim[CHANNELS], growth = 1;
    if ((double)sg_shape_product(shape, 2, shape->rank) <= pixels) return true;
    for (int axis = 2; axis < shape->rank; axis++)
        growth *= 1 + own->halo[axis] / pow(pixels, 1.0 / (shape->rank - 2));
    return (growth - 1) * fmax(sg_node_flops(ir, node) / (double)sg_shape_count(shape), SAVED_FLOPS * 4) <=
           SAVED_FLOPS;
}

static void note_reader(const sg_node *node, int input, const fact *own, fact *read) {
    read->root = read->root == UNREAD || read->root == own->root ? own->root : SHARED;
    const sg_window *window = input == 0 ? window_of(node) : NULL;
    for (int i = 0; i < SG_MAX_SPATIAL; i++) {
        double halo = own->halo[2 + i];
        if (window && i < window->rank)
            halo = (halo - 1) * (double)window->stride[i] + (double)span_of(window, i);
        read->halo[2 + i] = fmax(read->halo[2 + i], halo);
    }
}

static void find_regions(sg_rewrite *rw) {
    const sg_ir *ir = rw->ir;
    sg_tiling tiling = *(const sg_tiling *)rw->context;
    fact *facts = rw->state;
    for (int32_t i = 0; i < ir->output_count; i++) facts[ir->outputs[i]].root = SHARED;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        fact outside = {SHARED},
             *own = rw->live[n] && is_local(ir, node) ? &facts[node->first_output] : &outside;
        for (int i = 0; own == &outside && i < node->output_count; i++)
            facts[node->first_output + i].root = SHARED;
        if (own != &outside) {
            int64_t count = sg_shape_count(shape_of(ir, node->first_output));
            /* A layer that shrinks a large tensor stays with its reader too, with which it may be chained. */
            bool is_large = sg_max(count, window_of(node) ? sg_shape_count(shape_of(ir, node->inputs[0]))
                                                          : 0) >= tiling.large_elements;
            if (own->root <= UNREAD || !is_large || !repays_halo(ir, node, own, tiling))
                *own = (fact){node->first_output};
            facts[own->root].first = node->first_output;
            if (own->root != node->first_output)
                facts[own->root].largest = sg_max(facts[own->root].largest, count);
        }
        for (int i = 0; rw->live[n] && i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE) note_reader(node, i, own, &facts[node->inputs[i]]);
    }
}

/* ---- Tiles ---- */

typedef struct region {
    sg_rewrite *rw;
    fact *facts;
    sg_value root;
    const sg_shape *shape;
    int64_t step[MOST_AXES];
} region;

/* The batch is cut first, since that takes no halo, and then the longest side. Long rows count half. */
static void choose_steps(region *r, double tiles) {
    const sg_shape *shape = r->shape;
    int64_t parts[MOST_AXES] = {sg_min(shape->dim[0], (int64_t)ceil(tiles)), 1, 1, 1, 1};
    for (double count = (double)parts[0]; count < tiles;) {
        int longest = 0;
        double most = 2 * CUT_MULTIPLE;
        for (int axis = 2; axis < shape->rank; axis++) {
            double side = (double)shape->dim[axis] / (double)parts[axis] /
                          (axis > 2 && axis + 1 == shape->rank ? 2 : 1);
            if (side >= most) longest = axis;
            most = fmax(most, side);
        }
        if (!longest) break;
        count += count / (double)parts[longest]++;
    }
    for (int axis = 0; axis < shape->rank; axis++)
        r->step[axis] =
            sg_round_up(sg_ceil_div(shape->dim[axis], parts[axis]), axis > CHANNELS ? CUT_MULTIPLE : 1);
}

/* The part of an input under a part of the result. `cut` gets the padding that remains. */
static box box_of_input(const sg_ir *ir, const sg_node *node, int input, box part, sg_window *cut) {
    const sg_shape *x = shape_of(ir, node->inputs[input]);
    const sg_window *window = input == 0 ? window_of(node) : NULL;
    part.end[CHANNELS] = x->dim[CHANNELS];
    for (int i = 0; window && i < window->rank; i++) {
        int64_t begin = part.begin[2 + i] * window->stride[i] - window->pad_begin[i];
        int64_t end = (part.end[2 + i] - 1) * window->stride[i] - window->pad_begin[i] + span_of(window, i);
        part.begin[2 + i] = sg_max(begin, 0);
        part.end[2 + i] = sg_min(end, x->dim[2 + i]);
        cut->pad_begin[i] = part.begin[2 + i] - begin;
        cut->pad_end[i] = end - part.end[2 + i];
    }
    return part;
}

static void find_wanted(const region *r, box tile) {
    const sg_ir *ir = r->rw->ir;
    for (sg_value v = r->facts[r->root].first; v < r->root; v++) r->facts[v].wanted = (box){0};
    r->facts[r->root].wanted = tile;
    for (sg_value v = r->root; v >= r->facts[r->root].first; v--) {
        const sg_node *node = sg_ir_producer(ir, v);
        for (int i = 0; r->facts[v].root == r->root && i < node->input_count; i++) {
            if (r->facts[node->inputs[i]].root != r->root) continue;
            box read = box_of_input(ir, node, i, r->facts[v].wanted, &(sg_window){0}),
                *all = &r->facts[node->inputs[i]].wanted;
            for (int axis = 0; all->end[0] > 0 && axis < MOST_AXES; axis++) {
                read.begin[axis] = sg_min(read.begin[axis], all->begin[axis]);
                read.end[axis] = sg_max(read.end[axis], all->end[axis]);
            }
            *all = read;
        }
    }
}

static sg_shape shape_of_box(const box *part, int rank) {
    sg_shape shape = {rank};
    for (int axis = 0; axis < rank; axis++) shape.dim[axis] = part->end[axis] - part->begin[axis];
    return shape;
}

/* A broadcast stays one, so that a bias is still seen as such. */
static sg_value part_of(const region *r, sg_value old, box part) {
    sg_builder *b = r->rw->b;
    const fact *own = &r->facts[old];
    bool is_inside = own->root == r->root;
    sg_value x = is_inside ? own->part : sg_unbroadcast(r->rw->fresh, r->rw->renamed[old]);
    sg_shape wanted = shape_of_box(&part, r->shape->rank), distinct = wanted;
    sg_slice_attrs slice = sg_whole_slice();
    for (int axis = 0; axis < wanted.rank; axis++) {
        if (sg_dim_of(b, x, axis) == 1)
            distinct.dim[axis] = 1;
        else
            slice.begin[axis] = part.begin[axis] - (is_inside ? own->wanted.begin[axis] : 0);
    }
    return sg_broadcast(b, sg_slice(b, x, &slice, distinct), wanted);
}

static sg_value copy_layer(const region *r, const sg_node *node, const box *wanted) {
    sg_rewrite *rw = r->rw;
    sg_node copy = *node;
    sg_value *inputs = sg_builder_scratch(rw->b, (size_t)node->input_count, sizeof *inputs);
    if (!inputs) return SG_NO_VALUE;
    sg_builder_set_source(rw->b, node->source);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = is_weight(node, i)
                        ? rw->renamed[node->inputs[i]]
                        : part_of(r, node->inputs[i],
                                  box_of_input(rw->ir, node, i, *wanted, (sg_window *)window_of(&copy)));
    copy.inputs = inputs;
    return sg_emit(
        rw->b, &copy,
        &(sg_type){sg_ir_type(rw->ir, node->first_output)->dtype, shape_of_box(wanted, r->shape->rank)});
}

/* The tile has its extent on the axes before this one. */
static sg_value emit_tiles(const region *r, box tile, int axis) {
    sg_builder *b = r->rw->b;
    if (axis >= r->shape->rank) {
        find_wanted(r, tile);
        for (sg_value v = r->facts[r->root].first; v <= r->root && !sg_builder_failed(b); v++)
            if (r->facts[v].root == r->root)
                r->facts[v].part = copy_layer(r, sg_ir_producer(r->rw->ir, v), &r->facts[v].wanted);
        return r->facts[r->root].part;
    }
    int count = (int)sg_ceil_div(r->shape->dim[axis], r->step[axis]);
    sg_value *parts = sg_builder_scratch(b, (size_t)count, sizeof *parts);
    for (int i = 0; i < count && !sg_builder_failed(b); i++) {
        tile.begin[axis] = i * r->step[axis];
        tile.end[axis] = sg_min(tile.begin[axis] + r->step[axis], r->shape->dim[axis]);
        parts[i] = emit_tiles(r, tile, axis + 1);
    }
    return sg_builder_failed(b) ? SG_NO_VALUE : sg_concat(b, parts, count, axis);
}

static bool replace(sg_rewrite *rw, const sg_node *node) {
    fact *facts = rw->state;
    const sg_tiling *tiling = rw->context;
    sg_value root = node->first_output;
    if (node->output_count != 1 || facts[root].root != root || facts[root].largest < tiling->large_elements)
        return false;
    region r = {rw, facts, root, shape_of(rw->ir, root)};
    double tiles = (double)facts[root].largest / (double)tiling->tile_elements;
    choose_steps(&r, fmin(tiles, fmax((double)MOST_COPIES / rw->ir->node_count, 1)));
    return sg_replace(rw, node, emit_tiles(&r, (box){0}, 0));
}

static const sg_rewriter tile_layers = {"tile-layers", .value_state = sizeof(fact), .prepare = find_regions,
                                        .replace = replace};

sg_error *sg_tile_layers(const sg_ir *ir, sg_tiling tiling, const sg_deadline *deadline, sg_ir **tiled) {
    *tiled = NULL;
    bool has_large_layer = false;
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++)
        has_large_layer |=
            window_of(node) && sg_shape_count(shape_of(ir, node->first_output)) >= tiling.large_elements;
    if (!has_large_layer) return NULL;
    SG_TRY(sg_ir_copy(ir, tiled));
    sg_pipeline pipeline;
    sg_error *error =
        sg_pipeline_begin(tiled, &(sg_pass_options){.deadline = deadline, .context = &tiling}, &pipeline);
    if (!error) error = sg_pipeline_run(&pipeline, &tile_layers, false);
    if (!error) error = sg_pipeline_run(&pipeline, &sg_drop_dead, true);
    return sg_pipeline_end(&pipeline, error);
}
