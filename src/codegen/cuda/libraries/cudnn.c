/* Convolution with bias, residual and activation in one launch, by the engines that cuDNN's heuristics rank
 * highest. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "codegen/cuda/libraries/cudnn_conv.h"
#include "codegen/cuda/libraries/library.h"

enum { CHOICES = 4, MOST_CONFIGURATIONS = 64, MOST_WORKSPACE = 64 << 20 };

typedef struct cudnn_call {
    sg_handle *handle;
    sg_cudnn_conv conv;
    sg_cudnn_builder graph, engine; /* own what the plan was made from, and the plan */
    sg_cudnn_descriptor plan;
    bool has_workspace;
    int scratch_pointer;
} cudnn_call;

/* Handles and plans are for one thread at a time. They are only used to make and capture a plan. */
static pthread_mutex_t in_use = PTHREAD_MUTEX_INITIALIZER;

static int64_t rank_configurations(cudnn_call *call, sg_cudnn_descriptor *configurations) {
    sg_cudnn_builder *b = &call->graph;
    sg_cudnn_descriptor operations[SG_CUDNN_MOST_OPERATIONS];
    int operation_count = sg_cudnn_conv_operations(b, &call->conv, operations);
    sg_cudnn_descriptor graph = SG_CUDNN_CREATE(b, OPERATIONGRAPH);
    SG_CUDNN_SET(b, graph, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, operation_count, operations);
    SG_CUDNN_SET(b, graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &call->handle->value);
    sg_cudnn_finalize(b, graph, "the operation graph");

    sg_cudnn_descriptor heuristics = SG_CUDNN_CREATE(b, ENGINEHEUR);
    SG_CUDNN_LINK(b, heuristics, ENGINEHEUR_OPERATION_GRAPH, graph);
    SG_CUDNN_SET(b, heuristics, ENGINEHEUR_MODE, HEUR_MODE, 1, &(cudnnBackendHeurMode_t){CUDNN_HEUR_MODE_A});
    sg_cudnn_finalize(b, heuristics, "the heuristics");
    for (int i = 0; i < MOST_CONFIGURATIONS; i++) configurations[i] = SG_CUDNN_CREATE(b, ENGINECFG);
    return SG_CUDNN_GET(b, heuristics, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, MOST_CONFIGURATIONS,
                        configurations);
}

/* Whether the engine accumulates in float32, gives the same bits each time, keeps float32 true if asked,
 * keeps an outlier to its own windows, and lets NaN through the activation. */
static bool is_faithful(sg_cudnn_builder *b, sg_cudnn_descriptor engine, bool true_float32,
                        sg_fn activation) {
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = SG_CUDNN_GET(b, engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, SG_COUNT_OF(notes), notes);
    bool keeps_nan = activation == SG_FN_OPERAND;
    for (int64_t i = 0; i < count; i++) {
        if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC ||
            notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION ||
            notes[i] == CUDNN_NUMERICAL_NOTE_WINOGRAD || notes[i] == CUDNN_NUMERICAL_NOTE_FFT ||
            (true_float32 && notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE))
            return false;
        keeps_nan |= notes[i] == CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP;
    }
    return keeps_nan;
}

