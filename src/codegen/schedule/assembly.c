/* Pad, concat and update, as maps into parts of the result. */
#include "codegen/schedule/scheduler.h"

static sg_slice_attrs from_the_start(void) {
    sg_slice_attrs slice = {0};
    for (int axis = 0; axis < SG_MAX_RANK; axis++) slice.step[axis] = 1;
    return slice;
}

sg_view sg_assembly_part(const sg_ir *ir, const sg_node *node, int32_t input, const sg_view *whole,
                         int64_t *position) {
    const sg_shape *shape = &sg_ir_type(ir, node->inputs[input])->shape;
    sg_slice_attrs slice = from_the_start();
    if (node->prim == SG_PRIM_CONCAT) {
        slice.begin[node->attrs.along.axis] = *position;
        *position += shape->dim[node->attrs.along.axis];
    } else if (node->prim == SG_PRIM_PAD) {
        for (int axis = 0; axis < shape->rank; axis++) slice.begin[axis] = node->attrs.pad.before[axis];
    } else if (input == 1 && sg_shape_count(shape) > 0) {
        slice = node->attrs.slice;
    }
    return sg_view_slice(whole, &slice, shape);
}

/* Peels two slabs off each axis in turn, so that no element is written twice and none waits for another. */
static sg_error *fill_borders(sg_scheduler *scheduler, const sg_node *node, sg_view rest, sg_event *written,
                              int32_t *count) {
    const sg_type *inner = sg_ir_type(scheduler->ir, node->inputs[0]);
    sg_number value = sg_number_cast(node->attrs.pad.value, inner->dtype, rest.dtype);
    for (int axis = 0; axis < rest.shape.rank; axis++) {
        int64_t begin = node->attrs.pad.before[axis], end = begin + inner->shape.dim[axis];
        sg_view slabs[2] = {rest, rest};
        slabs[0].shape.dim[axis] = begin;
        slabs[1].shape.dim[axis] -= end;
        slabs[1].offset += end * rest.stride[axis];
        for (int side = 0; side < 2; side++)
            if (sg_shape_count(&slabs[side].shape) > 0)
                SG_TRY(sg_add_fill(scheduler, &slabs[side], value, node->source, &written[(*count)++]));
        rest.shape.dim[axis] = inner->shape.dim[axis];
        rest.offset += begin * rest.stride[axis];
    }
    return NULL;
}

sg_error *sg_assemble(sg_scheduler *scheduler, const sg_node *node) {
    sg_holding *whole = &scheduler->values[node->first_output].home;
    sg_event *written = SG_NEW(&scheduler->arena, sg_event, node->input_count + 2 * SG_MAX_RANK);
    if (!written) return sg_out_of_memory();
    int32_t count = 0;
    int64_t position = 0;
    for (; count < node->input_count; count++) {
        sg_view part = sg_assembly_part(scheduler->ir, node, count, &whole->view, &position);
        sg_event not_before = node->prim == SG_PRIM_UPDATE && count == 1 ? written[0] : SG_NO_EVENT;
        SG_TRY(sg_deliver(scheduler, node->inputs[count], part, node->source, not_before, &written[count]));
    }
    if (node->prim == SG_PRIM_PAD) SG_TRY(fill_borders(scheduler, node, whole->view, written, &count));
    return sg_order_group(&scheduler->order, written, count, &whole->written);
}
