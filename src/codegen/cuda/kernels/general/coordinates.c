/* How tensors are addressed, and how work is cut up. */
#include <stdlib.h>

#include "codegen/cuda/kernels/general/generator.h"

static int64_t distance_along(const sg_view *view, int axis) {
    return view->stride[axis] && view->shape.dim[axis] > 1 ? llabs(view->stride[axis]) : INT64_MAX;
}

sg_group sg_group_by_stride(const sg_view *view, sg_axes axes) {
    sg_group group = {.is_open = true};
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        if (!(axes & SG_AXIS(axis)) || view->shape.dim[axis] == 1) continue;
        int at = group.count++;
        for (; at > 0 && distance_along(view, group.axis[at - 1]) > distance_along(view, axis); at--)
            group.axis[at] = group.axis[at - 1];
        group.axis[at] = axis;
    }
    return group;
}

int64_t sg_group_size(const sg_view *view, sg_group group) {
    int64_t size = 1;
    for (int i = 0; i < group.count; i++) size *= view->shape.dim[group.axis[i]];
    return size;
}

int64_t sg_group_distance(const sg_view *view, sg_group group) {
    int64_t stride = sg_walk_of(view, group).stride[0];
    return stride ? llabs(stride) : INT64_MAX;
}

sg_walk sg_walk_of(const sg_view *view, sg_group group) {
    sg_walk walk = {.is_open = group.is_open || group.count > 1};
    for (int i = 0; i < group.count; i++) {
        int64_t size = view->shape.dim[group.axis[i]], stride = view->stride[group.axis[i]];
        int inner = walk.count - 1;
        if (size == 1) continue;
        if (inner >= 0 && stride == walk.stride[inner] * walk.size[inner]) {
            walk.size[inner] *= size;
        } else {
            walk.size[walk.count] = size;
            walk.stride[walk.count++] = stride;
        }
    }
    return walk.count ? walk : (sg_walk){1, {1}, {0}, walk.is_open};
}

sg_access sg_access_of(const sg_generator *g, int operand, const sg_coordinates *coordinates) {
    const sg_view *view = &g->views[operand];
    sg_access access = {operand, view->dtype, view->offset, coordinates->count};
    for (int i = 0; i < access.count; i++) access.walk[i] = sg_walk_of(view, coordinates->group[i]);
    return access;
}

int sg_access_piece(const sg_access *access, int vector) {
    const sg_walk *first = &access->walk[0];
    if (vector == 1 || (first->count > 1 && first->size[0] % vector != 0)) return vector == 1;
    if (first->stride[0] != 1) return 1;
    int64_t starts = access->offset | (first->size[0] > vector ? vector : 0);
    for (int w = 0; w < access->count; w++)
        for (int i = w == 0; i < access->walk[w].count; i++) starts |= access->walk[w].stride[i];
    return sg_dividing_vector(
        starts, (int)sg_min(sg_power_of_two(vector), 16 / (int64_t)sg_dtype_size(access->dtype)));
}

int sg_widest_vector(const sg_access *access, int limit) {
    int vector = sg_dividing_vector(access->walk[0].size[0], limit);
    while (sg_access_piece(access, vector) < vector) vector /= 2;
    return vector;
}

sg_matrix sg_matrix_of(const sg_generator *g, int operand, sg_group depth, sg_group lines, sg_group batch) {
    const sg_view *view = &g->views[operand];
    bool along_depth = sg_group_distance(view, depth) <= sg_group_distance(view, lines);
    sg_coordinates coordinates =
        *SG_COORDINATES(along_depth ? depth : lines, along_depth ? lines : depth, batch);
    sg_access access = sg_access_of(g, operand, &coordinates);
    return (sg_matrix){access, along_depth, sg_widest_vector(&access, 4), coordinates};
}

int64_t sg_power_of_two(int64_t size) {
    int64_t power = 1;
    while (power < size && power <= INT64_MAX / 2) power *= 2;
    return power;
}

int sg_dividing_vector(int64_t size, int limit) {
    while (size % limit != 0) limit /= 2;
    return limit;
}

size_t sg_compute_size(sg_dtype dtype) {
    return dtype == SG_FLOAT16 || dtype == SG_BFLOAT16 ? sizeof(float) : sg_dtype_size(dtype);
}

int64_t sg_busy_threads(const sg_generator *g) {
    return (int64_t)g->target->multiprocessors * 1024;
}

int sg_vector_limit(const sg_generator *g, int64_t count, int limit) {
    if (!sg_is_exact(g)) return sg_is_plain(g) ? 1 : limit;
    while (limit > 1 && count / limit < sg_busy_threads(g) / 8) limit /= 2;
    return limit;
}

enum { NEIGHBOURS = 8 }; /* sums side by side that make whole memory sectors */

static sg_team plain_team(int64_t sums, int64_t length, bool across) {
    sg_team team = {across, SG_BLOCK, across ? SG_BLOCK / SG_WARP : SG_WARP, .batch = 4, .splits = 1};
    team.rounds = sg_max(sg_ceil_div(length, team.lanes * team.batch), 1);
    team.blocks = sg_ceil_div(sums, SG_BLOCK / team.lanes);
    return team;
}

sg_team sg_plan_team(const sg_generator *g, int64_t sums, int64_t length, bool across, int batch_limit) {
    if (sg_is_plain(g)) return plain_team(sums, length, across);
    int64_t teams = sg_power_of_two(sg_min(sums, SG_BLOCK)), processors = g->target->multiprocessors;
    int64_t lanes = sg_min(sg_power_of_two(length), SG_BLOCK / (across ? sg_min(teams, NEIGHBOURS) : 1));
    /* Fewer lanes merge less, and do no harm while the device stays busy or has as many loads in flight. */
    for (; lanes > 1; lanes /= 2) {
        int64_t threads = sums * (lanes / 2);
        bool one_batch =
            sg_ceil_div(length, lanes / 2) <= (across ? batch_limit : sg_min(batch_limit, lanes));
        if (threads < sg_busy_threads(g) / (one_batch ? 4 : 1) || !(one_batch || across)) break;
    }
    sg_team team = {across, (int)sg_min(sg_max(teams * lanes, SG_WARP), SG_BLOCK), (int)lanes};
    if (!sg_is_exact(g)) team.threads = SG_BLOCK;
    team.blocks = sg_ceil_div(sums, sg_max(team.threads / lanes, 1));
    int64_t share = sg_max(sg_ceil_div(length, lanes), 1);
    if (team.blocks < 2 * processors && share > 4 * batch_limit)
        share = sg_max(sg_ceil_div(share, sg_ceil_div(4 * processors, team.blocks)), batch_limit);
    team.rounds = sg_ceil_div(share, batch_limit);
    team.batch = (int)sg_ceil_div(share, team.rounds);
    if (!sg_is_exact(g)) team.batch = (int)sg_min(sg_power_of_two(team.batch), batch_limit);
    team.splits = sg_max(sg_ceil_div(length, team.rounds * team.batch * lanes), 1);
    return team;
}
