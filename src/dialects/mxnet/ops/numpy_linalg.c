/* NumPy mode's linalg functions. Their results are float32 if all matrices are, and otherwise float64. */
#include <math.h>

#include "dialects/mxnet/ops/matrices.h"
#include "dialects/mxnet/ops/numpy.h"
#include "ops/common/layers.h"
#include "ops/linalg/linalg.h"
#include "ops/linalg/matrices.h"

static sg_dtype result_dtype(sg_infer *in, int matrices) {
    sg_dtype result = SG_FLOAT32;
    for (int i = 0; i < matrices; i++) {
        sg_dtype dtype = sg_known_dtype(in, SG_IN(i));
        sg_dtype_defaults_to(in, SG_IN(i), SG_IN(matrices - 1 - i));
        sg_dtype_defaults_to(in, SG_IN(i), SG_OUT(0));
        if (dtype && dtype != SG_FLOAT32) return SG_FLOAT64;
        if (!dtype) result = SG_DTYPE_UNKNOWN;
    }
    return result;
}

static void real_results(sg_infer *in, int matrices) {
    sg_dtype dtype = result_dtype(in, matrices);
    for (int i = 0; i < sg_output_count(in); i++) sg_has_dtype(in, SG_OUT(i), dtype);
}

static sg_dim lesser_side(sg_infer *in) {
    return sg_dim_min(sg_symbols_of(in), sg_get_dim(in, SG_IN(0), -2), sg_get_dim(in, SG_IN(0), -1));
}

typedef struct {
    int UPLO;
    bool hermitian, new_default;
    double rcond, finfoEps32, finfoEps64;
    int64_t ind;
    sg_ints a_axes;
} linalg_attrs;

#define HERMITIAN_ROW SG_FLAG(linalg_attrs, hermitian, "False")
#define EPSILON_ROWS SG_REAL(linalg_attrs, finfoEps32, "0"), SG_REAL(linalg_attrs, finfoEps64, "0")

/* The usual bound on the singular values that are rounding errors, relative to the largest. */
static double rounding_bound(sg_builder *b, const sg_call *call) {
    const linalg_attrs *a = call->attrs;
    sg_value x = call->x[0];
    return (double)sg_max(sg_dim_of(b, x, -2), sg_dim_of(b, x, -1)) *
           (sg_dtype_of(b, x) == SG_FLOAT32 ? a->finfoEps32 : a->finfoEps64);
}

/* ---- Eigenvalues ---- */

enum { LOWER, UPPER };

static const sg_attr symmetric_schema[] = {SG_ENUM(linalg_attrs, UPLO, "L", "L|U"), {0}};

static void eigen_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    real_results(in, 1);
    if (sg_output_count(in) > 1) sg_same_shape(in, SG_IN(0), SG_OUT(1));
    sg_shares_batch(in, SG_OUT(0), 1);
    sg_same_dim(in, SG_IN(0), -1, SG_OUT(0), -1);
    sg_is_square(in, SG_IN(0));
}

static void general_lower(sg_builder *b, const sg_call *call) {
    sg_eigen eigen = sg_general_eigen(b, call->x[0], call->output_count > 1);
    sg_value is_complex =
        sg_less(b, sg_scalar(b, SG_FLOAT64, 1e-15), sg_unary(b, SG_FN_ABS, eigen.imaginary_parts));
    sg_check(b, sg_not(b, is_complex), "the matrix has complex eigenvalues, which MXNet has no dtype for");
    sg_yield(b, call, eigen.values);
    if (call->output_count > 1) sg_yield_at(b, call, 1, eigen.vectors);
}

static void symmetric_lower(sg_builder *b, const sg_call *call) {
    bool lower = ((const linalg_attrs *)call->attrs)->UPLO == LOWER;
    sg_eigen eigen = sg_symmetric_eigen(b, call->x[0], lower, call->output_count > 1);
    sg_yield(b, call, eigen.values);
    if (call->output_count == 1) return;
    sg_value rows = sg_cast(b, sg_matrix_transpose(b, eigen.vectors), call->y_types[1].dtype);
    call->y[1] = sg_matrix_transpose(b, sg_mul(b, rows, sg_row_signs(b, rows)));
}

