/* What it takes to get a float32 matrix back, bit for bit, from a copy whose rows were each multiplied by a
 * factor: that factor's reciprocal, and four bits for each element. Immutable, so threads may share it. */
#pragma once

#include <stdint.h>

#include "base/error.h"

typedef struct sg_scaled_rows sg_scaled_rows;

/* Gives NULL if over a quarter of the rows are no such multiples. The caller frees the result. */
sg_error *sg_scaled_rows_create(const float *original, const float *scaled, int64_t rows, int64_t length,
                                sg_scaled_rows **result);
void sg_scaled_rows_free(sg_scaled_rows *s);
/* Turns the scaled copy into the original. */
void sg_scaled_rows_undo(const sg_scaled_rows *s, float *matrix);
