#include "codegen/cpu/packing/paired_panels.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = SG_PAIRED_WIDTH,
    MOST_DEPTH = 8 << 10,
    COPIED_FLOATS = 160 << 10, /* stay in the L2 cache */
    /* Copying a row of x and finishing its results cost as much as is saved on so many multiply-adds. */
    ROW_COST = 3400,
    TERM_COST = 50,
    RESULT_COST = 20,
};

bool sg_pairs_pay(const sg_cpu_planner *planner, int64_t depth, int64_t columns) {
    return planner->target.simd->layers->pairs && planner->costs->paired_rate > 0 &&
           !(planner->switched_off & SG_SWITCH_WINOGRAD) && depth <= MOST_DEPTH &&
           depth * columns >= ROW_COST + TERM_COST * depth + RESULT_COST * columns;
}

typedef struct packer {
    const sg_simd *simd;
    const sg_panel_source *source;
    const sg_deadline *deadline;
    const float *rows; /* where only notes are made */
} packer;

static int64_t panel_floats(const sg_panel_source *source) {
    return (sg_panel_rows(source) + SG_PAIRED_NOTES) * WIDTH;
}

static sg_error *fill_panel(const packer *p, const float *dense, int64_t column, float *panel) {
    const sg_panel_source *s = p->source;
    sg_fill_panel(p->simd, s, sizeof(float), dense + s->first + column * s->column_stride,
                  sg_min(WIDTH, s->columns - column), panel);
    sg_float_mode callers = sg_set_float_mode(SG_MODE_IEEE);
    p->simd->layers->pairs->scale_panel(panel, sg_panel_rows(s));
    sg_set_float_mode(callers);
    return sg_deadline_check(p->deadline);
}

static sg_error *fill_panels(const void *context, const float *dense, void *packed) {
    const packer *p = context;
    for (int64_t column = 0; column < p->source->columns; column += WIDTH)
        SG_TRY(fill_panel(p, dense, column, (float *)packed + column / WIDTH * panel_floats(p->source)));
    return NULL;
}

