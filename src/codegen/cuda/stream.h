/* A session's CUDA stream, with its arena, its pinned staging memory and its clock. One thread at a time. */
#ifndef SG_CODEGEN_CUDA_STREAM_H
#define SG_CODEGEN_CUDA_STREAM_H

#include "codegen/cuda/device.h"

/* Where a program's failed check shows. While its work is queued it is linked into the stream. */
typedef struct sg_cuda_watch {
    struct sg_cuda_watch *next;
    bool linked;
    volatile uint32_t *status; /* pinned: 0, or the failed step's number plus 1 */
    const sg_step *steps;
} sg_cuda_watch;

typedef struct sg_cuda_download {
    void *to;
    const void *staged;
    size_t bytes;
} sg_cuda_download;

enum { SG_CUDA_MOST_DOWNLOADS = 64 };

typedef struct sg_cuda_stream {
    const sg_cuda_device *device;
    CUstream handle;
    CUdeviceptr arena;
    size_t arena_bytes;

    int copy_threads;
    char *staging;
    size_t staging_used, staging_bytes;
    sg_cuda_download downloads[SG_CUDA_MOST_DOWNLOADS];
    int download_count;
    bool downloading; /* also straight into the caller's pinned memory */

    sg_cuda_watch *watches;

    CUevent start, end;
    bool timed, started;
    float elapsed_ms;
} sg_cuda_stream;

sg_error *sg_cuda_stream_create(const sg_cuda_device *device, sg_cuda_stream **stream);
void sg_cuda_stream_free(sg_cuda_stream *stream);
/* The arena may move. */
sg_error *sg_cuda_stream_reserve(sg_cuda_stream *stream, size_t arena_bytes);
/* Waits for the queued work, whose errors a later call reports. */
void sg_cuda_stream_release_arena(sg_cuda_stream *stream);
/* Called before work is queued: starts the clock if it is wanted and not running. */
sg_error *sg_cuda_stream_begin(sg_cuda_stream *stream);
void sg_cuda_stream_watch(sg_cuda_stream *stream, sg_cuda_watch *watch);
void sg_cuda_stream_forget(sg_cuda_stream *stream, sg_cuda_watch *watch);

/* As in sg_backend. */
sg_error *sg_cuda_stream_copy(sg_cuda_stream *stream, void *to, const void *from, size_t bytes,
                              sg_copy_kind kind);
sg_error *sg_cuda_stream_finish(sg_cuda_stream *stream);

#endif
