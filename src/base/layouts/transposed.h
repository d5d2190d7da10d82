/* A float32 matrix whose bytes lie column by column. Dense layers read such a weight where it lies, and would
 * otherwise keep a second copy. The tensor keeps its shape, and has no `data`. */
#pragma once

#include "base/tensor.h"

/* `from` is rows x columns of four bytes each. The two do not overlap. Safe on any thread. */
void sg_transpose_floats(void *to, const void *from, int64_t rows, int64_t columns);

/* Rearranges the bytes that the tensor borrows, through `scratch`, which has sg_transposing_bytes. Only
 * before the tensor is shared. */
sg_error *sg_tensor_transpose_bytes(sg_tensor *tensor, void *scratch);
size_t sg_transposing_bytes(const sg_tensor *tensor);
/* A tensor with the axes swapped, over the same bytes; NULL if they were not rearranged. */
const sg_tensor *sg_tensor_by_columns(const sg_tensor *tensor);
/* The tensor itself, or a row-major copy that it makes once and owns. NULL when memory runs out. Safe on any
 * thread. */
const sg_tensor *sg_tensor_by_rows(const sg_tensor *tensor);
