/* Where each root lies. Wishes travel backwards from the consumers through their views. Each root then tries
 * them, and its largest input's order, and takes the one that leaves the least to copy. Last, a root moves
 * into an output or a concatenation wherever that is cheaper than a copy. */
#include <string.h>

#include "codegen/schedule/scheduler.h"

/* In elements: starting a step costs about as much as copying a few thousand. */
static double copy_cost(const sg_shape *shape) {
    return 4096 + (double)sg_shape_count(shape);
}

static void add_wish(sg_value_plan *value, sg_axis_order wish) {
    for (sg_axis_order *known = value->wishes; known < value->wishes + value->wish_count; known++) {
        if (memcmp(known->order, wish.order, sizeof wish.order) != 0) continue;
        known->alignment = (int)sg_max(known->alignment, wish.alignment);
        return;
    }
    if (value->wish_count < SG_MAX_WISHES) value->wishes[value->wish_count++] = wish;
}

/* Passes a wish for a view's result on to its input. */
static void wish_through(sg_scheduler *scheduler, const sg_node *node, sg_axis_order wish) {
    const sg_type *type = sg_ir_type(scheduler->ir, node->first_output);
    if (node->prim == SG_PRIM_PERMUTE) {
        for (int i = 0; i < type->shape.rank; i++)
            wish.order[i] = (uint8_t)node->attrs.permute.order[wish.order[i]];
    } else if (node->prim == SG_PRIM_RESHAPE) {
        sg_view view = sg_view_arranged(&type->shape, type->dtype, &wish);
        if (!sg_view_backward(scheduler->ir, node, &view, &view)) return;
        int alignment = wish.alignment;
        wish = sg_axis_order_of(&view);
        wish.alignment = alignment;
    }
    add_wish(&scheduler->values[node->inputs[0]], wish);
}

static void gather_wishes(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        if (sg_prim_is_view(node->prim) && sg_node_is_live(ir, node)) {
            const sg_value_plan *result = &scheduler->values[node->first_output];
            for (int i = 0; i < result->wish_count; i++) wish_through(scheduler, node, result->wishes[i]);
            if (node->prim == SG_PRIM_RESHAPE)
                wish_through(scheduler, node, sg_row_major(result->home.view.shape.rank));
        }
        for (int32_t i = 0; scheduler->needs[n] && i < node->input_count; i++) {
            const sg_need *need = &scheduler->needs[n][i];
            if (node->inputs[i] == SG_NO_VALUE || need->layout == SG_LAYOUT_STRIDED) continue;
            add_wish(&scheduler->values[node->inputs[i]],
                     sg_axis_order_for(sg_ir_type(ir, node->inputs[i])->shape.rank, need));
        }
    }
}

/* The copies that the value's consumers would need if it lay so. */
static double cost_to_consumers(sg_scheduler *scheduler, sg_value value, const sg_view *view) {
    double cost = 0;
    int32_t pending = 0;
    scheduler->trial_views[value] = *view;
    scheduler->walk[pending++] = value;
    while (pending > 0) {
        const sg_view *shown = &scheduler->trial_views[scheduler->walk[--pending]];
        const sg_value_plan *entry = &scheduler->values[scheduler->walk[pending]];
        bool copied = false;
        for (const sg_use *use = entry->uses; use < entry->uses + entry->use_count; use++) {
            const sg_node *user = &scheduler->ir->nodes[use->node];
            if (scheduler->needs[use->node])
                copied |= !sg_view_meets(shown, &scheduler->needs[use->node][use->input]);
            else if (!sg_prim_is_view(user->prim))
                continue;
            else if (sg_view_forward(scheduler->ir, user, shown, &scheduler->trial_views[user->first_output]))
                scheduler->walk[pending++] = user->first_output;
            else
                cost += copy_cost(&shown->shape);
        }
        if (copied) cost += copy_cost(&shown->shape);
    }
    return cost;
}

/* The root whose producer could write `value` straight to `view`, which becomes the root's; or SG_NO_VALUE.
 */
