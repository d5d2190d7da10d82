#include "codegen/cpu/map.h"

sg_error *sg_cpu_map_create(const sg_cpu_target *target, const sg_expr *expr, const sg_view *views, int count,
                            sg_cpu_map *map) {
    *map = (sg_cpu_map){.work.threads = 1};
    int64_t elements = sg_shape_count(&views[0].shape);
    if (elements == 0) return NULL;
    sg_dtype stored[1 + SG_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) stored[i] = views[i].dtype;
    map->formula = sg_formula_create(target->arena, target->simd, expr, stored);
    if (!map->formula || !sg_grid_create(target->arena, views, count, &map->grid)) return sg_out_of_memory();
    int64_t pieces = map->grid.piece_count;
    double cycles = (double)elements * sg_formula_cycles(map->formula);
    map->work = (sg_workload){pieces > 1 ? sg_threads_for(target->threads, cycles) : 1, pieces, cycles};
    return NULL;
}

sg_error *sg_cpu_copy_create(const sg_cpu_target *target, const sg_view *to, const sg_view *from,
                             sg_cpu_map *map) {
    return sg_cpu_map_create(target, &(sg_expr){0}, (sg_view[]){*to, *from}, 2, map);
}

typedef struct job {
    const sg_cpu_map *map;
    char *const *data;
} job;

static void run_pieces(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    for (int64_t i = begin; i < end; i++) {
        sg_piece piece;
        sg_grid_piece(&j->map->grid, i, j->data, &piece);
        sg_formula_apply(j->map->formula, piece.blocks, piece.rows, piece.columns);
    }
}

void sg_cpu_map_run(sg_cpu_run *run, const sg_cpu_map *map, char *const *data) {
    if (map->formula) sg_parallel(run, map->work, run_pieces, &(job){map, data});
}
