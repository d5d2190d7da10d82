/* What the generators of general kernels share. Each of a step's launches is a call of a template in device/,
 * whose plan (a struct of constants) and arguments are collected here; device/tensor.cuh is the other side.
 *
 * A generator belongs to one thread. Its first error sticks. Operands count the inputs, then the outputs. */
#pragma once

#include "codegen/cuda/kernels/emit.h"

enum { SG_WARP = 32, SG_BLOCK = 256, SG_MAX_COORDINATES = 6, SG_SCRATCH_OPERAND = -1 };

typedef struct sg_generator {
    const sg_cuda_target *target;
    const sg_step *step;
    const sg_node *node;
    sg_cuda_kernel *kernel;
    sg_view *views; /* of all operands: a copy, to be reshaped at will */
    int output;     /* the first output's operand */
    bool wide;      /* indices need 64 bits */
    int tensor_count;
    sg_text plan, arguments;
    sg_error *error;
} sg_generator;

sg_error *sg_run_generator(void (*generate)(sg_generator *g), const sg_cuda_target *target,
                           const sg_step *step, sg_cuda_kernel *kernel);

static inline bool sg_is_exact(const sg_generator *g) {
    return g->target->sizing == SG_SIZING_EXACT;
}

static inline bool sg_is_plain(const sg_generator *g) {
    return g->target->sizing == SG_SIZING_PLAIN;
}

/* ---- Coordinates ---- */

/* The axes that one coordinate counts through, innermost first. */
typedef struct sg_group {
    int count;
    int axis[SG_MAX_RANK];
    bool is_open; /* at other sizes it may have other axes */
} sg_group;

typedef struct sg_coordinates {
    int count;
    sg_group group[SG_MAX_COORDINATES];
} sg_coordinates;

#define SG_GROUP(...) ((sg_group){sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}})
#define SG_COORDINATES(...) \
    (&(sg_coordinates){sizeof((sg_group[]){__VA_ARGS__}) / sizeof(sg_group), {__VA_ARGS__}})

/* Those of the axes that the view has longer than 1, with the ones nearest in memory innermost. */
sg_group sg_group_by_stride(const sg_view *view, sg_axes axes);
int64_t sg_group_size(const sg_view *view, sg_group group);
/* How far apart neighbours along the group lie; INT64_MAX if it does not move. */
int64_t sg_group_distance(const sg_view *view, sg_group group);

/* A group as one view sees it, with neighbouring axes merged. It has at least one. */
typedef struct sg_walk {
    int count;
    int64_t size[SG_MAX_RANK], stride[SG_MAX_RANK];
    bool is_open; /* at other sizes it may have another count */
} sg_walk;

sg_walk sg_walk_of(const sg_view *view, sg_group group);

/* A tensor as a kernel addresses it. */
typedef struct sg_access {
    int operand;
    sg_dtype dtype;
    int64_t offset;
    int count;
    sg_walk walk[SG_MAX_COORDINATES];
} sg_access;

sg_access sg_access_of(const sg_generator *g, int operand, const sg_coordinates *coordinates);
/* The Piece of an sg_tensor whose vectors have this length. */
int sg_access_piece(const sg_access *access, int vector);
/* The longest vector, a power of two up to `limit`, that divides the first coordinate and moves in one
 * access. */
int sg_widest_vector(const sg_access *access, int limit);

/* A matrix of lines along a depth, with the way it is best read: see sg_read_matrix. */
typedef struct sg_matrix {
    sg_access access;
    bool along_depth;
    int vector;
    sg_coordinates coordinates; /* of the access */
} sg_matrix;

sg_matrix sg_matrix_of(const sg_generator *g, int operand, sg_group depth, sg_group lines, sg_group batch);

/* ---- Narrow products ---- */

/* In an integer product, gives each zero point the shape of its factor. */
void sg_spread_zero_points(sg_generator *g);
/* The right factor of a DEQUANT_MATMUL. Its scales and zero points get the same coordinates. */
sg_matrix sg_narrow_weights_of(sg_generator *g);
/* As sg_pass_matrix for any product, with the factor's zero points and scales if it has such. */
void sg_pass_factor(sg_generator *g, const char *name, const sg_matrix *factor);

/* ---- Sizes ---- */