static sg_value root_that_can_write(const sg_scheduler *scheduler, sg_value value, sg_view *view) {
    const sg_ir *ir = scheduler->ir;
    if (ir->values[value].constant || sg_is_empty(ir, value)) return SG_NO_VALUE;
    for (; sg_prim_is_view(sg_ir_producer(ir, value)->prim); value = sg_ir_producer(ir, value)->inputs[0])
        if (!sg_view_backward(ir, sg_ir_producer(ir, value), view, view)) return SG_NO_VALUE;
    sg_need need = sg_home_need(scheduler, value);
    bool precise_enough =
        view->dtype == scheduler->values[value].storage || view->dtype == sg_ir_type(ir, value)->dtype;
    return !sg_has_home(scheduler, value) && precise_enough && sg_view_meets(view, &need) ? value
                                                                                          : SG_NO_VALUE;
}

static double cost_of(sg_scheduler *scheduler, sg_value value, const sg_view *view) {
    double cost = cost_to_consumers(scheduler, value, view);
    const sg_node *node = sg_ir_producer(scheduler->ir, value);
    int64_t position = 0;
    for (int32_t i = 0; sg_is_assembly(node) && i < node->input_count; i++) {
        sg_view part = sg_assembly_part(scheduler->ir, node, i, view, &position);
        if (root_that_can_write(scheduler, node->inputs[i], &part) == SG_NO_VALUE)
            cost += copy_cost(&part.shape);
    }
    return cost;
}

static bool can_be_written(const sg_scheduler *scheduler, sg_value value, const sg_view *view) {
    const sg_node *node = sg_ir_producer(scheduler->ir, value);
    sg_view in_input_shape;
    if (sg_prim_is_view(node->prim)) return sg_view_backward(scheduler->ir, node, view, &in_input_shape);
    sg_need need = sg_home_need(scheduler, value);
    return sg_view_meets(view, &need);
}

/* Ties go to `preferred`. */
static sg_view cheapest_view(sg_scheduler *scheduler, sg_value value, sg_axis_order preferred) {
    const sg_value_plan *entry = &scheduler->values[value];
    const sg_shape *shape = &sg_ir_type(scheduler->ir, value)->shape;
    sg_need need = sg_home_need(scheduler, value);
    sg_axis_order plain = sg_axis_order_for(shape->rank, &need), candidates[SG_MAX_WISHES + 2] = {preferred};
    memcpy(candidates + 1, entry->wishes, sizeof entry->wishes);
    candidates[entry->wish_count + 1] = plain;

    sg_view best = sg_view_arranged(shape, entry->storage, &plain);
    double least = -1;
    for (int i = 0; i < entry->wish_count + 2 && least != 0; i++) {
        candidates[i].alignment = (int)sg_max(candidates[i].alignment, plain.alignment);
        sg_view view = sg_view_arranged(shape, entry->storage, &candidates[i]);
        if (!can_be_written(scheduler, value, &view)) continue;
        double cost = cost_of(scheduler, value, &view);
        if (least >= 0 && cost >= least) continue;
        least = cost;
        best = view;
    }
    return best;
}

/* An image that is enlarged, or whose channels are shuffled, is best left channels-last. */
sg_view sg_layout_for_reshape(sg_scheduler *scheduler, sg_value value) {
    const sg_ir *ir = scheduler->ir;
    enum { FARTHEST = 8 };
    int rank = sg_ir_type(ir, value)->shape.rank;
    sg_value root = value;
    for (int i = 0; i < FARTHEST && sg_prim_is_view(sg_ir_producer(ir, root)->prim); i++)
        root = sg_ir_producer(ir, root)->inputs[0];
    const sg_view *source = &scheduler->values[root].home.view;
    bool is_image =
        rank > 2 && source->shape.rank == rank && source->shape.dim[1] > 1 && source->stride[1] == 1;
    return cheapest_view(scheduler, value, is_image ? sg_with_innermost(rank, 1, 1) : sg_row_major(rank));
}

