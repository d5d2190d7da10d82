#include "codegen/cuda/kernels/fast/tail.h"

#include <inttypes.h>

#include "codegen/cuda/kernels/tensor_cores.h"

void sg_emit_sizes(sg_text *source, const sg_named_size *sizes) {
    for (; sizes->name; sizes++)
        sg_text_add(source, "    static constexpr int %s = %" PRId64 ";\n", sizes->name, sizes->value);
}

void sg_emit_varying(sg_text *source, const sg_named_size *sizes) {
    for (; sizes->name; sizes++)
        sg_text_add(source, "    static SG_DEVICE int %s() { return sg_size<%" PRId64 ">::narrow(); }\n",
                    sizes->name, sizes->value);
}

void sg_emit_divisors(sg_text *source, const sg_named_size *sizes) {
    for (; sizes->name; sizes++)
        sg_text_add(source, "    typedef sg_divisor<%" PRId64 "> %s;\n", sizes->value, sizes->name);
}

void sg_emit_offset(sg_text *source, const char *name, const sg_view *view, sg_axes skipped) {
    int64_t size[SG_MAX_RANK], stride[SG_MAX_RANK], inner = 1;
    int count = 0;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        if (skipped & SG_AXIS(axis) || view->shape.dim[axis] == 1) continue;
        if (count && view->stride[axis] == stride[count - 1] * size[count - 1]) {
            size[count - 1] *= view->shape.dim[axis];
        } else {
            size[count] = view->shape.dim[axis];
            stride[count++] = view->stride[axis];
        }
    }
    sg_text_add(source, "    static SG_DEVICE int %s(unsigned index) { return 0", name);
    /* With one position, the source is as for more, so that they share a kernel. */
    if (count == 0)
        sg_text_add(source, " + (int)(sg_fixed<1>::quotient(index)) * %s<0>::narrow()",
                    view->constant ? "sg_fixed" : "sg_size");
    for (int i = 0; i < count; inner *= size[i++]) {
        sg_text_add(source, " + (int)");
        if (i + 1 < count) sg_text_add(source, "sg_divisor<%" PRId64 ">::remainder", size[i]);
        sg_text_add(source, "(%s<%" PRId64 ">::quotient(index)) * %s<%" PRId64 ">::narrow()",
                    i == 0 ? "sg_fixed" : "sg_divisor", inner, sg_cuda_stride_type(stride[i]), stride[i]);
    }
    sg_text_add(source, "; }\n");
}

sg_epilogue sg_epilogue_of(const sg_node *node, int shift) {
    if (!node || node->expr.count == 0) return (sg_epilogue){0};
    return (sg_epilogue){node->expr, shift + node->operand_start, shift + node->input_count};
}

/* From the IR's own node, since that of a chain has further inputs. */
static sg_epilogue last_epilogue(const sg_cuda_job *job) {
    return sg_epilogue_of(sg_ir_producer(job->ir, job->step->node->first_output), 0);
}

int sg_tail_bytes(const sg_cuda_job *job, bool constants) {
    int bytes = 0;
    sg_epilogue epilogue = last_epilogue(job);
    for (int i = epilogue.first_operand; i < epilogue.end; i++)
        if (job->step->inputs[i].constant == constants)
            bytes += (int)sg_dtype_size(job->step->inputs[i].dtype);
    return bytes;
}

/* A pointer called `name`, with name_row() and name_columns to find its elements. */
static void emit_matrix(sg_text *source, const char *name, bool writable, const sg_view *view, int axis,
                        int width) {
    const char *type = sg_cuda_storage_type(view->dtype);
    int64_t columns = view->shape.dim[axis];
    bool whole = columns % width == 0 &&
                 sg_view_has_runs(view, axis, sg_min(width, 16 / (int64_t)sg_dtype_size(view->dtype)));
    sg_text_add(source, "    %s%s *%s;\n", writable ? "" : "const ", type, name);
    sg_text_add(source, "    typedef sg_columns<%s, WIDTH, %" PRId64 ", %s<%" PRId64 ">, %s> %s_columns;\n",
                type, columns, sg_cuda_stride_type(view->stride[axis]), view->stride[axis],
                whole ? "true" : "false", name);
    sg_text row = {0};
    sg_text_add(&row, "%s_row", name);
    sg_emit_offset(source, sg_text_chars(&row), view, SG_AXIS(axis));
    source->failed |= row.failed;
    sg_text_release(&row);
}

#define SINGLE_INSTRUCTIONS \
    [SG_FN_RELU] = "sg_larger(a, 0)", [SG_FN_MAX] = "sg_larger(a, b)", [SG_FN_MIN] = "sg_smaller(a, b)"

