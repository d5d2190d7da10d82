#include "codegen/cpu/onednn/primitive.h"

#include <stdlib.h>
#include <string.h>

/* oneDNN's generated code keeps byte offsets in 32 bits. */
static const int64_t most_elements = INT32_MAX / sizeof(float);
/* oneDNN does not tell the size of a primitive and its code. This is about a matrix product's. */
static const size_t primitive_bytes = 384 << 10;

static const int argument_names[SG_DNN_SLOTS] = {
    [SG_DNN_SOURCE] = DNNL_ARG_SRC,         [SG_DNN_RESULT] = DNNL_ARG_DST,
    [SG_DNN_SCRATCH] = DNNL_ARG_SCRATCHPAD, [SG_DNN_WEIGHTS] = DNNL_ARG_WEIGHTS,
    [SG_DNN_BIAS] = DNNL_ARG_BIAS,          [SG_DNN_SCALE] = DNNL_ARG_SCALE,
    [SG_DNN_SHIFT] = DNNL_ARG_SHIFT,        [SG_DNN_MEAN] = DNNL_ARG_MEAN,
    [SG_DNN_VARIANCE] = DNNL_ARG_VARIANCE};

bool sg_onednn_takes_sizes(const sg_cpu_planner *planner, const sg_node *node) {
    for (int i = 0; i <= node->input_count; i++) {
        sg_value value = i < node->input_count ? node->inputs[i] : node->first_output;
        int64_t count = value == SG_NO_VALUE ? 1 : sg_shape_count(sg_cpu_shape(planner, value));
        if (count == 0 || count > most_elements) return false;
    }
    return true;
}

bool sg_onednn_suits(const sg_cpu_planner *planner, const sg_node *node) {
    return sg_onednn_takes_sizes(planner, node) && sg_cpu_works_in_float32(planner, node);
}

sg_cpu_offer sg_onednn_offer_beside(const sg_cpu_planner *planner, sg_cpu_offer own) {
    own.handicap = planner->costs->onednn_step;
    return own;
}

/* ---- Descriptions ---- */

static dnnl_data_type_t type_of(sg_dtype dtype) {
    switch (dtype) {
    case SG_BFLOAT16: return dnnl_bf16;
    case SG_INT8: return dnnl_s8;
    case SG_UINT8: return dnnl_u8;
    case SG_INT32: return dnnl_s32;
    default: return dnnl_f32;
    }
}

dnnl_memory_desc_t sg_onednn_layout(const sg_view *view, bool any) {
    dnnl_data_type_t type = type_of(view->dtype);
    int rank = view->shape.rank;
    dnnl_dims_t dims = {0}, strides = {0};
    memcpy(dims, view->shape.dim, (size_t)rank * sizeof *dims);
    memcpy(strides, view->stride, (size_t)rank * sizeof *strides);
    dnnl_memory_desc_t layout = NULL;
    dnnl_status_t status =
        any ? sg_dnnl.memory_desc_create_with_tag(&layout, rank, dims, type, dnnl_format_tag_any)
            : sg_dnnl.memory_desc_create_with_strides(&layout, rank, dims, type, strides);
    return status == dnnl_success ? layout : NULL;
}

dnnl_memory_desc_t sg_onednn_matrix_layout(sg_dtype dtype, int64_t rows, int64_t columns,
                                           int64_t row_stride) {
    sg_view view = {
        .dtype = dtype, .shape = SG_SHAPE(rows, columns), .stride = {rows > 1 ? row_stride : columns, 1}};
    return sg_onednn_layout(&view, false);
}

dnnl_memory_desc_t sg_onednn_image_layout(sg_dtype dtype, sg_shape shape) {
    sg_view view = {.shape = shape};
    sg_cpu_restage_channels_last(&view, dtype);
    return sg_onednn_layout(&view, false);
}

