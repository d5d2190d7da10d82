/* MXNet 1.9's prediction interface, served by symgraph. Link with -lsymgraph_predict in place of -lmxnet.
 * docs/migrating.md lists the few differences.
 *
 * A call returns 0, or -1 after an error. A handle is used by one thread at a time; different handles may be
 * used at once, and freed in any order. No argument is needed after its call.
 *
 * Shapes come as two arrays: input i has the dimensions from shape_data[shape_starts[i]] up to, but not
 * including, shape_data[shape_starts[i + 1]]. A device type is 1 for the CPU and 2 for a GPU. A dtype is 0
 * float32, 1 float64, 2 float16, 3 uint8, 4 int32, 5 int8, 6 int64 or 7 bool. */
#ifndef MXNET_C_PREDICT_API_H_
#define MXNET_C_PREDICT_API_H_

#include <stdbool.h>
#include <stdint.h>

#ifndef MXNET_DLL
#define MXNET_DLL __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t mx_uint;
typedef float mx_float;
typedef void *PredictorHandle;
typedef void *NDListHandle;
typedef void *NDArrayHandle;

/* The message of the calling thread's latest error, valid until its next one. */
MXNET_DLL const char *MXGetLastError(void);

/* Creates a predictor from the text of a -symbol.json file and the bytes of a .params file. Variables that
 * the .params file lacks start as zeros. */
MXNET_DLL int MXPredCreate(const char *symbol_json, const void *params, int params_size, int device_type,
                           int device_id, uint32_t input_count, const char **input_names,
                           const uint32_t *shape_starts, const uint32_t *shape_data, PredictorHandle *out);
/* As MXPredCreate, but also takes the dtypes of inputs that are not float32. */
MXNET_DLL int MXPredCreateEx(const char *symbol_json, const void *params, int params_size, int device_type,
                             int device_id, uint32_t input_count, const char **input_names,
                             const uint32_t *shape_starts, const uint32_t *shape_data, uint32_t dtype_count,
                             const char **dtype_names, const int *dtypes, PredictorHandle *out);
/* Computes the named nodes in place of the graph's heads: "fc1" stands for "fc1_output". */
MXNET_DLL int MXPredCreatePartialOut(const char *symbol_json, const void *params, int params_size,
                                     int device_type, int device_id, uint32_t input_count,
                                     const char **input_names, const uint32_t *shape_starts,
                                     const uint32_t *shape_data, uint32_t output_count,
                                     const char **output_names, PredictorHandle *out);
/* Fills `out` with `thread_count` handles that share one copy of the weights. */
MXNET_DLL int MXPredCreateMultiThread(const char *symbol_json, const void *params, int params_size,
                                      int device_type, int device_id, uint32_t input_count,
                                      const char **input_names, const uint32_t *shape_starts,
                                      const uint32_t *shape_data, int thread_count, PredictorHandle *out);
/* Creates another handle, for other shapes, that shares the weights. */
MXNET_DLL int MXPredReshape(uint32_t input_count, const char **input_names, const uint32_t *shape_starts,
                            const uint32_t *shape_data, PredictorHandle handle, PredictorHandle *out);
MXNET_DLL int MXPredFree(PredictorHandle handle);

/* `*dims` is valid until this function is next called on the handle. */
MXNET_DLL int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t **dims, uint32_t *rank);
/* Writes to dtypes[index], not to dtypes[0]. */
MXNET_DLL int MXPredGetOutputType(PredictorHandle handle, uint32_t index, int *dtypes);

/* In these two, `data` holds exactly `count` elements of the tensor's own dtype, whatever the pointer's type.
 */
MXNET_DLL int MXPredSetInput(PredictorHandle handle, const char *name, const float *data, uint32_t count);
MXNET_DLL int MXPredGetOutput(PredictorHandle handle, uint32_t index, float *data, uint32_t count);

MXNET_DLL int MXPredForward(PredictorHandle handle);
/* Step 0 runs the whole graph, and sets `*steps_left` to 0. */
MXNET_DLL int MXPredPartialForward(PredictorHandle handle, int step, int *steps_left);

/* `array` is a `const sg_tensor *` on the host, valid during the call. */
typedef void (*PredMonitorCallback)(const char *name, NDArrayHandle array, void *context);
/* From now on a forward pass reports each node's outputs and, with `monitor_all`, the variables too. */
MXNET_DLL int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback, void *context,
                                       bool monitor_all);

/* The arrays of an .nd or .params file, as float32. */
MXNET_DLL int MXNDListCreate(const char *bytes, int size, NDListHandle *out, uint32_t *count);
/* The list owns what this points to. An array without a name is named "". */
MXNET_DLL int MXNDListGet(NDListHandle handle, uint32_t index, const char **name, const float **data,
                          const uint32_t **dims, uint32_t *rank);
MXNET_DLL int MXNDListFree(NDListHandle handle);

#ifdef __cplusplus
}
#endif

#endif
