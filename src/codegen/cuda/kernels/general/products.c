/* Matrix products, convolutions and attention. */
#include <string.h>

#include "codegen/cuda/kernels/general/generator.h"

enum { TILE_SIDE = 16, TILE_DEPTH = 16, FEW_ROWS = 8, FEW_COLUMNS = 4, SHALLOW = 32, SHORTEST_SPLIT = 128 };

typedef struct product {
    sg_template call;
    int64_t rows, columns, depth, batches;
    sg_matrix left, right;
    sg_coordinates result;
    const sg_conv_attrs *conv; /* NULL for a matmul */
    bool channels_last;        /* a convolution's depth counts channels before taps */
    bool batches_adjoin;       /* in the result, they lie nearer than rows */

    /* How it is cut up. */
    bool tiled;
    int thread_rows, thread_columns, result_vector;
    int64_t span, splits;
    sg_team team;
} product;

/* How many of a tile's lines a thread takes. */
static int lines_per_thread(int64_t lines, int most) {
    return (int)sg_min(sg_max(sg_power_of_two(sg_ceil_div(lines, TILE_SIDE)), 2), most);
}

static int64_t tiles_over(int64_t lines, int per_thread) {
    return sg_ceil_div(lines, TILE_SIDE * per_thread);
}

static int64_t tile_count(const product *p) {
    return tiles_over(p->rows, p->thread_rows) * tiles_over(p->columns, p->thread_columns) * p->batches;
}

/* The columns and the depth of a layer's weights are the same at all sizes. */
static bool has_fixed_columns(const sg_generator *g) {
    return g->node->prim != SG_PRIM_MATMUL || g->views[1].constant;
}

static void plan_tiles(const sg_generator *g, product *p) {
    int most = sg_compute_size(g->views->dtype) == 8 ? 4 : 8, processors = g->target->multiprocessors;
    bool exact = sg_is_exact(g), plain = sg_is_plain(g);
    p->thread_rows = exact ? lines_per_thread(p->rows, most) : most;
    p->thread_columns = exact || has_fixed_columns(g) ? lines_per_thread(p->columns, most) : most;
    bool shrinks = plain || tile_count(p) < 2 * processors || (!exact && p->rows <= 4 * TILE_SIDE);
    if (p->thread_columns > 4 && shrinks) p->thread_columns = 4;
    if (p->thread_rows > 4 && (exact ? tile_count(p) < 2 * processors : shrinks)) p->thread_rows = 4;
    int64_t tiles = tile_count(p);
    int64_t splits =
        tiles < processors && !plain ? sg_min(2 * processors / tiles, p->depth / SHORTEST_SPLIT) : 1;
    p->span = sg_max(sg_round_up(sg_ceil_div(p->depth, sg_max(splits, 1)), TILE_DEPTH), TILE_DEPTH);
    p->splits = sg_max(sg_ceil_div(p->depth, p->span), 1);
    p->result_vector = sg_dividing_vector(p->columns, (int)sg_min(p->thread_columns, 4));
    if (plain && !has_fixed_columns(g)) p->left.vector = p->right.vector = p->result_vector = 1;
    p->call.blocks = tiles * p->splits;
    p->call.threads = TILE_SIDE * TILE_SIDE;
    p->call.min_blocks = 2;
}

static void plan_narrow(const sg_generator *g, product *p) {
    bool few_rows = p->rows <= FEW_ROWS && !sg_is_plain(g);
    bool along =
        few_rows ? p->right.along_depth : p->left.along_depth && p->depth > SHALLOW && !p->batches_adjoin;
    if (along) {
        bool both = p->left.along_depth && p->right.along_depth;
        p->left.vector = p->right.vector = both ? (int)sg_min(p->left.vector, p->right.vector) : 1;
    } else {
        p->left.vector = 1;
        if (p->right.along_depth) p->right.vector = 1;
    }
    p->thread_rows = few_rows && sg_is_exact(g) ? (int)p->rows : 1;
    p->result_vector = along ? 1 : p->right.vector;
    int64_t sums = p->columns / p->result_vector * (p->rows / p->thread_rows) * p->batches;
    int64_t length = along || p->depth > SHALLOW ? p->depth / p->left.vector : 1;
    p->team = sg_plan_team(g, sums, length, !along, 8);
    if (sg_is_plain(g) && length == 1)
        p->team = (sg_team){!along, SG_BLOCK, 1, 1, 1, 1, sg_ceil_div(sums, SG_BLOCK)};
    p->splits = p->team.splits;
    p->span = p->splits > 1 ? p->team.rounds * p->team.batch * p->team.lanes * p->left.vector : p->depth;
    p->call.blocks = p->team.blocks * p->splits;
    p->call.threads = p->team.threads;
}

