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
    double cycles = (double)elements * sg_formula_cycles(map->formula);
    int threads = sg_threads_for(target->threads, cycles);
    sg_grid_divide(&map->grid, threads);
    map->work = (sg_workload){map->grid.piece_count > 1 ? threads : 1, map->grid.piece_count, cycles};
    return NULL;
}

sg_error *sg_cpu_copy_create(const sg_cpu_target *target, const sg_view *to, const sg_view *from,
                             sg_cpu_map *map) {
    return sg_cpu_map_create(target, &(sg_expr){0}, (sg_view[]){*to, *from}, 2, map);
}

typedef struct job {
    const sg_cpu_map *map;
    char *data[1 + SG_MAX_OPERANDS];
} job;

static void run_pieces(const void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    const job *j = context;
    sg_piece piece;
    piece.followers = 0;
    for (int64_t i = begin; i < end; i++) {
        sg_grid_next_piece(&j->map->grid, i, j->data, &piece);
        sg_formula_apply(j->map->formula, piece.blocks, piece.rows, piece.columns);
    }
}

void sg_cpu_map_run(sg_cpu_run *run, const sg_cpu_map *map, char *const *data) {
    if (!map->formula) return;
    job j;
    j.map = map;
    for (int i = 0; i < map->grid.view_count; i++) j.data[i] = data[i];
    sg_parallel(run, map->work, run_pieces, &j);
}
