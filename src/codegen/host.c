#include "codegen/host.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/memory.h"

sg_error *sg_host_allocate(sg_device *device, size_t bytes, void **data) {
    (void)device;
    *data = sg_allocate_aligned(bytes);
    return *data ? NULL : sg_fail(SG_ERR_MEMORY, "out of memory for %zu bytes", bytes);
}

void sg_host_release(sg_device *device, void *data) {
    (void)device;
    free(data);
}

sg_error *sg_host_copy(sg_stream *stream, void *to, const void *from, size_t bytes, sg_copy_kind kind) {
    (void)stream;
    (void)kind;
    if (bytes > 0) memcpy(to, from, bytes);
    return NULL;
}

sg_error *sg_host_finish(sg_stream *stream) {
    (void)stream;
    return NULL;
}

double sg_host_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

sg_error *sg_host_check_deadline(double deadline_ms) {
    if (deadline_ms == 0 || sg_host_now_ms() < deadline_ms) return NULL;
    return sg_fail(SG_ERR_DEADLINE, "the run was stopped at its deadline");
}
