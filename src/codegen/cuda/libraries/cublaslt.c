/* Matmul with bias and residual in one call, by the algorithms that cuBLASLt's heuristic ranks
 * highest. */
#include <cublasLt.h>
#include <stdio.h>
#include <stdlib.h>

#include "codegen/cuda/driver/loader.h"
#include "codegen/cuda/libraries/gemm.h"
#include "codegen/cuda/libraries/handles.h"
#include "codegen/cuda/libraries/library.h"

enum { CHOICES = 6, MOST_WORKSPACE = 32 << 20 };

/* clang-format off */
#define CALLS(X) \
    X(cublasLtGetVersion) X(cublasLtGetStatusName) X(cublasLtCreate) X(cublasLtDestroy) \
    X(cublasLtMatmulDescCreate) X(cublasLtMatmulDescSetAttribute) X(cublasLtMatmulDescDestroy) \
    X(cublasLtMatrixLayoutCreate) X(cublasLtMatrixLayoutSetAttribute) X(cublasLtMatrixLayoutDestroy) \
    X(cublasLtMatmulPreferenceCreate) X(cublasLtMatmulPreferenceSetAttribute) X(cublasLtMatmulPreferenceDestroy) \
    X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtMatmulAlgoConfigGetAttribute) X(cublasLtMatmul)
/* clang-format on */

static struct calls {
#define MEMBER(symbol) __typeof__(symbol) *(symbol);
    CALLS(MEMBER)
#undef MEMBER
} lt;
static char failure[200];
static pthread_once_t opened = PTHREAD_ONCE_INIT;

/* The headers' own version comes first, since the driver is at least that new. */
static void open_once(void) {
#define SYMBOL(symbol) {#symbol, offsetof(struct calls, symbol)},
    static const sg_cuda_symbol symbols[] = {CALLS(SYMBOL)};
#undef SYMBOL
    const char *files[] = {"libcublasLt.so.12", "libcublasLt.so.13"};
    void *library = sg_cuda_open_library(files[CUDA_VERSION >= 13000]);
    if (!library) library = sg_cuda_open_library(files[CUDA_VERSION < 13000]);
    const char *missing = library ? sg_cuda_find_calls(library, symbols, SG_COUNT_OF(symbols), &lt) : NULL;
    if (!library)
        snprintf(failure, sizeof failure, "cuBLASLt is not installed: no %s or %s " SG_CUDA_SEARCHED,
                 files[1], files[0]);
    else if (missing)
        snprintf(failure, sizeof failure, "the cuBLASLt library lacks %s", missing);
    else if (lt.cublasLtGetVersion() < 120000)
        snprintf(failure, sizeof failure, "cuBLASLt 12 or 13 is needed, but its version is %zu",
                 lt.cublasLtGetVersion());
}

static sg_error *check(cublasStatus_t status, const char *call) {
    if (status == CUBLAS_STATUS_SUCCESS) return NULL;
    return sg_fail(status == CUBLAS_STATUS_ALLOC_FAILED ? SG_ERR_MEMORY : SG_ERR_DEVICE,
                   "%s of cuBLASLt %zu failed with %s", call, lt.cublasLtGetVersion(),
                   lt.cublasLtGetStatusName(status));
}