static void define_product(sg_generator *g, const product *p) {
    sg_define_size(g, "rows", p->rows);
    sg_define_size(g, "columns", p->columns);
    sg_define_size(g, "depth", p->depth);
    sg_define_size(g, "batches", p->batches);
    sg_define_size(g, "span", p->span);
    sg_define(g, "tiled", p->tiled);
    sg_define(g, "thread_rows", p->thread_rows);
    sg_define(g, "result_vector", p->result_vector);
    if (p->tiled) {
        sg_define(g, "thread_columns", p->thread_columns);
    } else {
        sg_define(g, "unroll", p->span <= 9 * p->team.lanes * p->left.vector ? 9 : 4);
        sg_define(g, "lanes", p->team.lanes);
        sg_define(g, "across", p->team.across);
        sg_define(g, "batches_adjoin", p->batches_adjoin);
    }
    if (p->conv) {
        sg_define_window(g, &p->conv->window);
        sg_define_divisor(g, "groups", p->conv->groups);
        sg_define_divisor(g, "channels", g->views->shape.dim[2]);
        sg_define(g, "channels_last", p->channels_last);
    }
}

static void generate_product(sg_generator *g, product *p) {
    p->tiled = p->rows > FEW_ROWS && p->columns > FEW_COLUMNS;
    if (sg_is_plain(g)) p->tiled = !p->conv || p->columns > FEW_COLUMNS;
    if (p->tiled)
        plan_tiles(g, p);
    else
        plan_narrow(g, p);
    static const char *const names[2][2] = {{"product_narrow", "product_narrow_split"},
                                            {"product_tiled", "product_tiled_split"}};
    sg_name_implementation(g, names[p->tiled][p->splits > 1]);
    int64_t results = p->rows * p->columns * p->batches;
    sg_dtype sums = sg_is_integer_product(g->node->prim) ? SG_INT32 : g->views->dtype;
    if (p->splits > 1) sg_need_scratch(g, results * p->splits, sg_compute_size(sums));
    for (int launch = 0; launch < (p->splits > 1 ? 2 : 1); launch++) {
        define_product(g, p);
        sg_define_stage(g, p->splits, launch);
        sg_pass_factor(g, "left", &p->left);
        sg_pass_factor(g, "right", &p->right);
        sg_pass_result(g, &p->result, p->result_vector);
        sg_pass_parameter(g, "scratch");
        if (launch == 0)
            sg_launch(g, p->call);
        else
            sg_launch_items(g, (sg_template){p->call.header, p->call.function}, results / p->result_vector);
    }
}

void sg_generate_matmul(sg_generator *g) {
    const sg_view *y = &g->views[g->output];
    int column = y->shape.rank - 1, row = column - 1;
    sg_group batch = sg_group_by_stride(y, SG_ALL_AXES(row));
    sg_spread_zero_points(g);
    product p = {{"product.cuh", "sg_matmul"},
                 y->shape.dim[row],
                 y->shape.dim[column],
                 g->views->shape.dim[column],
                 sg_group_size(y, batch),
                 sg_matrix_of(g, 0, SG_GROUP(column), SG_GROUP(row), batch),
                 g->node->prim == SG_PRIM_DEQUANT_MATMUL
                     ? sg_narrow_weights_of(g)
                     : sg_matrix_of(g, 1, SG_GROUP(row), SG_GROUP(column), batch),
                 *SG_COORDINATES(SG_GROUP(column), SG_GROUP(row), batch)};
    generate_product(g, &p);
}

/* Images have these axes. Weights have (group, output channel, input channel), and if transposed the channels
 * the other way round. */
enum { IMAGE, GROUP, CHANNEL, DEEP, HIGH, WIDE };

#define PIXEL_COORDINATES(channel, group, image) \
    SG_COORDINATES(SG_GROUP(channel), SG_GROUP(group), SG_GROUP(image), SG_GROUP(DEEP), SG_GROUP(HIGH), \
                   SG_GROUP(WIDE))

