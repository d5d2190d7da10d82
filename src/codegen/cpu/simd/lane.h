/* A template (see loops.c): all the loops of one lane. */
#include "codegen/cpu/simd/maps.h"

#ifndef IS_BOOL
#include "codegen/cpu/simd/folds.h"
#include "codegen/cpu/simd/strided_gemm.h"

static const sg_simd_numeric OF_LANE(numeric) = {OF_LANE(fold_rows),    OF_LANE(fold_columns),
                                                 OF_LANE(find_extreme), OF_LANE(track_extremes),
                                                 OF_LANE(pool),         OF_LANE(multiply)};
#endif

#ifdef IS_REAL
#include "codegen/cpu/simd/reals.h"

static const sg_simd_real OF_LANE(real) = {OF_LANE(softmax), OF_LANE(normalize), OF_LANE(blend),
                                           OF_LANE(stretch), OF_LANE(mix)};
#endif

#undef LANE
#undef T
#undef RING
#undef TOTAL
#undef IS_REAL
#undef IS_BOOL
