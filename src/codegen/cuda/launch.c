#include "codegen/cuda/launch.h"

#include <stdlib.h>

#include "codegen/cuda/kernels/interpreter/interpreter.h"

enum { MOST_POINTERS = SG_RNN_INPUT_COUNT + SG_MAX_OPERANDS + 8 };

/* A call's kernel parameters, in the order that kernel.h gives. */
typedef struct {
    CUtensorMap maps[SG_CUDA_MAX_TENSOR_MAPS];
    CUdeviceptr status;
    int32_t number;
    void
        *at[1 + MOST_POINTERS + 2 + SG_CUDA_MAX_TENSOR_MAPS]; /* the first is left for a launch's arguments */
    sg_interpreted_call interpreted;
} parameters;

static sg_error *encode_map(const sg_cuda_driver *cu, const sg_cuda_tensor_map *map, CUdeviceptr address,
                            CUtensorMap *encoded) {
    /* As TFLOAT32 the copy engine rounds; the tensor cores would truncate, which biases every sum. */
    CUtensorMapDataType type = map->dtype == SG_FLOAT32       ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
                               : sg_dtype_is_byte(map->dtype) ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                                              : CU_TENSOR_MAP_DATA_TYPE_UINT16;
    void *data = sg_cuda_pointer(address);
    const cuuint64_t *dim = (const cuuint64_t *)map->dim, *stride = (const cuuint64_t *)map->stride_bytes + 1;
    CUresult result =
        map->pixels
            ? cu->encode_im2col_map(encoded, type, (cuuint32_t)map->rank, data, dim, stride,
                                    map->lower_corner, map->upper_corner, map->box[0], map->pixels, map->step,
                                    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE)
            : cu->encode_tiled_map(encoded, type, (cuuint32_t)map->rank, data, dim, stride, map->box,
                                   map->step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                   CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return sg_cuda_check(result, "describe a tensor to the copy engine");
}

static sg_error *gather_parameters(const sg_cuda_driver *cu, const sg_cuda_call *call, parameters *gathered) {
    const sg_cuda_kernel *kernel = &call->action->kernel;
    int count = sg_cuda_pointer_count(call->action->step);
    if (count > MOST_POINTERS) return sg_fail(SG_ERR_INTERNAL, "a step has %d operands", count);
    void **next = gathered->at + 1;
    for (int i = 0; i < count; i++) *next++ = &call->pointers[i];
    gathered->status = call->status;
    gathered->number = call->number;
    *next++ = &gathered->status;
    *next++ = &gathered->number;
    for (int i = 0; i < kernel->tensor_map_count; i++) {
        const sg_cuda_tensor_map *map = &kernel->tensor_maps[i];
        SG_TRY(encode_map(cu, map, call->pointers[map->operand], &gathered->maps[i]));
        *next++ = &gathered->maps[i];
    }
    return NULL;
}

/* Valid until the next call. */
static void **parameters_of(const sg_cuda_call *call, const sg_cuda_launch *launch, parameters *gathered) {
    gathered->at[0] = launch->is_interpreted ? &gathered->interpreted : launch->arguments;
    if (launch->is_interpreted)
        sg_bind_interpreted_step(launch, call->pointers, sg_cuda_pointer_count(call->action->step),
                                 call->status, call->number, &gathered->interpreted);
    return gathered->at + !launch->arguments;
}

static CUlaunchAttribute cluster_attribute(const sg_cuda_launch *launch) {
    return (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {launch->cluster[0], launch->cluster[1], launch->cluster[2]}};
}

sg_error *sg_cuda_enqueue(const sg_cuda_device *device, const sg_cuda_call *call, CUstream stream) {
    const sg_cuda_action *action = call->action;
    if (action->library) return action->library->enqueue(action->library_call, stream, call->pointers);
    parameters gathered;
    SG_TRY(gather_parameters(device->cu, call, &gathered));
    for (size_t i = 0; i < action->kernel.launch_count; i++) {
        const sg_cuda_launch *launch = &action->kernel.launches[i];
        CUlaunchAttribute cluster = cluster_attribute(launch);
        CUlaunchConfig config = {launch->grid[0],        launch->grid[1],  launch->grid[2],
                                 launch->block[0],       launch->block[1], launch->block[2],
                                 launch->shared_bytes,   stream,           &cluster,
                                 launch->cluster[0] != 0};
        SG_TRY(sg_cuda_check(
            device->cu->launch(&config, action->functions[i], parameters_of(call, launch, &gathered), NULL),
            "launch a kernel"));
    }
    return NULL;
}

struct sg_cuda_graph {
    const sg_cuda_device *device;
    const sg_cuda_call *calls;
    CUgraph graph; /* kept, since patches name its nodes */
    CUgraphExec executable;
    CUstream capturing;
    CUgraphNode *nodes;
    size_t *first_node; /* per call, and one past the last */
};

static size_t node_count(const sg_cuda_action *action) {
    return action->library ? 1 : action->kernel.launch_count;
}

static CUDA_KERNEL_NODE_PARAMS kernel_node(const sg_cuda_call *call, size_t index, parameters *gathered) {
    const sg_cuda_action *action = call->action;
    const sg_cuda_launch *launch = &action->kernel.launches[index];
    return (CUDA_KERNEL_NODE_PARAMS){
        action->functions[index], launch->grid[0],      launch->grid[1],
        launch->grid[2],          launch->block[0],     launch->block[1],
        launch->block[2],         launch->shared_bytes, parameters_of(call, launch, gathered)};
}

/* Adds a library call as a child graph, or replaces the child once the graph is instantiated. */
static sg_error *place_library_call(sg_cuda_graph *graph, const sg_cuda_call *call, CUgraphNode *node) {
    const sg_cuda_driver *cu = graph->device->cu;
    if (!graph->capturing)
        SG_TRY(
            sg_cuda_check(cu->create_stream(&graph->capturing, CU_STREAM_NON_BLOCKING), "create a stream"));
    SG_TRY(sg_cuda_check(cu->begin_capture(graph->capturing, CU_STREAM_CAPTURE_MODE_RELAXED),
                         "start a capture"));
    sg_error *error = sg_cuda_enqueue(graph->device, call, graph->capturing);
    CUgraph child = NULL;
    CUresult result = cu->end_capture(graph->capturing, &child);
    if (!error && result == CUDA_SUCCESS)
        result = graph->executable ? cu->patch_child_node(graph->executable, *node, child)
                                   : cu->add_child_node(node, graph->graph, NULL, 0, child);
    if (child) cu->destroy_graph(child);
    return error ? error : sg_cuda_check(result, "capture a library call");
}

static sg_error *add_edge(const sg_cuda_graph *graph, size_t from, size_t to, bool between_kernels) {
    CUgraphEdgeData edge = {0};
    if (between_kernels && graph->device->target.arch >= 90)
        edge = (CUgraphEdgeData){.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                 .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    return sg_cuda_check(
        graph->device->cu->add_edges(graph->graph, &graph->nodes[from], &graph->nodes[to], &edge, 1),
        "order two steps");
}

static sg_error *add_kernels(sg_cuda_graph *graph, const sg_cuda_call *call, size_t first) {
    const sg_cuda_driver *cu = graph->device->cu;
    parameters gathered;
    SG_TRY(gather_parameters(cu, call, &gathered));
    for (size_t i = 0; i < call->action->kernel.launch_count; i++) {
        CUgraphNode *node = &graph->nodes[first + i];
        CUDA_KERNEL_NODE_PARAMS described = kernel_node(call, i, &gathered);
        SG_TRY(sg_cuda_check(cu->add_kernel_node(node, graph->graph, NULL, 0, &described), "add a kernel"));
        CUlaunchAttribute cluster = cluster_attribute(&call->action->kernel.launches[i]);
        if (cluster.value.clusterDim.x)
            SG_TRY(
                sg_cuda_check(cu->set_node_attribute(*node, cluster.id, &cluster.value), "form a cluster"));
        if (i > 0) SG_TRY(add_edge(graph, first + i - 1, first + i, true));
    }
    return NULL;
}

static sg_error *add_call(sg_cuda_graph *graph, int32_t index) {
    const sg_cuda_call *call = &graph->calls[index];
    size_t first = graph->first_node[index];
    if (node_count(call->action) == 0) return sg_fail(SG_ERR_INTERNAL, "a step has no kernel");
    SG_TRY(call->action->library ? place_library_call(graph, call, &graph->nodes[first])
                                 : add_kernels(graph, call, first));
    for (int32_t i = 0; i < call->after_count; i++) {
        int32_t before = call->after[i];
        bool between_kernels = !call->action->library && !graph->calls[before].action->library;
        SG_TRY(add_edge(graph, graph->first_node[before + 1] - 1, first, between_kernels));
    }
    return NULL;
}

static sg_error *build(sg_cuda_graph *graph, int32_t count) {
    const sg_cuda_driver *cu = graph->device->cu;
    graph->first_node = calloc((size_t)count + 1, sizeof *graph->first_node);
    if (!graph->first_node) return sg_out_of_memory();
    for (int32_t i = 0; i < count; i++)
        graph->first_node[i + 1] = graph->first_node[i] + node_count(graph->calls[i].action);
    graph->nodes = calloc(graph->first_node[count] + 1, sizeof *graph->nodes);
    if (!graph->nodes) return sg_out_of_memory();
    SG_TRY(sg_cuda_check(cu->create_graph(&graph->graph, 0), "create a graph"));
    for (int32_t i = 0; i < count; i++)
        SG_TRY(sg_error_context(add_call(graph, i), "node '%s'", graph->calls[i].action->step->node->source));
    return sg_cuda_check(cu->instantiate_graph(&graph->executable, graph->graph, 0), "instantiate a graph");
}

sg_error *sg_cuda_graph_create(const sg_cuda_device *device, const sg_cuda_call *calls, int32_t count,
                               sg_cuda_graph **graph) {
    *graph = calloc(1, sizeof **graph);
    if (!*graph) return sg_out_of_memory();
    (*graph)->device = device;
    (*graph)->calls = calls;
    sg_error *error = build(*graph, count);
    if (error) {
        sg_cuda_graph_free(*graph);
        *graph = NULL;
    }
    return error;
}

sg_error *sg_cuda_graph_patch(sg_cuda_graph *graph, int32_t call) {
    const sg_cuda_driver *cu = graph->device->cu;
    const sg_cuda_action *action = graph->calls[call].action;
    CUgraphNode *nodes = &graph->nodes[graph->first_node[call]];
    if (action->library) return place_library_call(graph, &graph->calls[call], nodes);
    parameters gathered;
    SG_TRY(gather_parameters(cu, &graph->calls[call], &gathered));
    for (size_t i = 0; i < action->kernel.launch_count; i++) {
        CUDA_KERNEL_NODE_PARAMS described = kernel_node(&graph->calls[call], i, &gathered);
        SG_TRY(
            sg_cuda_check(cu->patch_kernel_node(graph->executable, nodes[i], &described), "rebind a kernel"));
    }
    return NULL;
}

sg_error *sg_cuda_graph_launch(const sg_cuda_graph *graph, CUstream stream) {
    return sg_cuda_check(graph->device->cu->launch_graph(graph->executable, stream), "launch a graph");
}

void sg_cuda_graph_free(sg_cuda_graph *graph) {
    if (!graph) return;
    const sg_cuda_driver *cu = graph->device->cu;
    if (graph->executable) cu->destroy_graph_exec(graph->executable);
    if (graph->graph) cu->destroy_graph(graph->graph);
    if (graph->capturing) cu->destroy_stream(graph->capturing);
    free(graph->nodes);
    free(graph->first_node);
    free(graph);
}
