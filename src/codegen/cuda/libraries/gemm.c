#include "codegen/cuda/libraries/gemm.h"

#include "codegen/backend.h"

/* The last two axes. */
static bool as_matrix(const sg_view *view, sg_blas_matrix *matrix) {
    if (!sg_is_product_dtype(view->dtype) || sg_shape_count(&view->shape) == 0) return false;
    for (int transposed = 0; transposed < 2; transposed++) {
        int unit = view->shape.rank - 1 - transposed, other = view->shape.rank - 2 + transposed;
        matrix->dtype = view->dtype;
        matrix->alignment = sg_view_alignment(view);
        matrix->transposed = transposed;
        matrix->rows = view->shape.dim[unit];
        matrix->columns = view->shape.dim[other];
        matrix->leading = matrix->columns > 1 ? view->stride[other] : sg_round_up(matrix->rows, 8);
        if ((matrix->rows == 1 || view->stride[unit] == 1) && matrix->leading >= matrix->rows)
            return matrix->leading <= INT32_MAX && matrix->columns <= INT32_MAX;
    }
    return false;
}

/* All batch axes must merge into one. */
static bool find_batch(const sg_view *views, sg_blas_product *gemm) {
    sg_view batches[SG_BLAS_MATRICES];
    for (int i = 0; i < SG_BLAS_MATRICES; i++) {
        batches[i] = views[SG_BLAS_D - i]; /* D leads, since its strides all differ */
        batches[i].shape.rank -= 2;
    }
    sg_views_simplify(batches, SG_BLAS_MATRICES);
    gemm->batch = batches[0].shape.dim[0];
    for (int i = 0; i < SG_BLAS_MATRICES; i++) {
        if (batches[i].stride[0] < 0) return false;
        gemm->matrix[SG_BLAS_D - i].batch_stride = gemm->batch > 1 ? batches[i].stride[0] : 0;
    }
    return batches[0].shape.rank == 1 && gemm->batch <= INT32_MAX;
}

bool sg_match_blas_product(const sg_step *step, sg_cuda_kernel *kernel, sg_blas_product *gemm) {
    if (step->node->prim != SG_PRIM_MATMUL || sg_shape_count(&step->inputs[1].shape) == 0) return false;
    const sg_view *result = &step->outputs[0];
    int last = result->shape.rank - 1;
    if (!sg_match_epilogue(step, last, &gemm->epilogue)) return false;
    int residual = gemm->epilogue.residual;
    const int pointers[] = {1, 0, residual ? residual : step->input_count, step->input_count};
    sg_view views[] = {step->inputs[1], step->inputs[0], residual ? step->inputs[residual] : *result,
                       *result};
    /* Tensor cores are fastest when both factors run along the summed axis. */
    sg_pack_weight(kernel, 1, last - 1, 8, views[SG_BLAS_B].dtype, &views[SG_BLAS_A]);
    for (int i = 0; i < SG_BLAS_MATRICES; i++) {
        gemm->matrix[i].pointer = pointers[i];
        if (!as_matrix(&views[i], &gemm->matrix[i]) || (i >= SG_BLAS_C && gemm->matrix[i].transposed))
            return false;
    }
    sg_dtype factors = views[SG_BLAS_A].dtype;
    if (factors != views[SG_BLAS_B].dtype || views[SG_BLAS_C].dtype != result->dtype ||
        (result->dtype != factors && result->dtype != SG_FLOAT32) || !find_batch(views, gemm))
        return false;
    if (!gemm->epilogue.bias) return true;
    sg_view bias = step->inputs[gemm->epilogue.bias];
    sg_pack_bias(kernel, gemm->epilogue.bias, last, result->dtype, &bias);
    return bias.dtype == result->dtype && bias.stride[last] == 1 &&
           sg_view_alignment(&bias) == SG_DEVICE_ALIGNMENT;
}