/* ---- Other factorisations ---- */

static void svd_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_one_float_dtype(in);
    sg_matrix_from(in, SG_OUT(0), -2, -2);
    sg_shares_batch(in, SG_OUT(1), 1);
    sg_same_dim(in, SG_IN(0), -2, SG_OUT(1), -1);
    sg_matrix_from(in, SG_OUT(2), -2, -1);
    sg_is_wide(in);
}

static void svd_lower(sg_builder *b, const sg_call *call) {
    sg_svd_factors svd = sg_svd(b, call->x[0], SG_FACTORS_REDUCED);
    sg_value signs = sg_row_signs(b, svd.vt);
    sg_yield_at(b, call, 0, sg_mul(b, svd.u, sg_matrix_transpose(b, signs)));
    sg_yield_at(b, call, 1, svd.values);
    sg_yield_at(b, call, 2, sg_mul(b, svd.vt, signs));
}

static void qr_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    real_results(in, 1);
    for (int i = 0; i < 2; i++) {
        sg_shares_batch(in, SG_OUT(i), 2);
        sg_same_dim(in, SG_IN(0), i - 2, SG_OUT(i), i - 2);
        sg_set_dim(in, SG_OUT(i), -1 - i, lesser_side(in));
    }
}

static void qr_lower(sg_builder *b, const sg_call *call) {
    sg_qr_factors qr = sg_qr(b, call->x[0], false);
    sg_yield_at(b, call, 0, qr.q);
    sg_yield_at(b, call, 1, qr.r);
}

/* ---- What follows from singular values ---- */

/* Of a symmetric matrix, they are the magnitudes of the eigenvalues, but MXNet reads the whole matrix anyway.
 */
static const sg_attr pinv_schema[] = {HERMITIAN_ROW, {0}};
static const sg_attr scalar_pinv_schema[] = {HERMITIAN_ROW, SG_REAL(linalg_attrs, rcond, "1e-15"), {0}};

static void pinv_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    real_results(in, 1);
    sg_matrix_from(in, SG_OUT(0), -1, -2);
    if (sg_input_count(in) == 1) return;
    sg_float_only(in, SG_IN(1));
    sg_dtype_defaults_to(in, SG_IN(1), SG_OUT(0));
    sg_shape bounds = sg_known_shape(in, SG_IN(1)), matrices = sg_known_shape(in, SG_IN(0));
    for (int i = 1; matrices.rank >= 2 && i <= bounds.rank; i++) {
        int64_t size = bounds.dim[bounds.rank - i],
                batch = i + 2 > matrices.rank ? 1 : matrices.dim[matrices.rank - 2 - i];
        if (size >= 0 && batch >= 0 && size != 1 && size != batch)
            sg_reject(in, "rcond %s does not broadcast to the batch of %s", sg_shape_text(&bounds).chars,
                      sg_shape_text(&matrices).chars);
    }
}

static void pinv_lower(sg_builder *b, const sg_call *call) {
    sg_value bound = call->input_count > 1
                         ? call->x[1]
                         : sg_scalar(b, SG_FLOAT64, ((const linalg_attrs *)call->attrs)->rcond);
    sg_svd_factors svd = sg_svd(b, call->x[0], SG_FACTORS_REDUCED);
    sg_yield(b, call, sg_pseudo_inverse(b, svd, sg_significant_values(b, svd.values, SG_NO_VALUE, bound)));
}

static const sg_attr rank_schema[] = {HERMITIAN_ROW, EPSILON_ROWS, {0}};

static void rank_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_float_only(in, SG_IN(0));
    sg_has_dtype(in, SG_OUT(0), SG_INT64);
    sg_dims batch = sg_get_dims(in, SG_IN(0));
    if (batch.count == 0 || batch.count == 1) sg_has_rank(in, SG_OUT(0), 0);
    if (sg_input_count(in) > 1) sg_same_dtype(in, SG_IN(0), SG_IN(1));
    if (batch.count < 2) return;
    batch.count -= 2;
    sg_dims bounds = sg_input_count(in) > 1 ? sg_get_dims(in, SG_IN(1)) : (sg_dims){0};
    sg_dims result = sg_broadcast_dims(in, batch, bounds);
    sg_set_dims(in, SG_OUT(0), &result);
}

