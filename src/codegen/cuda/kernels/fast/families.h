/* What the families of fast kernels share. Pure functions; text errors stick. */
#ifndef SG_CODEGEN_CUDA_KERNELS_FAST_FAMILIES_H
#define SG_CODEGEN_CUDA_KERNELS_FAST_FAMILIES_H

#include "codegen/cuda/kernels/emit.h"
#include "codegen/cuda/kernels/fast/fast.h"

/* Of an operand, in elements: 31 bits, with room for the tiles that overhang it. */
enum { SG_LARGEST_SPAN = INT32_MAX - (1 << 24) };

/* Each adds its candidates if it can do the step, whose offsets all fit 31 bits. */
void sg_offer_mma_gemm(const sg_cuda_job *job, sg_cuda_candidates *candidates);
void sg_offer_wgmma_gemm(const sg_cuda_job *job, sg_cuda_candidates *candidates);
void sg_offer_depthwise(const sg_cuda_job *job, sg_cuda_candidates *candidates);
void sg_offer_chain(const sg_cuda_job *job, sg_cuda_candidates *candidates);
void sg_offer_row_norm(const sg_cuda_job *job, sg_cuda_candidates *candidates);
void sg_offer_attention(const sg_cuda_job *job, sg_cuda_candidates *candidates);
void sg_offer_rnn(const sg_cuda_job *job, sg_cuda_candidates *candidates);

/* Names the candidate and keeps it if it is among the most promising. */
void sg_offer(sg_cuda_candidates *candidates, sg_cuda_candidate candidate, const char *name_format, ...)
    SG_PRINTF(3, 4);

bool sg_is_depthwise(const sg_ir *ir, const sg_node *node);
/* To [tap][channel], in float32. */
sg_cuda_packing sg_depthwise_packing(int64_t channels, int64_t taps);
/* Whether a matmul of these shapes is large enough for the tensor cores if each run must pack its second
 * factor. */
bool sg_repays_packing(const sg_shape *left, const sg_shape *right);
/* The axis has stride 1, and every run of `elements` along it that starts at a multiple of that is aligned.
 */
bool sg_view_has_runs(const sg_view *view, int axis, int64_t elements);

enum { SG_LARGEST_CLUSTER = 8 };

/* The most that a thread can have if so many warps share a multiprocessor. */
int sg_thread_registers(int warps);
/* How many clusters of `size` blocks run at once, at `resident` blocks to a multiprocessor. One more doubles
 * a step's time. */
int64_t sg_resident_clusters(const sg_cuda_target *target, int resident, int size);
/* Makes the grid's second axis one cluster. */
void sg_form_clusters(sg_cuda_launch *launch, int size);
/* Rounds a value as the tensor cores take it, float32 meaning TF32. */
void sg_store_operand(sg_dtype element, float value, char *to);

typedef struct sg_named_size {
    const char *name;
    int64_t value;
} sg_named_size;

/* Members of a struct: `static constexpr int NAME = value;` for each, up to a row without a name. */
void sg_emit_sizes(sg_text *source, const sg_named_size *sizes);
#define SG_EMIT_SIZES(source, ...) sg_emit_sizes(source, (const sg_named_size[]){__VA_ARGS__, {0}})
/* A member `int name(unsigned index)`: the offset of a row-major position among the view's axes other than
 * `skipped`. */
void sg_emit_offset(sg_text *source, const char *name, const sg_view *view, sg_axes skipped);

/* A layer's epilogue, whose further operands are the step's inputs from `first_operand` up to `end`. */
typedef struct sg_epilogue {
    sg_expr expr;
    int first_operand, end;
} sg_epilogue;

/* For a node whose input i is the step's `shift` + i. A NULL node has an empty one. */
sg_epilogue sg_epilogue_of(const sg_node *node, int shift);
/* Defines a struct with the `fetch` of a Tail, and `apply(values, operands, results)` in place of `store`. */
void sg_emit_epilogue(sg_text *source, const char *name, const sg_cuda_job *job, const sg_epilogue *epilogue,
                      int column_axis, int width);
/* Defines `struct Tail`, which takes `width` neighbouring results of a row through the epilogue and into
 * memory: `fetch<CONSTANTS>(row, column, operands)` loads the constant operands or the others, and
 * `store(row, column, values, operands)` does the rest. Columns run along `column_axis` and rows over the
 * others. */
void sg_emit_tail(sg_text *source, const sg_cuda_job *job, int column_axis, int width);
/* An expression of that type, from the kernel's parameters. */
void sg_emit_tail_value(sg_text *source, const sg_cuda_job *job);
/* The bytes that the epilogue loads for one result, from constants or from the rest. */
int sg_tail_bytes(const sg_cuda_job *job, bool constants);

#endif