/* Reading and writing in one order is fastest. The axes of a matrix product are not its inputs'. */
static sg_axis_order order_of_largest_input(const sg_scheduler *scheduler, const sg_node *node, int rank) {
    sg_axis_order order = sg_row_major(rank);
    if (node->prim == SG_PRIM_MATMUL || node->prim == SG_PRIM_INT_MATMUL ||
        node->prim == SG_PRIM_DEQUANT_MATMUL || node->prim == SG_PRIM_ATTENTION || node->prim == SG_PRIM_RNN)
        return order;
    int64_t largest = 0;
    for (int32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == SG_NO_VALUE || scheduler->ir->values[node->inputs[i]].constant) continue;
        const sg_view *input = &scheduler->values[node->inputs[i]].home.view;
        if (input->shape.rank != rank || sg_view_distinct_count(input) <= largest) continue;
        largest = sg_view_distinct_count(input);
        order = sg_axis_order_of(input);
    }
    return order;
}

sg_error *sg_choose_layouts(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    gather_wishes(scheduler);
    for (sg_value value = 0; value < ir->value_count; value++) {
        const sg_node *node = sg_ir_producer(ir, value);
        sg_view *view = &scheduler->values[value].home.view;
        SG_TRY(sg_deadline_check(scheduler->policy->deadline));
        if (!sg_node_is_live(ir, node)) continue;
        if (!sg_prim_is_view(node->prim))
            *view =
                cheapest_view(scheduler, value, order_of_largest_input(scheduler, node, view->shape.rank));
        else if (sg_view_forward(ir, node, &scheduler->values[node->inputs[0]].home.view, view))
            view->buffer = SG_NO_BUFFER;
        else
            *view = sg_layout_for_reshape(scheduler, value);
    }
    return NULL;
}

static void move_if_cheaper(sg_scheduler *scheduler, sg_value value, sg_view target) {
    sg_value root = root_that_can_write(scheduler, value, &target);
    /* Each try weighs all the root's consumers, and each of those may bring a try. */
    enum { MOST_TRIES = 4 };
    if (root == SG_NO_VALUE || scheduler->values[root].moves_tried++ >= MOST_TRIES) return;
    sg_view *home = &scheduler->values[root].home.view;
    if (cost_of(scheduler, root, &target) <= cost_of(scheduler, root, home) + copy_cost(&home->shape))
        *home = target;
}

/* Whether nothing but its one consumer sees the value's elements, so that this may change them. */
static bool is_expendable(const sg_scheduler *scheduler, sg_value value, const bool *is_output) {
    const sg_node *node = sg_ir_producer(scheduler->ir, value);
    return scheduler->values[value].use_count == 1 && !is_output[value] && !sg_prim_is_view(node->prim) &&
           node->prim != SG_PRIM_CONCAT && node->prim != SG_PRIM_PAD;
}

sg_error *sg_place_roots(sg_scheduler *scheduler) {
    const sg_ir *ir = scheduler->ir;
    bool *is_output = SG_NEW(&scheduler->arena, bool, ir->value_count);
    if (!is_output) return sg_out_of_memory();
    for (int32_t i = 0; i < ir->output_count; i++) {
        is_output[ir->outputs[i]] = true;
        move_if_cheaper(scheduler, ir->outputs[i], sg_output_view(scheduler, i));
    }
    /* Backwards, so that a whole has its home before its parts look for theirs. */
    for (sg_value value = ir->value_count - 1; value >= 0; value--) {
        const sg_node *node = sg_ir_producer(ir, value);
        sg_view *home = &scheduler->values[value].home.view;
        if (!sg_node_is_live(ir, node) || sg_prim_is_view(node->prim)) continue;
        if (!sg_has_home(scheduler, value)) SG_TRY(sg_give_buffer(scheduler, home));
        int64_t position = 0;
        for (int32_t i = 0; sg_is_assembly(node) && i < node->input_count; i++) {
            if (node->prim == SG_PRIM_UPDATE &&
                (i > 0 || !is_expendable(scheduler, node->inputs[0], is_output)))
                break;
            move_if_cheaper(scheduler, node->inputs[i], sg_assembly_part(ir, node, i, home, &position));
        }
    }
    return NULL;
}