static void rank_lower(sg_builder *b, const sg_call *call) {
    sg_value x = call->x[0];
    if (sg_rank_of(b, x) < 2) {
        sg_yield(b, call, sg_reduce(b, SG_REDUCE_MAX, sg_cast(b, x, SG_BOOL), SG_ALL_AXES(sg_rank_of(b, x))));
        return;
    }
    sg_value values = sg_svd(b, x, SG_FACTORS_NONE).values;
    sg_value significant = call->input_count > 1
                               ? sg_significant_values(b, values, call->x[1], SG_NO_VALUE)
                               : sg_significant_values(b, values, SG_NO_VALUE,
                                                       sg_scalar(b, SG_FLOAT64, rounding_bound(b, call)));
    sg_yield(b, call, sg_matrix_rank(b, significant));
}

static const sg_attr lstsq_schema[] = {
    SG_REAL(linalg_attrs, rcond, "-1"), EPSILON_ROWS, SG_FLAG(linalg_attrs, new_default, "False"), {0}};

enum { SOLUTION, RESIDUALS, RANK, SINGULAR_VALUES };

static void lstsq_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    sg_dtype dtype = result_dtype(in, 2);
    for (int i = SOLUTION; i <= SINGULAR_VALUES; i++) {
        sg_has_dtype(in, SG_OUT(i), i == RANK ? SG_INT64 : dtype);
        if (i != SOLUTION) sg_has_rank(in, SG_OUT(i), i != RANK);
    }
    sg_has_rank(in, SG_IN(0), 2);
    sg_min_rank(in, SG_IN(1), 1);
    if (sg_known_rank(in, SG_IN(1)) > 2) sg_reject(in, "B is a vector or a matrix");
    sg_same_dim(in, SG_IN(0), 0, SG_IN(1), 0);
    sg_same_dims_except(in, SG_IN(1), SG_OUT(SOLUTION), SG_AXIS(0));
    sg_same_dim(in, SG_IN(0), 1, SG_OUT(SOLUTION), 0);
    sg_set_dim(in, SG_OUT(SINGULAR_VALUES), 0, lesser_side(in));
}

/* There are residuals only if the system is overdetermined and of full rank. */
static void lstsq_lower(sg_builder *b, const sg_call *call) {
    const linalg_attrs *a = call->attrs;
    sg_value matrix = sg_cast(b, call->x[0], SG_FLOAT64), rhs = sg_cast(b, call->x[1], SG_FLOAT64);
    if (sg_rank_of(b, rhs) == 1) rhs = sg_insert_axis(b, rhs, 1);
    double bound = a->new_default ? rounding_bound(b, call) : a->rcond;
    /* LAPACK then takes the precision of its arithmetic. */
    if (!(bound > 0 && bound < 1)) bound = call->y_types[SOLUTION].dtype == SG_FLOAT32 ? 0x1p-24 : 0x1p-53;
    sg_svd_factors svd = sg_svd(b, matrix, SG_FACTORS_REDUCED);
    sg_value significant = sg_significant_values(b, svd.values, SG_NO_VALUE, sg_scalar(b, SG_FLOAT64, bound));
    sg_value solution = sg_matmul(b, sg_pseudo_inverse(b, svd, significant), rhs),
             rank = sg_matrix_rank(b, significant);
    sg_value errors = sg_sub(b, sg_matmul(b, matrix, solution), rhs);
    errors = sg_drop_axis(b, sg_reduce(b, SG_REDUCE_SUM, sg_mul(b, errors, errors), SG_AXIS(0)), 0);
    sg_yield_at(b, call, SOLUTION, solution);
    call->y[RESIDUALS] = sg_cast(b, errors, call->y_types[RESIDUALS].dtype);
    call->y[RANK] = rank;
    sg_yield_at(b, call, SINGULAR_VALUES, svd.values);
    int64_t unknowns = sg_dim_of(b, matrix, 1),
            count = sg_dim_of(b, matrix, 0) > unknowns ? sg_dim_of(b, rhs, 1) : 0;
    sg_call_set_length(
        b, call, RESIDUALS, 0,
        sg_select(b, sg_equal(b, rank, sg_int64(b, unknowns)), sg_int64(b, count), sg_int64(b, 0)));
}

