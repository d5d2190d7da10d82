#include "codegen/cpu/packing/panels.h"

#include <string.h>

enum { LAST = SG_ROW_INDICES - 1 };

typedef struct packer {
    const sg_simd *simd;
    const sg_panel_source *sources;
    int64_t count, element_size;
    const sg_deadline *deadline;
} packer;

int64_t sg_panel_rows(const sg_panel_source *source) {
    int64_t rows = 1;
    for (int i = 0; i <= LAST; i++) rows *= source->count[i];
    return rows;
}

int64_t sg_panel_floats(const sg_panel_source *source) {
    return sg_panel_rows(source) * sg_round_up(source->columns, source->width);
}

int64_t sg_panel_row_offset(const sg_panel_source *source, int64_t row) {
    int64_t offset = 0;
    for (int i = LAST; i >= 0; row /= source->count[i--])
        offset += row % source->count[i] * source->stride[i];
    return offset;
}

void sg_fill_panel(const sg_simd *simd, const sg_panel_source *s, int64_t size, const void *first,
                   int64_t columns, void *panel) {
    int64_t rows = sg_panel_rows(s), run = s->count[LAST];
    if (columns < s->width) memset(panel, 0, (size_t)(rows * s->width * size));
    for (int64_t row = 0; row < rows; row += run)
        simd->move((size_t)size, &(sg_block){(char *)panel + row * s->width * size, s->width, 1},
                   &(sg_block){(char *)first + sg_panel_row_offset(s, row) * size, s->stride[LAST],
                               s->column_stride},
                   run, columns);
}

static sg_error *fill_panels(const void *context, const void *dense, void *packed) {
    const packer *p = context;
    char *panel = packed;
    for (const sg_panel_source *s = p->sources; s < p->sources + p->count; s++)
        for (int64_t matrix = 0; matrix < s->matrices; matrix++)
            for (int64_t column = 0; column < s->columns; column += s->width) {
                SG_TRY(sg_deadline_check(p->deadline));
                int64_t first = s->first + matrix * s->matrix_stride + column * s->column_stride;
                sg_fill_panel(p->simd, s, p->element_size, (const char *)dense + first * p->element_size,
                              sg_min(s->width, s->columns - column), panel);
                panel += sg_panel_rows(s) * s->width * p->element_size;
            }
    return NULL;
}

static sg_error *fill_floats(const void *context, const float *dense, void *packed) {
    return fill_panels(context, dense, packed);
}

static sg_cpu_packing packing_of(const char *name, const packer *p) {
    sg_hash key = sg_hash_string((sg_hash){0}, name);
    sg_cpu_packing packing = {sg_hash_bytes(key, p->sources, (size_t)p->count * sizeof *p->sources),
                              .context = p};
    for (const sg_panel_source *s = p->sources; s < p->sources + p->count; s++)
        packing.bytes += (size_t)(s->matrices * sg_panel_floats(s) * p->element_size);
    return packing;
}

static void unpack_matrix(const sg_panel_source *s, const char *panels, char *first, int64_t size) {
    int64_t rows = sg_panel_rows(s);
    for (int64_t row = 0; row < rows; row++) {
        char *to = first + sg_panel_row_offset(s, row) * size;
        for (int64_t column = 0; column < s->columns; column += s->width)
            for (int64_t k = 0; k < sg_min(s->width, s->columns - column); k++)
                memcpy(to + (column + k) * s->column_stride * size,
                       panels + (column * rows + row * s->width + k) * size, (size_t)size);
    }
}

static void unpack_panels(const sg_backing *backing, char *dense, int64_t size) {
    const sg_panel_source *sources = backing->layout;
    const char *panels = backing->packed;
    for (const sg_panel_source *s = sources; s < sources + backing->layout_bytes / sizeof *s; s++)
        for (int64_t matrix = 0; matrix < s->matrices; matrix++, panels += sg_panel_floats(s) * size)
            unpack_matrix(s, panels, dense + (s->first + matrix * s->matrix_stride) * size, size);
}

__attribute__((flatten)) static void unpack_floats(const sg_backing *backing, void *dense) {
    unpack_panels(backing, dense, sizeof(float));
}

__attribute__((flatten)) static void unpack_halves(const sg_backing *backing, void *dense) {
    unpack_panels(backing, dense, sizeof(uint16_t));
}

/* There is none unless the panels hold every element as it is stored. */
static sg_backing inverse_of(const packer *p, const sg_type *type) {
    int64_t elements = 0;
    for (const sg_panel_source *s = p->sources; s < p->sources + p->count; s++)
        elements += s->matrices * s->columns * sg_panel_rows(s);
    if (!sg_dtype_is_float(type->dtype) || type->dtype == SG_FLOAT64 ||
        (int64_t)sg_dtype_size(type->dtype) != p->element_size || elements != sg_shape_count(&type->shape))
        return (sg_backing){0};
    return (sg_backing){type->dtype == SG_FLOAT32 ? unpack_floats : unpack_halves, p->sources,
                        (size_t)p->count * sizeof *p->sources};
}

sg_error *sg_hold_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                         const sg_panel_source *sources, int64_t count, const float **panels) {
    packer p = {task->simd, sources, count, sizeof(float), planner->deadline};
    sg_cpu_packing packing = packing_of("float32 panels", &p);
    packing.fill = fill_floats;
    packing.inverse = inverse_of(&p, sg_ir_type(planner->ir, value));
    return sg_cpu_hold(planner, task, value, &packing, (const void **)panels);
}

sg_error *sg_hold_unwidened_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                   const sg_panel_source *sources, int64_t count, const void **panels) {
    packer p = {task->simd, sources, count, (int64_t)sg_dtype_size(sg_ir_type(planner->ir, value)->dtype),
                planner->deadline};
    sg_cpu_packing packing = packing_of("unwidened panels", &p);
    packing.fill_narrow = fill_panels;
    packing.inverse = inverse_of(&p, sg_ir_type(planner->ir, value));
    return sg_cpu_hold(planner, task, value, &packing, panels);
}