/* Leaves no plan if the engine turns out not to support the graph. */
static sg_error *try_plan(cudnn_call *call, sg_cudnn_descriptor configuration, sg_cuda_kernel *kernel) {
    sg_cudnn_builder *b = &call->engine;
    sg_cudnn_descriptor plan = SG_CUDNN_CREATE(b, EXECUTION_PLAN);
    SG_CUDNN_LINK(b, plan, EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    SG_CUDNN_SET(b, plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &call->handle->value);
    sg_cudnn_finalize(b, plan, "the execution plan");
    int64_t workspace = 0;
    SG_CUDNN_GET(b, plan, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &workspace);
    if (b->error || workspace > MOST_WORKSPACE) return sg_cudnn_finish_trial(b);
    call->plan = plan;
    call->has_workspace = workspace > 0;
    kernel->scratch_bytes = (size_t)workspace;
    return NULL;
}

/* Making a plan may compile a kernel, so no choice tries another's: each takes every CHOICES-th in the
 * ranking. */
static sg_error *choose_plan(cudnn_call *call, bool true_float32, int choice, sg_cuda_kernel *kernel) {
    sg_cudnn_builder *b = &call->graph;
    sg_cudnn_descriptor configurations[MOST_CONFIGURATIONS];
    int64_t count = rank_configurations(call, configurations), faithful = 0;
    for (int64_t i = 0; i < count && !call->plan; i++) {
        sg_cudnn_descriptor engine = SG_CUDNN_CREATE(b, ENGINE);
        int64_t number = 0;
        SG_CUDNN_GET(b, configurations[i], ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &engine);
        SG_CUDNN_GET(b, engine, ENGINE_GLOBAL_INDEX, INT64, 1, &number);
        if (!is_faithful(b, engine, true_float32, call->conv.epilogue.activation) || b->error ||
            faithful++ % CHOICES != choice)
            continue;
        SG_TRY(try_plan(call, configurations[i], kernel));
        snprintf(kernel->implementation, sizeof kernel->implementation,
                 "cudnn engine %" PRId64 ", rank %" PRId64, number, i);
    }
    return b->error ? sg_cudnn_finish_trial(b) : NULL;
}

static void release(void *prepared) {
    cudnn_call *call = prepared;
    if (!call) return;
    sg_error_free(sg_cudnn_finish(&call->engine));
    sg_error_free(sg_cudnn_finish(&call->graph));
    sg_handle_release(&sg_cudnn_handles, call->handle);
    free(call);
}

static sg_error *prepare(const sg_cuda_target *target, const sg_step *step, int choice,
                         sg_cuda_kernel *kernel, void **prepared) {
    *prepared = NULL;
    sg_cudnn_conv conv;
    if (choice >= CHOICES || !sg_cudnn_match_conv(step, kernel, &conv)) return NULL;
    SG_TRY(sg_cudnn_open());
    cudnn_call *call = calloc(1, sizeof *call);
    if (!call) return sg_out_of_memory();
    call->conv = conv;
    call->scratch_pointer = step->input_count + 1;
    sg_error *error = sg_handle_acquire(&sg_cudnn_handles, &call->handle);
    if (!error) {
        pthread_mutex_lock(&in_use);
        error = choose_plan(call, conv.x.dtype == SG_FLOAT32 && target->precision == SG_PRECISION_F32, choice,
                            kernel);
        pthread_mutex_unlock(&in_use);
    }
    if (error || !call->plan)
        release(call);
    else
        *prepared = call;
    return error;
}

static sg_error *enqueue(void *prepared, CUstream stream, const CUdeviceptr *pointers) {
    const cudnn_call *call = prepared;
    const sg_cudnn_conv *conv = &call->conv;
    void *data[SG_CUDNN_MOST_TENSORS];
    for (int64_t i = 0; i < conv->tensor_count; i++) data[i] = sg_as_pointer(pointers[conv->ids[i]]);
    void *workspace = call->has_workspace ? sg_as_pointer(pointers[call->scratch_pointer]) : NULL;

    sg_cudnn_builder b = {0};
    sg_cudnn_descriptor pack = SG_CUDNN_CREATE(&b, VARIANT_PACK);
    SG_CUDNN_SET(&b, pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, conv->tensor_count, data);
    SG_CUDNN_SET(&b, pack, VARIANT_PACK_UNIQUE_IDS, INT64, conv->tensor_count, conv->ids);
    SG_CUDNN_SET(&b, pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace);
    sg_cudnn_finalize(&b, pack, "the variant pack");
    pthread_mutex_lock(&in_use);
    sg_cudnn_execute(&b, call->handle->value, stream, call->plan, pack);
    pthread_mutex_unlock(&in_use);
    return sg_cudnn_finish(&b);
}

const sg_cuda_library sg_cudnn_library = {"cudnn", prepare, enqueue, release};