static const char *const exact_forms[SG_FN_COUNT] = {SINGLE_INSTRUCTIONS};
/* An integer product's tail divides every result, to quantise it. */
static const char *const quantising_forms[SG_FN_COUNT] = {SINGLE_INSTRUCTIONS, [SG_FN_DIV] =
                                                                                   "sg_quotient(a, b)"};
/* Their errors are far below what rounding a product's operands costs. */
static const char *const quick_forms[SG_FN_COUNT] = {
    SINGLE_INSTRUCTIONS, [SG_FN_SIGMOID] = "__fdividef(1, 1 + sg_quick_exp(-a))",
    [SG_FN_ERF] = "sg_quick_erf(a)", [SG_FN_GELU] = "a / 2 * (1 + sg_quick_erf(a * 0.70710678f))"};

static void emit_members(sg_text *source, const sg_cuda_job *job, const sg_epilogue *epilogue,
                         int column_axis, int width) {
    const sg_step *step = job->step;
    int first = epilogue->first_operand, end = epilogue->end;
    for (int i = first; i < end; i++)
        emit_matrix(source, (char[]){'x', (char)('a' + i), '\0'}, false, &step->inputs[i], column_axis,
                    width);

    sg_text_add(source, "    struct operands {");
    for (int i = first; i < end; i++) sg_text_add(source, " x%c_columns::run x%c;", 'a' + i, 'a' + i);
    sg_text_add(source, " };\n    template <bool CONSTANTS> SG_DEVICE void fetch(int row, int column, "
                        "operands &o) const {\n");
    for (int i = first, name = 'a' + first; i < end; i++, name++)
        sg_text_add(
            source,
            "        if constexpr (%sCONSTANTS) o.x%c = x%c_columns::load(x%c + x%c_row(row), column);\n",
            step->inputs[i].constant ? "" : "!", name, name, name, name);
    sg_text_add(source, "    }\n");

    bool is_integer = sg_is_integer_product(step->node->prim);
    bool is_rounded =
        sg_cuda_uses_tensor_cores(job->target, sg_ir_type(job->ir, step->node->first_output)->dtype);
    sg_cuda_emit_expr_with(source, "epilogue", &epilogue->expr, 1 + end - first,
                           is_integer   ? quantising_forms
                           : is_rounded ? quick_forms
                                        : exact_forms);
    sg_text_add(source, "    typedef %s sum;\n    typedef %s result;\n", is_integer ? "int32_t" : "float",
                sg_cuda_compute_type(step->outputs[0].dtype));
    sg_text_add(source, "    static SG_DEVICE void apply(const sum (&values)[WIDTH], const operands &o, "
                        "result (&results)[WIDTH]) {\n#pragma unroll\n"
                        "        for (int i = 0; i < WIDTH; i++) results[i] = epilogue(values[i]");
    for (int i = first; i < end; i++) sg_text_add(source, ", sg_widen(o.x%c.get(i))", 'a' + i);
    sg_text_add(source, ");\n    }\n");
}

void sg_emit_epilogue(sg_text *source, const char *name, const sg_cuda_job *job, const sg_epilogue *epilogue,
                      int column_axis, int width) {
    sg_text_add(source, "struct %s {\n", name);
    SG_EMIT_SIZES(source, {"WIDTH", width});
    emit_members(source, job, epilogue, column_axis, width);
    sg_text_add(source, "};\n");
}

void sg_emit_tail(sg_text *source, const sg_cuda_job *job, int column_axis, int width) {
    sg_epilogue epilogue = last_epilogue(job);
    sg_text_add(source, "struct Tail {\n");
    SG_EMIT_SIZES(source, {"WIDTH", width});
    emit_matrix(source, "out", true, &job->step->outputs[0], column_axis, width);
    emit_members(source, job, &epilogue, column_axis, width);
    sg_text_add(source, "    SG_DEVICE void store(int row, int column, const sum (&values)[WIDTH], const "
                        "operands &o) const {\n"
                        "        result results[WIDTH];\n        apply(values, o, results);\n"
                        "        out_columns::store(out + out_row(row), column, results);\n    }\n};\n");
}

void sg_emit_tail_value(sg_text *source, const sg_cuda_job *job) {
    sg_epilogue epilogue = last_epilogue(job);
    sg_text_add(source, "Tail{out0");
    for (int i = epilogue.first_operand; i < epilogue.end; i++) sg_text_add(source, ", in%d", i);
    sg_text_add(source, "}");
}