#define CALL(function, ...) check(lt.function(__VA_ARGS__), #function)
#define SET(kind, descriptor, attribute, type, value) \
    check(lt.cublasLt##kind##SetAttribute(descriptor, attribute, &(type){value}, sizeof(type)), \
          "cublasLt" #kind "SetAttribute(" #attribute ")")

static sg_error *create_handle(void **value) {
    cublasLtHandle_t handle = NULL;
    SG_TRY(CALL(cublasLtCreate, &handle));
    *value = handle;
    return NULL;
}

static void destroy_handle(void *value) {
    lt.cublasLtDestroy(value);
}

static sg_handle_pool handles = {create_handle, destroy_handle, PTHREAD_MUTEX_INITIALIZER};

typedef struct lt_call {
    sg_blas_product gemm;
    sg_handle *handle;
    pthread_mutex_t lock; /* over `operation`, which holds the bias's address */
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixLayout_t layout[SG_BLAS_MATRICES];
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t chosen;
} lt_call;

/* The library's activations are never used. Its ReLU is max(x, 0), with no promise for NaN. Its GELU is the
 * tanh form, up to 4.7e-4 off the erf form: a relative L2 error of 2e-4 on inputs from N(0, 1), but of 2.4e-2
 * on N(-3, 0.5). */
static bool is_affine(const sg_fused_epilogue *epilogue) {
    return epilogue->activation == SG_FN_OPERAND;
}

static sg_error *describe_operation(lt_call *call, sg_precision precision) {
    const sg_blas_matrix *a = &call->gemm.matrix[SG_BLAS_A], *b = &call->gemm.matrix[SG_BLAS_B];
    bool tf32 = a->dtype == SG_FLOAT32 && precision != SG_PRECISION_F32;
    SG_TRY(CALL(cublasLtMatmulDescCreate, &call->operation,
                tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F));
    SG_TRY(SET(MatmulDesc, call->operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
               a->transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    SG_TRY(SET(MatmulDesc, call->operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
               b->transposed ? CUBLAS_OP_T : CUBLAS_OP_N));
    return SET(MatmulDesc, call->operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
               call->gemm.epilogue.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT);
}

static sg_error *describe_matrices(lt_call *call) {
    static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    SG_TRY(CALL(cublasLtMatmulPreferenceCreate, &call->preference));
    for (int i = 0; i < SG_BLAS_MATRICES; i++) {
        const sg_blas_matrix *m = &call->gemm.matrix[i];
        cudaDataType dtype = m->dtype == SG_FLOAT32   ? CUDA_R_32F
                             : m->dtype == SG_FLOAT16 ? CUDA_R_16F
                                                      : CUDA_R_16BF;
        SG_TRY(CALL(cublasLtMatrixLayoutCreate, &call->layout[i], dtype, (uint64_t)m->rows,
                    (uint64_t)m->columns, m->leading));
        SG_TRY(SET(MatrixLayout, call->layout[i], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
                   (int32_t)call->gemm.batch));
        SG_TRY(SET(MatrixLayout, call->layout[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
                   m->batch_stride));
        SG_TRY(SET(MatmulPreference, call->preference, alignments[i], uint32_t, (uint32_t)m->alignment));
    }
    SG_TRY(SET(MatmulPreference, call->preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
               MOST_WORKSPACE));
    /* Partial sums stay in float32. */
    return SET(MatmulPreference, call->preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
               CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
}

static sg_error *choose_algorithm(lt_call *call, int choice, sg_cuda_kernel *kernel, bool *found) {
    cublasLtMatmulHeuristicResult_t ranked[CHOICES];
    int count = 0;
    cublasStatus_t status = lt.cublasLtMatmulAlgoGetHeuristic(
        call->handle->value, call->operation, call->layout[SG_BLAS_A], call->layout[SG_BLAS_B],
        call->layout[SG_BLAS_C], call->layout[SG_BLAS_D], call->preference, CHOICES, ranked, &count);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return NULL;
    SG_TRY(check(status, "cublasLtMatmulAlgoGetHeuristic"));
    if (choice >= count || ranked[choice].state != CUBLAS_STATUS_SUCCESS) return NULL;
    call->chosen = ranked[choice];
    int32_t algorithm = 0;
    size_t written = 0;
    SG_TRY(CALL(cublasLtMatmulAlgoConfigGetAttribute, &call->chosen.algo, CUBLASLT_ALGO_CONFIG_ID, &algorithm,
                sizeof algorithm, &written));
    snprintf(kernel->implementation, sizeof kernel->implementation, "cublaslt algorithm %d, rank %d",
             algorithm, choice);
    kernel->scratch_bytes = call->chosen.workspaceSize;
    *found = true;
    return NULL;
}

static void release(void *prepared) {
    lt_call *call = prepared;
    if (!call) return;
    if (call->preference) lt.cublasLtMatmulPreferenceDestroy(call->preference);
    for (int i = 0; i < SG_BLAS_MATRICES; i++)
        if (call->layout[i]) lt.cublasLtMatrixLayoutDestroy(call->layout[i]);
    if (call->operation) lt.cublasLtMatmulDescDestroy(call->operation);
    sg_handle_release(&handles, call->handle);
    pthread_mutex_destroy(&call->lock);
    free(call);
}

static sg_error *prepare(const sg_cuda_target *target, const sg_step *step, int choice,
                         sg_cuda_kernel *kernel, void **prepared) {
    *prepared = NULL;
    sg_blas_product gemm;
    if (choice >= CHOICES || !sg_match_blas_product(step, kernel, &gemm) || !is_affine(&gemm.epilogue))
        return NULL;
    pthread_once(&opened, open_once);
    if (failure[0]) return sg_fail(SG_ERR_DEVICE, "%s", failure);
    lt_call *call = malloc(sizeof *call);
    if (!call) return sg_out_of_memory();
    *call = (lt_call){.gemm = gemm, .lock = PTHREAD_MUTEX_INITIALIZER};
    bool found = false;
    sg_error *error = describe_operation(call, target->precision);
    if (!error) error = describe_matrices(call);
    if (!error) error = sg_handle_acquire(&handles, &call->handle);
    if (!error) error = choose_algorithm(call, choice, kernel, &found);
    if (found)
        *prepared = call;
    else
        release(call);
    return error;
}

static sg_error *multiply(const lt_call *call, CUstream stream, const CUdeviceptr *pointers) {
    const sg_blas_product *gemm = &call->gemm;
    void *data[SG_BLAS_MATRICES];
    for (int i = 0; i < SG_BLAS_MATRICES; i++) data[i] = sg_as_pointer(pointers[gemm->matrix[i].pointer]);
    if (gemm->epilogue.bias)
        SG_TRY(SET(MatmulDesc, call->operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void *,
                   sg_as_pointer(pointers[gemm->epilogue.bias])));
    const float alpha = 1, beta = gemm->epilogue.residual ? 1 : 0;
    size_t workspace_bytes = call->chosen.workspaceSize;
    void *workspace = workspace_bytes ? sg_as_pointer(pointers[gemm->matrix[SG_BLAS_D].pointer + 1]) : NULL;
    return CALL(cublasLtMatmul, call->handle->value, call->operation, &alpha, data[SG_BLAS_A],
                call->layout[SG_BLAS_A], data[SG_BLAS_B], call->layout[SG_BLAS_B], &beta, data[SG_BLAS_C],
                call->layout[SG_BLAS_C], data[SG_BLAS_D], call->layout[SG_BLAS_D], &call->chosen.algo,
                workspace, workspace_bytes, stream);
}

static sg_error *enqueue(void *prepared, CUstream stream, const CUdeviceptr *pointers) {
    lt_call *call = prepared;
    pthread_mutex_lock(&call->lock);
    sg_error *error = multiply(call, stream, pointers);
    pthread_mutex_unlock(&call->lock);
    return error;
}

const sg_cuda_library sg_cublaslt_library = {"cublaslt", prepare, enqueue, release};
