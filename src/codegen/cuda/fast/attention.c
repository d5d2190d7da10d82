/* Candidates from device/fast_attention.cuh. `tile_n` is the number of keys in a chunk. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "codegen/cuda/fast/families.h"

enum { LARGEST_HEAD = 128, FIRST_OPERAND = 3 };

/* Whether scaling operand 0 scales the result alike. Then the expression can be applied before the softmax's
 * sum is known. */
static bool is_proportional(const sg_expr *expr) {
    enum { FREE, ZERO, PROPORTIONAL, OTHER } kind[SG_MAX_INSTRUCTIONS] = {FREE};
    for (int i = 0; i < expr->count; i++) {
        const sg_instruction *at = &expr->at[i];
        if (at->fn == SG_FN_OPERAND) {
            kind[i] = at->arg[0] == 0 ? PROPORTIONAL : FREE;
            continue;
        }
        if (at->fn == SG_FN_LITERAL) {
            kind[i] = at->literal.integer == 0 ? ZERO : FREE;
            continue;
        }
        int count = at->fn == SG_FN_CAST ? 1 : sg_fn_describe(at->fn)->operand_count, tied = 0, zeros = 0;
        for (int j = 0; j < count; j++) {
            tied += kind[at->arg[j]] == OTHER ? count + 1 : kind[at->arg[j]] == PROPORTIONAL;
            zeros += j > 0 && kind[at->arg[j]] == ZERO;
        }
        bool scales = (at->fn == SG_FN_MUL && tied == 1) || (at->fn == SG_FN_SELECT && tied + zeros == 2);
        kind[i] = tied == 0 ? FREE : scales ? PROPORTIONAL : OTHER;
    }
    return expr->count == 0 || kind[expr->count - 1] == PROPORTIONAL;
}

/* `struct Mask`, whose score() and weight() apply the two expressions to one element. */
static void emit_mask(sg_text *source, const sg_step *step, sg_axes matrix_axes) {
    const sg_attention_attrs *attrs = &step->node->attrs.attention;
    int last = step->inputs[0].shape.rank - 1;
    sg_text_add(source, "struct Mask {\n");
    for (int i = FIRST_OPERAND; i < step->input_count; i++) {
        char name[24];
        snprintf(name, sizeof name, "offset%d", i);
        sg_text_add(source, "    const %s *in%d;\n", sg_cuda_storage_type(step->inputs[i].dtype), i);
        sg_emit_offset(source, name, &step->inputs[i], matrix_axes);
    }
    const char *names[][2] = {{"score", "score_of"}, {"weight", "weight_of"}};
    for (int which = 0; which < 2; which++) {
        sg_cuda_emit_expr(source, names[which][1], which ? &attrs->weight : &attrs->score,
                          1 + step->input_count - FIRST_OPERAND);
        sg_text_add(source,
                    "    SG_DEVICE float %s(float x, int item, int query, int key) const { return %s(x",
                    names[which][0], names[which][1]);
        for (int i = FIRST_OPERAND; i < step->input_count; i++)
            sg_text_add(source, ", sg_widen(in%d[offset%d(item) + query * %" PRId64 " + key * %" PRId64 "])",
                        i, i, step->inputs[i].stride[last - 1], step->inputs[i].stride[last]);
        sg_text_add(source, "); }\n");
    }
    sg_text_add(source, "};\n");
}

static int64_t shared_bytes(const sg_step *step, const sg_cuda_candidate *choice) {
    int last = step->inputs[0].shape.rank - 1;
    int64_t size = (int64_t)sg_dtype_size(step->inputs[0].dtype);
    return (16 * choice->warps + choice->tile_n) * (step->inputs[0].shape.dim[last] * size + 16) +
           choice->tile_n * (step->inputs[2].shape.dim[last] * size + 16);
}

static int64_t block_count(const sg_view *q, int warps) {
    int rank = q->shape.rank;
    return sg_shape_product(&q->shape, 0, rank - 2) * sg_ceil_div(q->shape.dim[rank - 2], 16 * warps);
}