static void split_into_groups(sg_view *view, int axis, int64_t groups) {
    size_t moved = (size_t)(view->shape.rank++ - axis) * sizeof(int64_t);
    memmove(&view->shape.dim[axis + 1], &view->shape.dim[axis], moved);
    memmove(&view->stride[axis + 1], &view->stride[axis], moved);
    view->shape.dim[axis] = groups;
    view->shape.dim[axis + 1] /= groups;
    view->stride[axis] *= view->shape.dim[axis + 1];
}

/* The sizes are those of sg_phased_axis. */
static void describe_transposed(const sg_generator *g, product *p) {
    const sg_window *window = &p->conv->window;
    const sg_shape *y = &g->views[g->output].shape;
    p->call.function = "sg_deconv";
    p->rows = y->dim[IMAGE];
    p->depth = g->views->shape.dim[CHANNEL];
    for (int i = 0; i < window->rank; i++) {
        int64_t phases = window->dilation[i] == 1 ? window->stride[i] : 1;
        p->rows *= sg_ceil_div(y->dim[y->rank - window->rank + i], phases);
        p->depth *= sg_ceil_div(window->size[i], phases);
        p->batches *= phases;
    }
    p->right.access = sg_access_of(g, 1, PIXEL_COORDINATES(2, 0, 1));
    p->right.along_depth = sg_group_distance(&g->views[1], SG_GROUP(1)) == 1;
    p->right.vector = p->right.along_depth ? 1 : sg_widest_vector(&p->right.access, 4);
    p->result = *PIXEL_COORDINATES(CHANNEL, GROUP, IMAGE);
}

static void describe_forward(const sg_generator *g, product *p) {
    sg_group pixels = SG_GROUP(WIDE, HIGH, DEEP, IMAGE);
    sg_group depth = p->channels_last ? SG_GROUP(2, WIDE, HIGH, DEEP) : SG_GROUP(WIDE, HIGH, DEEP, 2);
    p->rows = sg_group_size(&g->views[g->output], pixels);
    p->depth = sg_group_size(&g->views[1], depth);
    p->right = sg_matrix_of(g, 1, depth, SG_GROUP(1), SG_GROUP(0));
    p->result = *SG_COORDINATES(SG_GROUP(CHANNEL), pixels, SG_GROUP(GROUP));
}

enum { GROUPS, COLUMNS, CHANNELS, TAPS, COLUMN_STEP, CHANNEL_STEP };

/* To [group][tap][input channel][output channel]. */
static void pack_weights(const int64_t *plan, const sg_tensor *dense, void *packed) {
    size_t size = sg_dtype_size(dense->type.dtype);
    char *to = packed;
    for (int64_t line = 0; line < plan[GROUPS] * plan[TAPS] * plan[CHANNELS]; line++) {
        int64_t channel = line % plan[CHANNELS], tap = line / plan[CHANNELS] % plan[TAPS];
        int64_t group = line / plan[CHANNELS] / plan[TAPS];
        int64_t from =
            group * plan[COLUMNS] * plan[CHANNELS] * plan[TAPS] + channel * plan[CHANNEL_STEP] + tap;
        for (int64_t column = 0; column < plan[COLUMNS]; column++, to += size)
            memcpy(to, (const char *)dense->data + (size_t)(from + column * plan[COLUMN_STEP]) * size, size);
    }
}

/* Constant weights are laid out so that a tile's columns lie together, as in shared memory. */
static void pack_constant_weights(sg_generator *g) {
    sg_view *weights = &g->views[1];
    bool transposed = g->node->prim == SG_PRIM_DECONV;
    int column_axis = transposed ? 2 : 1, channel_axis = transposed ? 1 : 2;
    const int64_t *dim = weights->shape.dim;
    int64_t columns = dim[column_axis], channels = dim[channel_axis],
            taps = dim[DEEP] * dim[HIGH] * dim[WIDE];
    if (!weights->constant || weights->value == SG_NO_VALUE || columns <= FEW_COLUMNS || channels == 0)
        return;
    const int order[] = {column_axis, channel_axis, WIDE, HIGH, DEEP, 0};
    int64_t count = 1;
    for (size_t i = 0; i < SG_COUNT_OF(order); i++) {
        weights->stride[order[i]] = count;
        count *= dim[order[i]];
    }
    weights->offset = 0;
    g->kernel->packing[1] =
        (sg_cuda_packing){.name = "output channels last",
                          .plan = {dim[0], columns, channels, taps, transposed ? taps : channels * taps,
                                   transposed ? columns * taps : taps},
                          .bytes = (size_t)count * sg_dtype_size(weights->dtype),
                          .pack = pack_weights};
}