/* ---- Linear systems ---- */

static void solve_infer(sg_infer *in, const void *attrs) {
    (void)attrs;
    real_results(in, 2);
    sg_is_square(in, SG_IN(0));
    sg_same_shape(in, SG_IN(1), SG_OUT(0));
    int rank = sg_known_rank(in, SG_IN(0)), other = sg_known_rank(in, SG_IN(1));
    if (rank < 0 || other < 0) return;
    if (other != rank && other != rank - 1) sg_reject(in, "B has rank %d, and A rank %d", other, rank);
    sg_same_dims(in, SG_IN(0), 0, SG_IN(1), 0, rank - 1);
    sg_is_square(in, SG_IN(0));
}

static void solve_lower(sg_builder *b, const sg_call *call) {
    sg_value rhs = call->x[1];
    if (sg_rank_of(b, rhs) < sg_rank_of(b, call->x[0])) rhs = sg_insert_axis(b, rhs, sg_rank_of(b, rhs));
    sg_yield(b, call, sg_solve(b, call->x[0], rhs, NULL));
}

/* The first `split` of the sizes must hold as many elements as the others, which the output starts with. */
static sg_dims square_halves(sg_infer *in, const sg_dims *dims, int split) {
    sg_symbols *s = sg_symbols_of(in);
    sg_dims_agree(in, sg_dims_product(s, dims, 0, split), sg_dims_product(s, dims, split, dims->count),
                  "the first %d axes and the others differ in their number of elements", split);
    sg_dims rest = {dims->count - split};
    for (int i = split; i < dims->count; i++) rest.at[i - split] = dims->at[i];
    return rest;
}

static sg_value as_square(sg_builder *b, sg_value x) {
    int64_t side = llround(sqrt((double)sg_count_of(b, x)));
    return sg_reshape(b, x, SG_SHAPE(side, side));
}

static const sg_attr tensorinv_schema[] = {SG_INT(linalg_attrs, ind, "2", SG_AT_LEAST(1)), {0}};

static void tensorinv_infer(sg_infer *in, const void *attrs) {
    real_results(in, 1);
    sg_min_rank(in, SG_IN(0), 1);
    sg_dims dims = sg_get_dims(in, SG_IN(0));
    if (dims.count < 0) return;
    int split = (int)sg_min(((const linalg_attrs *)attrs)->ind, dims.count);
    sg_dims result = square_halves(in, &dims, split);
    for (int i = 0; i < split; i++) result.at[result.count++] = dims.at[i];
    sg_set_dims(in, SG_OUT(0), &result);
}

static void tensorinv_lower(sg_builder *b, const sg_call *call) {
    sg_yield(b, call, sg_inverse(b, as_square(b, call->x[0]), NULL));
}

static const sg_attr tensorsolve_schema[] = {SG_INTS(linalg_attrs, a_axes, "None"), {0}};

/* The listed axes move to the end. */
static void order_axes(sg_ints last, int rank, int *order) {
    sg_axes listed = sg_axes_of(last, rank);
    for (int i = 0; i < rank; i++)
        if (!(listed & SG_AXIS(i))) *order++ = i;
    for (int i = 0; i < last.count; i++) *order++ = sg_wrap_axis(last.at[i], rank);
}

