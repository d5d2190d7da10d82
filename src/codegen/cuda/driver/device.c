#include "codegen/cuda/driver/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static sg_error *describe(sg_cuda_device *device) {
    const sg_cuda_driver *cu = device->cu;
    int major = 0, minor = 0, kilohertz = 0;
    const struct {
        CUdevice_attribute attribute;
        int *value;
    } facts[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &device->target.multiprocessors},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &device->target.shared_bytes},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &kilohertz},
    };
    for (size_t i = 0; i < SG_COUNT_OF(facts); i++)
        SG_TRY(sg_cuda_check(cu->device_attribute(facts[i].value, facts[i].attribute, device->handle),
                             "describe the GPU"));
    device->target.arch = major * 10 + minor;
    device->target.chains_layers = sg_cuda_architecture_of(device->target.arch)->calibrated;
    device->target.megahertz = (int)sg_max(kilohertz / 1000, 1);
    return sg_cuda_check(cu->device_name(device->name, sizeof device->name, device->handle), "name the GPU");
}

static sg_error *choose_for_new_sizes(sg_cuda_device *device) {
    static const char variable[] = "SYMGRAPH_CUDA_ANY_SIZE";
    const char *wish = secure_getenv(variable);
    device->specialises = sg_cuda_architecture_of(device->target.arch)->specialises;
    if (!wish || !*wish) return NULL;
    device->specialises = strcmp(wish, "0") == 0;
    return device->specialises || strcmp(wish, "1") == 0
               ? NULL
               : sg_fail(SG_ERR_INVALID, "%s must be 0 or 1, not '%s'", variable, wish);
}

/* So that the kernels for older GPUs can be tried on a newer one. */
static sg_error *pretend(sg_cuda_device *device) {
    static const char variable[] = "SYMGRAPH_CUDA_ARCH";
    const char *name = secure_getenv(variable);
    if (!name || !*name) return NULL;
    sg_cuda_device *older;
    sg_error *error = sg_cuda_device_imagine(name, &older);
    if (error) return sg_error_context(error, "%s", variable);
    sg_cuda_target card = older->target, *own = &device->target;
    sg_cuda_device_close(older);
    if (card.arch > own->arch || (card.arch == 90 && own->arch != 90))
        return sg_fail(SG_ERR_INVALID, "%s: a GPU of sm_%d cannot run the kernels for %s", variable,
                       own->arch, name);
    own->arch = card.arch;
    own->chains_layers = card.chains_layers;
    if (own->shared_bytes > card.shared_bytes) own->shared_bytes = card.shared_bytes;
    device->pretends = true;
    return NULL;
}

static sg_error *connect_to(sg_cuda_device *device, int index) {
    SG_TRY(sg_cuda_open_driver(&device->cu));
    const sg_cuda_driver *cu = device->cu;
    int count = 0;
    SG_TRY(sg_cuda_check(cu->device_count(&count), "count the GPUs"));
    if (index < 0 || index >= count)
        return sg_fail(SG_ERR_DEVICE, "there is no GPU number %d: the driver shows %d", index, count);
    SG_TRY(sg_cuda_check(cu->device(&device->handle, index), "find the GPU"));
    SG_TRY(describe(device));
    SG_TRY(choose_for_new_sizes(device));
    SG_TRY(pretend(device));
    SG_TRY(sg_cuda_check(cu->version(&device->driver_version), "tell its version"));
    SG_TRY(sg_cuda_check(cu->retain_context(&device->context, device->handle), "open the GPU"));
    sg_cuda_scope scope = sg_cuda_enter(device);
    CUresult result = cu->create_stream(&device->uploads, CU_STREAM_NON_BLOCKING);
    sg_cuda_leave(scope);
    return sg_cuda_check(result, "create a stream");
}

sg_error *sg_cuda_device_open(int index, sg_cuda_device **device) {
    *device = calloc(1, sizeof **device);
    if (!*device) return sg_out_of_memory();
    sg_error *error = connect_to(*device, index);
    if (error) {
        sg_cuda_device_close(*device);
        *device = NULL;
    }
    return error;
}

sg_error *sg_cuda_device_imagine(const char *arch, sg_cuda_device **device) {
    static const char prefix[] = "sm_";
    *device = NULL;
    const char *number = strncmp(arch, prefix, strlen(prefix)) == 0 ? arch + strlen(prefix) : "";
    size_t digits = strspn(number, "0123456789");
    if (digits < 2 || digits > 3 || number[digits] || number[0] == '0')
        return sg_fail(SG_ERR_INVALID,
                       "there is no architecture '%s': name one such as sm_75, sm_80 or sm_90", arch);
    *device = calloc(1, sizeof **device);
    if (!*device) return sg_out_of_memory();
    (*device)->target = sg_cuda_usual_card((int)strtol(number, NULL, 10));
    return NULL;
}

void sg_cuda_device_close(sg_cuda_device *device) {
    if (!device) return;
    if (device->uploads) {
        sg_cuda_scope scope = sg_cuda_enter(device);
        device->cu->destroy_stream(device->uploads);
        sg_cuda_leave(scope);
    }
    /* The context stays for the next model, as with CUDA's own runtime: making one takes a third of a second.
     */
    free(device);
}

/* If this fails, so does the next call, which reports it. */
sg_cuda_scope sg_cuda_enter(const sg_cuda_device *device) {
    sg_cuda_scope scope = {device->cu, CU_STREAM_CAPTURE_MODE_RELAXED};
    if (!scope.cu) return scope;
    scope.cu->push_context(device->context);
    scope.cu->swap_capture_mode(&scope.callers_mode);
    return scope;
}

void sg_cuda_leave(sg_cuda_scope scope) {
    if (!scope.cu) return;
    CUcontext ours;
    scope.cu->swap_capture_mode(&scope.callers_mode);
    scope.cu->pop_context(&ours);
}

sg_error *sg_cuda_allocate(const sg_cuda_device *device, size_t bytes, CUdeviceptr *address) {
    *address = 0;
    CUresult result = device->cu->allocate(address, bytes ? bytes : 1);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return sg_fail(SG_ERR_MEMORY, "out of memory on the GPU: %zu more bytes were needed", bytes);
    return sg_cuda_check(result, "allocate memory");
}

void sg_cuda_free(const sg_cuda_device *device, CUdeviceptr address) {
    if (address) device->cu->free(address);
}

sg_error *sg_cuda_upload(const sg_cuda_device *device, const void *data, size_t bytes, CUdeviceptr *address) {
    SG_TRY(sg_cuda_allocate(device, bytes, address));
    CUresult result =
        bytes ? device->cu->copy_to_device(*address, data, bytes, device->uploads) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS) result = device->cu->await_stream(device->uploads);
    if (result != CUDA_SUCCESS) {
        sg_cuda_free(device, *address);
        *address = 0;
    }
    return sg_cuda_check(result, "copy to the GPU");
}