void sg_generate_conv(sg_generator *g) {
    const sg_conv_attrs *conv = &g->node->attrs.conv;
    sg_spread_zero_points(g);
    sg_add_spatial_axes(g);
    for (int i = 0; i <= g->output; i++) {
        bool of_weights = i == 1 || (i == SG_NARROW_W_ZERO && g->node->prim == SG_PRIM_INT_CONV);
        split_into_groups(&g->views[i], of_weights ? 0 : GROUP, conv->groups);
    }
    pack_constant_weights(g);
    const sg_view *x = g->views, *y = &g->views[g->output];
    product p = {{"convolution.cuh", "sg_conv"},
                 .columns = y->shape.dim[CHANNEL],
                 .batches = conv->groups,
                 .conv = conv};
    p.channels_last = sg_group_by_stride(x, ~SG_AXIS(IMAGE)).axis[0] == CHANNEL;
    p.batches_adjoin =
        sg_group_distance(y, SG_GROUP(GROUP)) < sg_group_distance(y, SG_GROUP(WIDE, HIGH, DEEP));
    sg_coordinates pixels = *PIXEL_COORDINATES(CHANNEL, GROUP, IMAGE);
    p.left = (sg_matrix){sg_access_of(g, 0, &pixels), p.channels_last, 1, pixels};
    if (p.channels_last) p.left.vector = sg_widest_vector(&p.left.access, 4);
    if (g->node->prim == SG_PRIM_DECONV)
        describe_transposed(g, &p);
    else
        describe_forward(g, &p);
    generate_product(g, &p);
}

void sg_generate_attention(sg_generator *g) {
    enum { QUERIES, KEYS, VALUES, OPERANDS };
    const sg_attention_attrs *attention = &g->node->attrs.attention;
    const sg_view *y = &g->views[g->output];
    int column = y->shape.rank - 1, row = column - 1, most = sg_compute_size(y->dtype) == 8 ? 2 : 4;
    sg_group batch = sg_group_by_stride(y, SG_ALL_AXES(row)), rows = SG_GROUP(row),
             columns = SG_GROUP(column);
    int64_t queries = y->shape.dim[row], keys = g->views[KEYS].shape.dim[row], width = y->shape.dim[column];
    int thread_rows = sg_is_plain(g) ? 2 : lines_per_thread(queries, most),
        thread_columns = lines_per_thread(width, most);
    int64_t strips = tiles_over(width, thread_columns) * sg_group_size(y, batch);
    while (thread_rows > 1 && !sg_is_plain(g) &&
           (queries <= TILE_SIDE || strips * tiles_over(queries, thread_rows) < g->target->multiprocessors))
        thread_rows /= 2;
    int result_vector = sg_dividing_vector(width, thread_columns);

    sg_name_implementation(g, "attention");
    sg_define_size(g, "queries", queries);
    sg_define_size(g, "keys", keys);
    sg_define_size(g, "depth", g->views[KEYS].shape.dim[column]);
    sg_define_size(g, "columns", width);
    sg_define(g, "thread_rows", thread_rows);
    sg_define(g, "thread_keys", sg_is_exact(g) ? lines_per_thread(keys, most) : most);
    sg_define(g, "thread_columns", thread_columns);
    sg_define(g, "result_vector", result_vector);
    sg_define(g, "weighted", attention->weight.count > 0);
    sg_cuda_emit_expr(&g->plan, "score", &attention->score, g->output - OPERANDS + 1);
    sg_cuda_emit_expr(&g->plan, "weight", &attention->weight, g->output - OPERANDS + 1);
    static const char *const names[] = {"q", "k", "v"};
    for (int i = QUERIES; i <= VALUES; i++) {
        sg_matrix matrix =
            sg_matrix_of(g, i, i == VALUES ? rows : columns, i == VALUES ? columns : rows, batch);
        if (sg_is_plain(g)) matrix.vector = 1;
        sg_pass_matrix(g, names[i], &matrix);
    }
    sg_pass_tensor(g, g->output, SG_COORDINATES(columns, rows, batch), result_vector);
    for (int i = OPERANDS; i < g->output; i++) sg_pass_tensor(g, i, SG_COORDINATES(columns, rows, batch), 1);
    sg_launch(g, (sg_template){"attention.cuh", "sg_attention",
                               .blocks = strips * tiles_over(queries, thread_rows),
                               .threads = TILE_SIDE * TILE_SIDE, .min_blocks = 2});
}
