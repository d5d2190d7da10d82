/* A chain of reshapes, permutes and broadcasts as one plain value. Its factors are nested loops, outermost
 * first, that visit the viewed elements in row-major order; a stride counts row-major positions of the base,
 * and is 0 in a broadcast. The shape only groups the loops into axes, so a reshape is a change of `shape`
 * alone. */
#ifndef SG_IR_PASSES_ARRANGEMENT_H
#define SG_IR_PASSES_ARRANGEMENT_H

#include "ir/emit.h"

/* Passes look back through no more views than this, which keeps their time linear. */
enum { SG_LONGEST_VIEW_CHAIN = 8 };

typedef struct sg_arrangement {
    sg_shape shape;
    sg_value base;
    int count; /* no factor has size 1, and no neighbours could be one factor */
    struct sg_factor {
        int64_t size, stride;
    } at[SG_MAX_RANK];
} sg_arrangement;

/* As much of the chain that ends in `x` as fits one arrangement. An empty value is its own base. */
sg_arrangement sg_arrangement_behind(const sg_ir *ir, sg_value x);
/* The shortest chain that shows it. */
sg_value sg_arrangement_emit(sg_builder *b, const sg_arrangement *a);

/* Whether each axis has one stride, so that showing a row-major base needs no copy. */
bool sg_arrangement_is_strided(const sg_arrangement *a);
bool sg_arrangement_repeats(const sg_arrangement *a);
/* Turns `a` into what `view`, which repeats nothing, would show as `a`; it gets the shape of the view's base.
 */
bool sg_arrangement_undo(sg_arrangement *a, const sg_arrangement *view, const sg_shape *base_shape);
/* Splits the axes of `outer`, which stands for all but the last `inner` elements of `a`, where a's factors
 * meet; up to `most_axes`. */
void sg_arrangement_split(const sg_arrangement *a, int64_t inner, int most_axes, sg_shape *outer);

#endif