dnnl_status_t sg_onednn_attributes(dnnl_primitive_attr_t *attributes) {
    dnnl_status_t status = sg_dnnl.primitive_attr_create(attributes);
    if (status == dnnl_success)
        status = sg_dnnl.primitive_attr_set_scratchpad_mode(*attributes, dnnl_scratchpad_mode_user);
    /* The environment can make a lower precision oneDNN's default. */
    if (status == dnnl_success)
        status = sg_dnnl.primitive_attr_set_fpmath_mode(*attributes, dnnl_fpmath_mode_strict);
    return status;
}

const char *sg_onednn_name(const_dnnl_primitive_desc_t descriptor) {
    const char *name = "";
    sg_dnnl.primitive_desc_query(descriptor, dnnl_query_impl_info_str, 0, (void *)&name);
    return name;
}

/* Before 3.5, the code for strided transposed convolutions gives wrong sums when a layer has many inputs. */
static bool is_faulty(const char *name) {
    const dnnl_version_t *version = sg_dnnl.version();
    return version->major == 3 && version->minor < 5 && strstr(name, "brgconv_strided");
}

dnnl_status_t sg_onednn_keep_optimised(dnnl_status_t status, dnnl_primitive_desc_t *descriptor) {
    if (status == dnnl_success) {
        const char *name = sg_onednn_name(*descriptor);
        if (!strstr(name, "ref") && !strstr(name, "simple") && !is_faulty(name)) return status;
        sg_dnnl.primitive_desc_destroy(*descriptor);
        status = dnnl_unimplemented;
    }
    *descriptor = NULL;
    return status;
}

/* ---- Primitives ---- */

/* oneDNN writes to its stream and to its handles on memory, so a call has a set to itself. Making one takes
 * as long as a small layer. */
typedef struct sg_onednn_binding {
    dnnl_stream_t stream;
    dnnl_memory_t memories[SG_DNN_SLOTS];
} binding;

static void free_binding(binding *b) {
    if (!b) return;
    for (int slot = 0; slot < SG_DNN_SLOTS; slot++) sg_dnnl.memory_destroy(b->memories[slot]);
    sg_dnnl.stream_destroy(b->stream);
    free(b);
}

static void release(void *latest) {
    for (const sg_onednn_primitive *p = latest; p; p = p->earlier) {
        for (int i = 0; i < p->threads; i++) free_binding(p->spares[i]);
        sg_dnnl.primitive_destroy(p->handle);
    }
}

dnnl_status_t sg_onednn_create(const sg_cpu_planner *planner, sg_cpu_task *task,
                               dnnl_primitive_desc_t descriptor, const sg_onednn_primitive **primitive) {
    sg_onednn_primitive *made = SG_NEW(planner->target.arena, sg_onednn_primitive, 1);
    if (made) {
        made->threads = planner->target.threads;
        made->spares = sg_arena_alloc(planner->target.arena, (size_t)made->threads, sizeof *made->spares);
    }
    dnnl_status_t status =
        made && made->spares ? sg_dnnl.primitive_create(&made->handle, descriptor) : dnnl_out_of_memory;
    sg_dnnl.primitive_desc_destroy(descriptor);
    if (!made || status != dnnl_success) return status;
    made->earlier = task->library;
    task->library = made;
    task->release = release;
    task->outside_bytes += primitive_bytes;
    const_dnnl_primitive_desc_t kept = NULL;
    sg_dnnl.primitive_get_primitive_desc(made->handle, &kept);
    made->name = sg_onednn_name(kept);
    for (int slot = 0; slot < SG_DNN_SLOTS; slot++) {
        const_dnnl_memory_desc_t layout =
            sg_dnnl.primitive_desc_query_md(kept, dnnl_query_exec_arg_md, argument_names[slot]);
        if (sg_dnnl.memory_desc_get_size(layout) > 0) made->layouts[slot] = layout;
    }
    *primitive = made;
    return status;
}