/* The lowest power of two that is at least `size`. */
int64_t sg_power_of_two(int64_t size);
/* The longest vector, a power of two up to `limit`, that divides `size`. */
int sg_dividing_vector(int64_t size, int limit);
size_t sg_compute_size(sg_dtype dtype);
/* The threads that keep the device busy. */
int64_t sg_busy_threads(const sg_generator *g);
/* How long vectors may be, up to `limit`, for `count` elements still to spread over the device. */
int sg_vector_limit(const sg_generator *g, int64_t count, int limit);

/* How threads share `sums` sums of `length` vectors: see device/team.cuh. A thread takes rounds x batch
 * vectors. */
typedef struct sg_team {
    bool across;
    int threads, lanes, batch;
    int64_t rounds, splits, blocks; /* blocks per split */
} sg_team;

sg_team sg_plan_team(const sg_generator *g, int64_t sums, int64_t length, bool across, int batch_limit);

/* ---- The plan ---- */

/* A constant, which is part of the kernel however many shapes that serves. */
void sg_define(sg_generator *g, const char *name, int64_t value);
/* A number that may become an argument, as a function without parameters. */
void sg_define_size(sg_generator *g, const char *name, int64_t value);
/* The same as a type, for sg_take. */
void sg_define_divisor(sg_generator *g, const char *name, int64_t value);
/* As a function without parameters. */
void sg_define_number(sg_generator *g, const char *name, sg_dtype dtype, sg_number value);
void sg_define_walk(sg_generator *g, const char *name, const sg_walk *walk);
/* `merge` and its neutral element, `start`. */
void sg_define_reduction(sg_generator *g, sg_reduction kind, sg_dtype dtype, bool empty);
/* `stage` of a sum in `splits` parts, for launch 0 or, with more than one part, 1. */
void sg_define_stage(sg_generator *g, int64_t splits, int launch);

/* ---- The arguments, in order. `vector` is the length of the longest that the kernel moves. ---- */

void sg_pass_access(sg_generator *g, const sg_access *access, int vector);
void sg_pass_tensor(sg_generator *g, int operand, const sg_coordinates *coordinates, int vector);
/* Also defines NAME_along_depth and NAME_vector. */
void sg_pass_matrix(sg_generator *g, const char *name, const sg_matrix *matrix);
/* The first output with the node's expression and that one's operands. */
void sg_pass_result(sg_generator *g, const sg_coordinates *coordinates, int vector);
/* It may also open a call, which takes the next arguments. */
void sg_pass_parameter(sg_generator *g, const char *name);

/* ---- Launches, each of which uses up the plan and the arguments ---- */

typedef struct sg_template {
    const char *header, *function;
    const char *variant; /* a second template argument, or NULL */
    int64_t blocks;
    int threads;
    int min_blocks; /* per multiprocessor */
} sg_template;

void sg_launch(sg_generator *g, sg_template call);
/* With a thread for each item, and perhaps a few more. */
void sg_launch_items(sg_generator *g, sg_template call, int64_t items);
void sg_name_implementation(sg_generator *g, const char *name);
void sg_need_scratch(sg_generator *g, int64_t count, size_t size);

/* ---- One for each kind of primitive ---- */

void sg_generate_map(sg_generator *g);
void sg_generate_check(sg_generator *g);
void sg_generate_gather(sg_generator *g);
void sg_generate_scatter(sg_generator *g);
void sg_generate_rows(sg_generator *g);
void sg_generate_sort(sg_generator *g);
void sg_generate_matmul(sg_generator *g);
void sg_generate_conv(sg_generator *g);
void sg_generate_pool(sg_generator *g);
void sg_generate_resample(sg_generator *g);
void sg_generate_roi_pool(sg_generator *g);
void sg_generate_nms(sg_generator *g);
void sg_generate_rnn(sg_generator *g);
void sg_generate_attention(sg_generator *g);

/* A reduction, divided by the count if `mean`. */
void sg_generate_reduction(sg_generator *g, sg_axes axes, sg_reduction kind, bool mean);
/* Gives every operand of rank 3 or 4 three spatial axes, the added ones first. */
void sg_add_spatial_axes(sg_generator *g);
/* The plan's `deep`, `high` and `wide`, from the last three axes of the input and the output. */
void sg_define_window(sg_generator *g, const sg_window *window);