static sg_error *generate(const sg_cuda_job *job, const sg_cuda_candidate *choice, sg_cuda_kernel *kernel) {
    sg_cuda_launch *launch = sg_cuda_add_launch(kernel);
    if (!launch) return sg_out_of_memory();
    const sg_step *step = job->step;
    const sg_view *q = &step->inputs[0], *k = &step->inputs[1], *v = &step->inputs[2];
    int last = q->shape.rank - 1;
    sg_axes matrix_axes = SG_AXIS(last) | SG_AXIS(last - 1);
    launch->grid[0] = (uint32_t)block_count(q, choice->warps);
    launch->block[0] = 32U * (uint32_t)choice->warps;
    launch->shared_bytes = (uint32_t)shared_bytes(step, choice);

    sg_text *source = &launch->source;
    sg_text_add(source, "#include \"fast_attention.cuh\"\nstruct P {\n    typedef %s element;\n",
                sg_cuda_storage_type(q->dtype));
    SG_EMIT_SIZES(source, {"QUERIES", q->shape.dim[last - 1]}, {"KEYS", k->shape.dim[last - 1]},
                  {"KEY_SIZE", k->shape.dim[last]}, {"VALUE_SIZE", v->shape.dim[last]},
                  {"Q_STEP", q->stride[last - 1]}, {"K_STEP", k->stride[last - 1]},
                  {"V_STEP", v->stride[last - 1]}, {"WARPS", choice->warps}, {"CHUNK", choice->tile_n});
    sg_emit_offset(source, "q_offset", q, matrix_axes);
    sg_emit_offset(source, "k_offset", k, matrix_axes);
    sg_emit_offset(source, "v_offset", v, matrix_axes);
    sg_text_add(source, "};\n");
    emit_mask(source, step, matrix_axes);
    sg_emit_tail(source, job, last, 2);
    sg_cuda_emit_signature(source, step, 32 * choice->warps, 0, 0);
    sg_text_add(source, "    sg_flash_attention<P, Mask, Tail>::run(in0, in1, in2, Mask{");
    for (int i = FIRST_OPERAND; i < step->input_count; i++) sg_text_add(source, "in%d, ", i);
    sg_text_add(source, "}, ");
    sg_emit_tail_value(source, step);
    sg_text_add(source, ");\n}\n");
    return NULL;
}

static bool applies(const sg_cuda_job *job) {
    const sg_step *step = job->step;
    if (step->node->prim != SG_PRIM_ATTENTION || !is_proportional(&step->node->attrs.attention.weight))
        return false;
    sg_dtype dtype = sg_ir_type(job->ir, step->node->inputs[0])->dtype;
    for (int i = 0; i < FIRST_OPERAND; i++) {
        const sg_view *view = &step->inputs[i];
        int last = view->shape.rank - 1;
        if (view->dtype != sg_cuda_operand_dtype(job->target, dtype) || view->shape.dim[last] % 16 != 0 ||
            view->shape.dim[last] > LARGEST_HEAD ||
            !sg_view_has_runs(view, last, 16 / (int64_t)sg_dtype_size(view->dtype)))
            return false;
    }
    return sg_cuda_uses_tensor_cores(job->target, dtype);
}

void sg_offer_attention(const sg_cuda_job *job, sg_cuda_candidates *candidates) {
    if (!applies(job)) return;
    const sg_view *q = &job->step->inputs[0], *k = &job->step->inputs[1];
    int64_t keys = k->shape.dim[k->shape.rank - 2];
    for (int warps = 1; warps <= 8; warps *= 2)
        for (int chunk = 32; chunk <= 128 && (chunk == 32 || chunk / 2 < keys); chunk *= 2) {
            sg_cuda_candidate choice = {.generate = generate, .tile_n = chunk, .warps = warps};
            if (shared_bytes(job->step, &choice) > job->target->shared_bytes) continue;
            double blocks = ceil((double)block_count(q, warps) / job->target->multiprocessors);
            double chunks = (double)sg_ceil_div(keys, chunk);
            double alone = chunks * (900 + chunk * (12 + 8.0 / warps));
            choice.microseconds = 1.5 + (alone + blocks * chunks * chunk * (4 + 2.5 * warps)) / 1750;
            sg_offer(candidates, choice, "attention %dx%d", 16 * warps, chunk);
        }
}
