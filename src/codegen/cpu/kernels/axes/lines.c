#include "codegen/cpu/kernels/axes/lines.h"

#include <stdlib.h>

static int64_t side_by_side(const sg_lines *lines) {
    return lines->across->shape.dim[lines->across->shape.rank - 1];
}

void sg_lines_create(const sg_view *const *views, int count, sg_axes axes, sg_lines *lines) {
    for (int i = 0; i < count; i++) {
        sg_view *view = &lines->across[i];
        *view = *views[i];
        view->offset = 0;
        for (int axis = 0; axis < view->shape.rank; axis++)
            if (axes & SG_AXIS(axis)) view->shape.dim[axis] = 1;
    }
    sg_views_simplify(lines->across, count);
    sg_lines_set_width(lines, 1);
}

void sg_lines_set_width(sg_lines *lines, int64_t at_most) {
    const sg_shape *shape = &lines->across->shape;
    lines->width = sg_max(1, sg_min(at_most, side_by_side(lines)));
    lines->bundle_count =
        sg_shape_product(shape, 0, shape->rank - 1) * sg_ceil_div(side_by_side(lines), lines->width);
}

sg_bundle sg_lines_bundle(const sg_lines *lines, int64_t index, char *const *data, int count) {
    int64_t per_row = sg_ceil_div(side_by_side(lines), lines->width), first = index % per_row * lines->width;
    sg_bundle bundle = {.width = sg_min(lines->width, side_by_side(lines) - first)};
    for (int i = 0; i < count; i++) {
        const sg_view *view = &lines->across[i];
        int last = view->shape.rank - 1;
        bundle.spacing[i] = view->stride[last];
        int64_t place =
            view->offset + sg_view_place(view, last, index / per_row) + first * view->stride[last];
        bundle.first[i] = data[i] + place * sg_view_element_size(view);
    }
    return bundle;
}

int64_t sg_lines_spacing(const sg_lines *lines) {
    return side_by_side(lines) > 1 ? llabs(lines->across->stride[lines->across->shape.rank - 1]) : 0;
}

bool sg_tile_reader_create(const sg_cpu_target *target, sg_dtype stored, sg_tile_reader *reader) {
    reader->same_dtype = stored == sg_working_dtype(stored);
    reader->convert = sg_formula_conversion(target->arena, target->simd, sg_working_dtype(stored), stored);
    return reader->convert != NULL;
}

sg_rows sg_tile_read(const sg_tile_reader *reader, sg_block from, int64_t rows, int64_t columns,
                     void *buffer) {
    if (reader->same_dtype && (from.column == 1 || columns == 1)) return (sg_rows){from.data, from.row};
    sg_formula_apply(reader->convert, (sg_block[]){{buffer, columns, 1}, from}, rows, columns);
    return (sg_rows){buffer, columns};
}