dnnl_status_t sg_onednn_create_reorder(const sg_cpu_planner *planner, sg_cpu_task *task,
                                       const_dnnl_memory_desc_t from, const_dnnl_memory_desc_t to,
                                       const sg_onednn_primitive **primitive) {
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_primitive_desc_t descriptor = NULL;
    dnnl_status_t status = sg_onednn_attributes(&attributes);
    if (status == dnnl_success)
        status = sg_dnnl.reorder_primitive_desc_create(&descriptor, from, sg_dnnl.engine, to, sg_dnnl.engine,
                                                       attributes);
    sg_dnnl.primitive_attr_destroy(attributes);
    return status == dnnl_success ? sg_onednn_create(planner, task, descriptor, primitive) : status;
}

int64_t sg_onednn_bytes(const sg_onednn_primitive *primitive, sg_onednn_slot slot) {
    return primitive->layouts[slot] ? (int64_t)sg_dnnl.memory_desc_get_size(primitive->layouts[slot]) : 0;
}

sg_cpu_space sg_onednn_reserve_scratch(sg_cpu_task *task) {
    int64_t bytes = 0;
    for (const sg_onednn_primitive *p = task->library; p; p = p->earlier)
        bytes = sg_max(bytes, sg_onednn_bytes(p, SG_DNN_SCRATCH));
    return sg_cpu_reserve(task, task->threads, bytes, 1);
}

sg_error *sg_onednn_conclude(const sg_cpu_planner *planner, sg_cpu_task *task, dnnl_status_t status,
                             const sg_onednn_primitive *primitive, const char *detail) {
    task->implementation = NULL;
    if (status != dnnl_success) return status == dnnl_out_of_memory ? sg_out_of_memory() : NULL;
    task->implementation = sg_arena_format(planner->target.arena, "onednn %s%s", primitive->name, detail);
    return task->implementation ? NULL : sg_out_of_memory();
}

static dnnl_status_t call_with(binding *b, const sg_onednn_primitive *primitive,
                               const sg_onednn_arguments *arguments) {
    dnnl_exec_arg_t passed[SG_DNN_SLOTS];
    int count = 0;
    dnnl_status_t status = b->stream
                               ? dnnl_success
                               : sg_dnnl.stream_create(&b->stream, sg_dnnl.engine, dnnl_stream_default_flags);
    for (int slot = 0; status == dnnl_success && slot < SG_DNN_SLOTS; slot++) {
        void *data = (void *)arguments->at[slot];
        if (!data || !primitive->layouts[slot]) continue;
        dnnl_memory_t *memory = &b->memories[slot];
        status = *memory ? sg_dnnl.memory_set_data_handle(*memory, data)
                         : sg_dnnl.memory_create(memory, primitive->layouts[slot], sg_dnnl.engine, data);
        passed[count++] = (dnnl_exec_arg_t){argument_names[slot], *memory};
    }
    if (status == dnnl_success)
        status = sg_dnnl.primitive_execute(primitive->handle, b->stream, count, passed);
    return status == dnnl_success ? sg_dnnl.stream_wait(b->stream) : status;
}

/* Other sessions may run the same plan, so a binding is taken from its place while it is in use. */
dnnl_status_t sg_onednn_execute(const sg_onednn_primitive *primitive, const sg_onednn_arguments *arguments) {
    _Atomic(binding *) *spare = &primitive->spares[arguments->thread];
    binding *b = atomic_exchange(spare, NULL);
    if (!b) b = calloc(1, sizeof *b);
    if (!b) return dnnl_out_of_memory;
    sg_openmp_limits limits = sg_onednn_enter();
    dnnl_status_t status = call_with(b, primitive, arguments);
    sg_onednn_leave(limits);
    free_binding(atomic_exchange(spare, b));
    return status;
}

void sg_onednn_check(const sg_cpu_call *call, dnnl_status_t status) {
    if (status != dnnl_success) sg_cpu_fail(call, sg_onednn_error(status));
}
