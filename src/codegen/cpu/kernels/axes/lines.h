/* For operations along axes, such as a reduction or a scan. A line is the elements that one result depends
 * on. Kernels work on tiles of several lines by several positions. Immutable once made. */
#pragma once

#include "codegen/cpu/kernels/kernels.h"

enum { SG_LINES_MAX_VIEWS = 3, SG_TILE_ELEMENTS = 1024, SG_POLLED_TILES = 256 };

/* Lines are numbered in the order of the first view's memory, and come in bundles of up to `width` that are
 * evenly spaced in every view. */
typedef struct sg_lines {
    sg_view across[SG_LINES_MAX_VIEWS]; /* the views without the axes of the lines, simplified */
    int64_t width, bundle_count;
} sg_lines;

typedef struct sg_bundle {
    int64_t width;
    char *first[SG_LINES_MAX_VIEWS];
    int64_t spacing[SG_LINES_MAX_VIEWS];
} sg_bundle;

/* The views differ only on `axes`. Bundles start out one line wide. */
void sg_lines_create(const sg_view *const *views, int count, sg_axes axes, sg_lines *lines);
void sg_lines_set_width(sg_lines *lines, int64_t at_most);
/* `data` has the address of each view's first element. */
sg_bundle sg_lines_bundle(const sg_lines *lines, int64_t index, char *const *data, int count);

/* In the first view, the distance between neighbouring lines; 0 if there is one line. */
int64_t sg_lines_spacing(const sg_lines *lines);

/* Floats add up in double. */
static inline sg_dtype sg_total_dtype(sg_dtype dtype) {
    return sg_dtype_is_float(dtype) ? SG_FLOAT64 : sg_working_dtype(dtype);
}

/* Dense rows, in memory that may be the source's own. */
typedef struct sg_rows {
    const char *data;
    int64_t stride;
} sg_rows;

/* Reads tiles of a view in its working dtype. */
typedef struct sg_tile_reader {
    const sg_formula *convert;
    bool same_dtype;
} sg_tile_reader;

bool sg_tile_reader_create(const sg_cpu_target *target, sg_dtype stored, sg_tile_reader *reader);
/* `buffer` has room for the tile. */
sg_rows sg_tile_read(const sg_tile_reader *reader, sg_block from, int64_t rows, int64_t columns,
                     void *buffer);