static sg_error *fill_notes(const void *context, const float *dense, void *packed) {
    (void)dense;
    const packer *p = context;
    float *panel = malloc((size_t)panel_floats(p->source) * sizeof *panel);
    sg_error *error = panel ? NULL : sg_out_of_memory();
    for (int64_t column = 0; !error && column < p->source->columns; column += WIDTH) {
        error = fill_panel(p, p->rows, column, panel);
        memcpy((float *)packed + column * SG_PAIRED_NOTES, panel + sg_panel_rows(p->source) * WIDTH,
               SG_PAIRED_NOTES * WIDTH * sizeof *panel);
    }
    free(panel);
    return error;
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

static sg_hash key_of(const char *name, const sg_panel_source *source) {
    return sg_hash_bytes(sg_hash_string((sg_hash){0}, name), source, sizeof *source);
}

static void read_notes(sg_paired_panels *paired, const sg_panel_source *source, const float *notes,
                       int64_t step) {
    paired->depth = sg_panel_rows(source);
    paired->rows = paired->depth + SG_PAIRED_NOTES;
    for (int64_t column = 0; column < source->columns; column += WIDTH, notes += step) {
        paired->demand = fmaxf(paired->demand, notes[SG_PAIRED_DEMAND * WIDTH]);
        float factor = notes[SG_PAIRED_FACTOR * WIDTH];
        if (!isnormal(factor)) continue;
        paired->exponents += ilogbf(factor) + SG_PAIRED_EXPONENT;
        paired->sampled++;
    }
}

sg_error *sg_hold_paired_panels(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                                sg_panel_source source, sg_paired_panels *paired, const float **panels) {
    source.width = WIDTH;
    int64_t count = sg_ceil_div(source.columns, WIDTH), depth = sg_panel_rows(&source);
    sg_cpu_packing packing = {key_of("paired panels", &source),
                              (size_t)(count * panel_floats(&source)) * sizeof(float), fill_panels,
                              &(packer){task->simd, &source, planner->deadline}};
    const sg_type *type = sg_ir_type(planner->ir, value);
    if (type->dtype == SG_FLOAT32 && sg_shape_count(&type->shape) == depth * source.columns)
        packing.inverse = (sg_backing){unpack, &source, sizeof source};
    SG_TRY(sg_cpu_hold(planner, task, value, &packing, (const void **)panels));
    read_notes(paired, &source, *panels + depth * WIDTH, panel_floats(&source));
    return NULL;
}

sg_error *sg_hold_paired_notes(const sg_cpu_planner *planner, sg_cpu_task *task, sg_value value,
                               const float *rows, int64_t depth, int64_t columns, sg_paired_panels *paired,
                               const float **notes) {
    sg_panel_source source = {0, WIDTH, 1, 0, columns, depth, {1, 1, 1, depth}, {0, 0, 0, 1}};
    sg_cpu_packing packing = {key_of("paired notes", &source),
                              (size_t)sg_round_up(columns, WIDTH) * SG_PAIRED_NOTES * sizeof(float),
                              fill_notes, &(packer){task->simd, &source, planner->deadline, rows},
                              .has_source = true};
    SG_TRY(sg_cpu_hold(planner, task, value, &packing, (const void **)notes));
    read_notes(paired, &source, *notes, SG_PAIRED_NOTES * WIDTH);
    return NULL;
}

void sg_reserve_paired_rows(sg_cpu_task *task, sg_paired_panels *paired, int64_t rows) {
    int64_t pitch = sg_paired_pitch(paired->depth);
    paired->most_rows = sg_min(rows, sg_max(COPIED_FLOATS / pitch, SG_LEAST_COPIED_ROWS));
    paired->copies = sg_cpu_reserve_private(task, paired->most_rows * pitch, sizeof(float));
    paired->notes = sg_cpu_reserve_private(
        task, 1, (int64_t)sizeof(sg_paired_rows) + paired->most_rows * (int64_t)sizeof(struct sg_paired_row));
}

static sg_paired_rows *rows_of(const sg_cpu_call *call, const sg_paired_panels *paired, int thread) {
    return (sg_paired_rows *)sg_cpu_space_at(call, paired->notes, thread);
}

static float *copies_of(const sg_cpu_call *call, const sg_paired_panels *paired, int thread) {
    return (float *)sg_cpu_space_at(call, paired->copies, thread);
}

/* False if the thread has the rows already. */
static bool copy_rows(const sg_cpu_call *call, const sg_paired_panels *paired, const sg_packed_product *block,
                      sg_row_scaling how, int thread) {
    sg_paired_rows *rows = rows_of(call, paired, thread);
    if (block->repeats_rows && rows->first == sg_product_row(block, 0) && rows->count == block->m)
        return false;
    call->task->simd->layers->pairs->scale_rows(block, how, rows, copies_of(call, paired, thread));
    return true;
}

void sg_multiply_pairs(const sg_cpu_call *call, const sg_paired_panels *paired,
                       const sg_packed_product *product, int thread) {
    int64_t blocks = sg_ceil_div(product->m, paired->most_rows), most = sg_ceil_div(product->m, blocks);
    for (int64_t row = 0; row < product->m; row += most) {
        sg_packed_product block = sg_product_rows(*product, row, most);
        copy_rows(call, paired, &block, (sg_row_scaling){paired->demand, SG_PAIRED_EXPONENT, true}, thread);
        call->task->simd->layers->pairs->multiply(&block, rows_of(call, paired, thread),
                                                  copies_of(call, paired, thread));
    }
}

void sg_multiply_turned_pairs(const sg_cpu_call *call, const sg_paired_panels *paired,
                              const sg_packed_product *product, const float *notes, float *panels,
                              int thread) {
    enum { LEAST_EXPONENT = -30 }; /* keeps the products from being flushed */
    const sg_pair_loops *loops = call->task->simd->layers->pairs;
    const sg_paired_rows *rows = rows_of(call, paired, thread);
    double typical = rint((double)paired->exponents / (double)sg_max(paired->sampled, 1));
    int32_t exponent = (int32_t)fmin(fmax(typical, LEAST_EXPONENT), SG_PAIRED_EXPONENT);
    if (copy_rows(call, paired, product, (sg_row_scaling){paired->demand, exponent}, thread))
        loops->turn_rows(rows, copies_of(call, paired, thread), paired->depth, panels);
    loops->multiply_turned(product, notes, exponent, rows, panels);
}
