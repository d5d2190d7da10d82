/* Host tensors, strings included, joined and cut along their first axis. Safe on any thread. */
#ifndef SG_SERVE_ROWS_H
#define SG_SERVE_ROWS_H

#include "symgraph/symgraph.h"

/* A new tensor of `rows` rows: those of the parts, from row `first` on, and again from the start when they
 * run out. No part is empty, and they differ in their first axis alone. NULL if memory runs out. */
sg_tensor *rows_take(const sg_tensor *const *parts, size_t part_count, int64_t first, int64_t rows);

/* A zeroed list of tensors, and its end. NULL if memory runs out. */
sg_tensor **tensors_make(size_t count);
void tensors_free(sg_tensor **tensors, size_t count);

#endif
