#include "codegen/cpu/paired_panels.h"

#include <math.h>
#include <stdlib.h>

enum {
    WIDTH = SG_PAIRED_WIDTH,
    MOST_DEPTH = 8 << 10,
    COPIED_FLOATS = 160 << 10, /* stay in the L2 cache */
    LEAST_COPIED_ROWS = 100,   /* to repay reading the weights */
};

static int64_t knob(const char *name, int64_t otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }

/* Each row of x is copied and measured, which few outputs or few terms do not repay. */
bool sg_pairs_pay(const sg_cpu_planner *planner, int64_t depth, int64_t columns) {
    return planner->target.simd->layers->pairs && planner->costs->paired_rate > 0 &&
           !(planner->switched_off & SG_SWITCH_WINOGRAD) && depth <= MOST_DEPTH && columns >= knob("PN", 64) &&
           depth * columns >= knob("PK", 50) * depth + knob("PC", 20) * columns + 3400;
}

typedef struct packer {
    const sg_simd *simd;
    const sg_panel_source *source;
    const sg_deadline *deadline;
} packer;

static int64_t panel_floats(const sg_panel_source *source) {
    return (sg_panel_rows(source) + SG_PAIRED_NOTES) * WIDTH;
}

static sg_error *fill_panels(const void *context, const float *dense, void *packed) {
    const packer *p = context;
    const sg_panel_source *s = p->source;
    float *panel = packed;
    for (int64_t column = 0; column < s->columns; column += WIDTH, panel += panel_floats(s)) {
        SG_TRY(sg_deadline_check(p->deadline));
        sg_fill_panel(p->simd, s, sizeof(float), dense + s->first + column * s->column_stride,
                      sg_min(WIDTH, s->columns - column), panel);
        sg_float_mode callers = sg_set_float_mode(SG_MODE_IEEE);
        p->simd->layers->pairs->scale_panel(panel, sg_panel_rows(s));
        sg_set_float_mode(callers);
    }
    return NULL;
}

__attribute__((noinline)) static void unscale(const sg_panel_source *s, const float *panels, float *dense) {
    int64_t depth = sg_panel_rows(s);
    for (int64_t first = 0; first < s->columns; first += WIDTH, panels += panel_floats(s)) {
        const float *factors = panels + (depth + SG_PAIRED_FACTOR) * WIDTH;
        for (int64_t k = 0; k < depth; k++) {
            float *to = dense + s->first + sg_panel_row_offset(s, k) + first * s->column_stride;
            for (int64_t j = 0; j < sg_min(WIDTH, s->columns - first); j++) {
                float weight = sg_is_negated_term(k) ? -panels[k * WIDTH + j] : panels[k * WIDTH + j];
                to[j * s->column_stride] = isnan(weight) ? weight : weight * factors[j];
            }
        }
    }
}

static void unpack(const sg_backing *backing, void *dense) {
    sg_float_mode callers = sg_set_float_mode(SG_MODE_IEEE);
    unscale(backing->layout, backing->packed, dense);
    sg_set_float_mode(callers);
}

sg_error *sg_hold_paired_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                sg_panel_source source, sg_paired_panels *paired, const float **panels) {
    source.width = WIDTH;
    int64_t count = sg_ceil_div(source.columns, WIDTH), depth = sg_panel_rows(&source);
    sg_cpu_packing packing = {sg_hash_bytes(sg_hash_string((sg_hash){0}, "paired panels"), &source, sizeof source),
                              (size_t)(count * panel_floats(&source)) * sizeof(float), fill_panels,
                              &(packer){task->simd, &source, planner->deadline}};
    const sg_type *type = sg_ir_type(planner->ir, value);
    if (type->dtype == SG_FLOAT32 && sg_shape_count(&type->shape) == depth * source.columns)
        packing.inverse = (sg_backing){unpack, &source, sizeof source};
    SG_TRY(sg_cpu_hold(planner, task, value, &packing, (const void **)panels));
    *paired = (sg_paired_panels){depth, depth + SG_PAIRED_NOTES};
    for (int64_t i = 0; i < count; i++)
        paired->demand = fmaxf(paired->demand, (*panels)[i * panel_floats(&source) + (depth + SG_PAIRED_DEMAND) * WIDTH]);
    return NULL;
}

void sg_reserve_paired_rows(sg_cpu_task *task, sg_paired_panels *paired, int64_t rows) {
    int64_t pitch = sg_paired_pitch(paired->depth);
    paired->most_rows = sg_min(rows, sg_max(COPIED_FLOATS / pitch, LEAST_COPIED_ROWS));
    paired->copies = sg_cpu_reserve_private(task, paired->most_rows * pitch, sizeof(float));
    paired->notes = sg_cpu_reserve_private(
        task, 1, (int64_t)sizeof(sg_paired_rows) + paired->most_rows * (int64_t)sizeof(struct sg_paired_row));
}

void sg_multiply_pairs(const sg_cpu_call *call, const sg_paired_panels *paired,
                       const sg_packed_product *product, int thread) {
    const sg_pair_loops *loops = call->task->simd->layers->pairs;
    sg_paired_rows *rows = (sg_paired_rows *)sg_cpu_space_at(call, paired->notes, thread);
    float *copies = (float *)sg_cpu_space_at(call, paired->copies, thread);
    int64_t blocks = sg_ceil_div(product->m, paired->most_rows), most = sg_ceil_div(product->m, blocks);
    for (int64_t row = 0; row < product->m; row += most) {
        sg_packed_product block = sg_product_rows(*product, row, most);
        if (blocks > 1 || !product->repeats_rows) loops->scale_rows(&block, paired->demand, rows, copies);
        loops->multiply(&block, rows, copies);
    }
}