static void tensorsolve_infer(sg_infer *in, const void *attrs) {
    sg_ints last = ((const linalg_attrs *)attrs)->a_axes;
    sg_dims dims = sg_get_dims(in, SG_IN(0)), ordered = dims, rhs = sg_get_dims(in, SG_IN(1));
    real_results(in, 2);
    if (dims.count == 0 || rhs.count == 0) last.count = 0;
    sg_resolve_axes(in, last, dims.count);
    if (dims.count < 0 || rhs.count < 0 || sg_rejected(in)) return;
    int order[SG_MAX_RANK] = {0};
    order_axes(last, dims.count, order);
    for (int i = 0; i < dims.count; i++) ordered.at[i] = dims.at[order[i]];
    /* With no more axes than b, everything has one element, and NumPy's slice of the shape wraps around. */
    int split = dims.count > rhs.count ? rhs.count : (int)sg_min(rhs.count - dims.count, dims.count);
    sg_dims result = square_halves(in, &ordered, split);
    sg_symbols *s = sg_symbols_of(in);
    sg_dims_agree(in, sg_dims_product(s, &result, 0, result.count), sg_dims_product(s, &rhs, 0, rhs.count),
                  "b and the first axes of a differ in their number of elements");
    sg_set_dims(in, SG_OUT(0), &result);
}

static void tensorsolve_lower(sg_builder *b, const sg_call *call) {
    sg_value matrix = call->x[0], rhs = call->x[1];
    if (sg_count_of(b, matrix) > 1) {
        int order[SG_MAX_RANK] = {0};
        order_axes(((const linalg_attrs *)call->attrs)->a_axes, sg_rank_of(b, matrix), order);
        matrix = sg_permute(b, matrix, order);
    }
    sg_yield(b, call,
             sg_solve(b, as_square(b, matrix), sg_reshape(b, rhs, SG_SHAPE(sg_count_of(b, rhs), 1)), NULL));
}

static const sg_slot one_matrix[] = {{"A"}, {0}}, two_matrices[] = {{"A"}, {"B"}, {0}};

#define HOOKS(operands, rule, lowering) .slots = (operands), .infer = (rule), .lower = (lowering)
#define WITH(attr_schema) SG_ATTRS(linalg_attrs, attr_schema)

const sg_op sg_mxnet_numpy_linalg_ops[] = {
    {"_npi_eig", HOOKS(one_matrix, eigen_infer, general_lower), .output_count = 2},
    {"_npi_eigvals", HOOKS(one_matrix, eigen_infer, general_lower)},
    {"_npi_eigh", WITH(symmetric_schema), HOOKS(one_matrix, eigen_infer, symmetric_lower), .output_count = 2},
    {"_npi_eigvalsh", WITH(symmetric_schema), HOOKS(one_matrix, eigen_infer, symmetric_lower)},
    {"_npi_svd", HOOKS(one_matrix, svd_infer, svd_lower), .output_count = 3},
    {"_npi_qr", HOOKS(one_matrix, qr_infer, qr_lower), .output_count = 2},
    {"_npi_pinv", WITH(pinv_schema), HOOKS(SG_SLOTS({"A"}, {"rcond"}), pinv_infer, pinv_lower)},
    {"_npi_pinv_scalar_rcond", WITH(scalar_pinv_schema), HOOKS(one_matrix, pinv_infer, pinv_lower)},
    {"_npi_matrix_rank", WITH(pinv_schema), HOOKS(SG_SLOTS({"M"}, {"tol"}), rank_infer, rank_lower)},
    {"_npi_matrix_rank_none_tol", WITH(rank_schema), HOOKS(SG_SLOTS({"M"}), rank_infer, rank_lower),
     .differences =
         "A vector has rank 1 if any element is not zero, as in NumPy. MXNet wants all of them to be."},
    {"_npi_lstsq", WITH(lstsq_schema), HOOKS(two_matrices, lstsq_infer, lstsq_lower), .output_count = 4,
     .flags = SG_OP_DATA_SHAPED},
    {"_npi_solve", HOOKS(two_matrices, solve_infer, solve_lower)},
    {"_npi_tensorinv", WITH(tensorinv_schema), HOOKS(SG_SLOTS({"a"}), tensorinv_infer, tensorinv_lower)},
    {"_npi_tensorsolve", WITH(tensorsolve_schema),
     HOOKS(SG_SLOTS({"a"}, {"b"}), tensorsolve_infer, tensorsolve_lower)},
    {0},
};
