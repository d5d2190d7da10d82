/* The generated structs that the fast kernels' templates are given. */
#include <inttypes.h>

#include "codegen/cuda/fast/families.h"

void sg_emit_sizes(sg_text *source, const sg_named_size *sizes) {
    for (; sizes->name; sizes++)
        sg_text_add(source, "    static constexpr int %s = %" PRId64 ";\n", sizes->name, sizes->value);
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
    for (int i = 0; i < count; inner *= size[i++]) {
        sg_text_add(source, " + (int)(index / %" PRId64, inner);
        if (i + 1 < count) sg_text_add(source, " %% %" PRId64, size[i]);
        sg_text_add(source, ") * %" PRId64, stride[i]);
    }
    sg_text_add(source, "; }\n");
}

/* The step's first input that is an operand of its epilogue. */
static int first_operand(const sg_step *step) {
    return step->node->expr.count ? step->node->operand_start : step->input_count;
}

int sg_tail_bytes(const sg_cuda_job *job, bool constants) {
    int bytes = 0;
    for (int i = first_operand(job->step); i < job->step->input_count; i++)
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
    sg_text_add(source, "    typedef sg_columns<%s, WIDTH, %" PRId64 ", %" PRId64 ", %s> %s_columns;\n", type,
                columns, view->stride[axis], whole ? "true" : "false", name);
    sg_text row = {0};
    sg_text_add(&row, "%s_row", name);
    sg_emit_offset(source, sg_text_chars(&row), view, SG_AXIS(axis));
    source->failed |= row.failed;
    sg_text_release(&row);
}

void sg_emit_tail(sg_text *source, const sg_cuda_job *job, int column_axis, int width) {
    const sg_step *step = job->step;
    int first = first_operand(step), end = step->input_count;
    sg_text_add(source, "struct Tail {\n");
    SG_EMIT_SIZES(source, {"WIDTH", width});
    emit_matrix(source, "out", true, &step->outputs[0], column_axis, width);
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
            job->step->inputs[i].constant ? "" : "!", name, name, name, name);
    sg_text_add(source, "    }\n");

    sg_cuda_emit_expr(source, "epilogue", &step->node->expr, 1 + end - first);
    sg_text_add(source, "    SG_DEVICE void store(int row, int column, const float (&values)[WIDTH], const "
                        "operands &o) const {\n"
                        "        float results[WIDTH];\n#pragma unroll\n"
                        "        for (int i = 0; i < WIDTH; i++) results[i] = epilogue(values[i]");
    for (int i = first; i < end; i++) sg_text_add(source, ", sg_widen(o.x%c.get(i))", 'a' + i);
    sg_text_add(source, ");\n        out_columns::store(out + out_row(row), column, results);\n    }\n};\n");
}

void sg_emit_tail_value(sg_text *source, const sg_step *step) {
    sg_text_add(source, "Tail{out0");
    for (int i = first_operand(step); i < step->input_count; i++) sg_text_add(source, ", in%d", i);
    sg_text_add(source, "}");
}
