#include "codegen/cuda/stream.h"

#include <stdlib.h>
#include <string.h>

/* Copies go through pinned memory in pieces, so that the host fills one while the device takes the last. */
enum { PIECE_BYTES = 1 << 20, MOST_STAGING_BYTES = 32 << 20, STAGING_ALIGNMENT = 256 };
/* Less is staged in the time that it takes to ask whether it is pinned already. */
enum { FEWEST_DIRECT_BYTES = 16 << 10 };

sg_error *sg_cuda_stream_create(const sg_cuda_device *device, sg_cuda_stream **stream) {
    sg_cuda_stream *made = *stream = calloc(1, sizeof **stream);
    if (!made) return sg_out_of_memory();
    made->device = device;
    /* A blocking stream, so that a run follows the work that fills its inputs on the legacy default stream.
     */
    CUresult result = device->cu->create_stream(&made->handle, CU_STREAM_DEFAULT);
    if (result == CUDA_SUCCESS) result = device->cu->create_event(&made->start, CU_EVENT_DEFAULT);
    if (result == CUDA_SUCCESS) result = device->cu->create_event(&made->end, CU_EVENT_DEFAULT);
    if (result != CUDA_SUCCESS) {
        sg_cuda_stream_free(made);
        *stream = NULL;
    }
    return sg_cuda_check(result, "create a stream");
}

void sg_cuda_stream_free(sg_cuda_stream *stream) {
    const sg_cuda_driver *cu = stream->device->cu;
    if (stream->handle) {
        cu->await_stream(stream->handle);
        cu->destroy_stream(stream->handle);
    }
    if (stream->start) cu->destroy_event(stream->start);
    if (stream->end) cu->destroy_event(stream->end);
    if (stream->staging) cu->free_pinned(stream->staging);
    sg_cuda_free(stream->device, stream->arena);
    free(stream);
}

/* One core moves an eighth of what the bus can. */
static void copy_on_host(const sg_cuda_stream *stream, char *to, const char *from, size_t bytes) {
    enum { MOST_THREADS = 4, SHARE_BYTES = PIECE_BYTES / MOST_THREADS };
    /* A team of one size only, since OpenMP ends the threads that a smaller one leaves out. */
    int threads = bytes == PIECE_BYTES ? (int)sg_min(stream->copy_threads, MOST_THREADS) : 1;
    if (threads <= 1) {
        memcpy(to, from, bytes);
        return;
    }
#pragma omp parallel for num_threads(threads)
    for (size_t done = 0; done < bytes; done += SHARE_BYTES) memcpy(to + done, from + done, SHARE_BYTES);
}

/* Waits for the queued work and delivers the downloads. */
static sg_error *drain(sg_cuda_stream *stream) {
    CUresult result = stream->device->cu->await_stream(stream->handle);
    for (int i = 0; i < stream->download_count && result == CUDA_SUCCESS; i++)
        copy_on_host(stream, stream->downloads[i].to, stream->downloads[i].staged,
                     stream->downloads[i].bytes);
    stream->download_count = 0;
    stream->downloading = false;
    stream->staging_used = 0;
    return sg_cuda_check(result, "finish the run");
}

void sg_cuda_stream_release_arena(sg_cuda_stream *stream) {
    stream->device->cu->await_stream(stream->handle);
    sg_cuda_free(stream->device, stream->arena);
    stream->arena = stream->arena_bytes = 0;
}

sg_error *sg_cuda_stream_reserve(sg_cuda_stream *stream, size_t arena_bytes) {
    if (arena_bytes <= stream->arena_bytes) return NULL;
    SG_TRY(drain(stream));
    /* The old arena goes first, as both may not fit. After a failure the next run reserves again. */
    sg_cuda_stream_release_arena(stream);
    SG_TRY(sg_cuda_allocate(stream->device, arena_bytes, &stream->arena));
    stream->arena_bytes = arena_bytes;
    return NULL;
}

sg_error *sg_cuda_stream_begin(sg_cuda_stream *stream) {
    if (!stream->timed || stream->started) return NULL;
    stream->started = true;
    return sg_cuda_check(stream->device->cu->record_event(stream->start, stream->handle), "start the clock");
}

static sg_error *stage(sg_cuda_stream *stream, size_t bytes, char **staged) {
    const sg_cuda_driver *cu = stream->device->cu;
    bool full = stream->staging_used + bytes > stream->staging_bytes;
    if (full || stream->download_count == SG_CUDA_MOST_DOWNLOADS) SG_TRY(drain(stream));
    if (full && stream->staging_bytes < MOST_STAGING_BYTES) {
        size_t grown = stream->staging_bytes ? stream->staging_bytes * 2 : PIECE_BYTES;
        void *memory;
        SG_TRY(sg_cuda_check(cu->allocate_pinned(&memory, grown, 0), "pin memory"));
        if (stream->staging) cu->free_pinned(stream->staging);
        stream->staging = memory;
        stream->staging_bytes = grown;
    }
    *staged = stream->staging + stream->staging_used;
    stream->staging_used += (size_t)sg_round_up((int64_t)bytes, STAGING_ALIGNMENT);
    return NULL;
}

static sg_error *copy_pinned(sg_cuda_stream *stream, void *to, const void *from, size_t bytes,
                             sg_copy_kind kind) {
    const sg_cuda_driver *cu = stream->device->cu;
    if (kind == SG_COPY_TO_DEVICE)
        return sg_cuda_check(cu->copy_to_device(sg_cuda_address(to), from, bytes, stream->handle),
                             "copy to the GPU");
    stream->downloading = true;
    return sg_cuda_check(cu->copy_to_host(to, sg_cuda_address(from), bytes, stream->handle),
                         "copy from the GPU");
}

static sg_error *copy_piece(sg_cuda_stream *stream, char *to, const char *from, size_t bytes,
                            sg_copy_kind kind) {
    char *staged;
    SG_TRY(stage(stream, bytes, &staged));
    if (kind == SG_COPY_TO_DEVICE) {
        copy_on_host(stream, staged, from, bytes);
        return copy_pinned(stream, to, staged, bytes, kind);
    }
    SG_TRY(copy_pinned(stream, staged, from, bytes, kind));
    stream->downloads[stream->download_count++] = (sg_cuda_download){to, staged, bytes};
    return NULL;
}

static bool is_pinned(const sg_cuda_driver *cu, const void *host, size_t bytes) {
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                       CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    CUdeviceptr address = sg_cuda_address(host), start = 0;
    unsigned type = 0;
    size_t size = 0;
    return cu->describe_pointer(SG_COUNT_OF(questions), questions, (void *[]){&type, &start, &size},
                                address) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_HOST && address >= start && address + bytes <= start + size;
}

sg_error *sg_cuda_stream_copy(sg_cuda_stream *stream, void *to, const void *from, size_t bytes,
                              sg_copy_kind kind) {
    if (bytes == 0) return NULL;
    SG_TRY(sg_cuda_stream_begin(stream));
    if (kind == SG_COPY_WITHIN_DEVICE)
        return sg_cuda_check(stream->device->cu->copy_within_device(
                                 sg_cuda_address(to), sg_cuda_address(from), bytes, stream->handle),
                             "copy on the GPU");
    /* The source may be where an earlier download is going. */
    if (kind == SG_COPY_TO_DEVICE && stream->downloading) SG_TRY(drain(stream));
    if (bytes >= FEWEST_DIRECT_BYTES &&
        is_pinned(stream->device->cu, kind == SG_COPY_TO_DEVICE ? from : to, bytes))
        return copy_pinned(stream, to, from, bytes, kind);
    for (size_t done = 0; done < bytes; done += PIECE_BYTES)
        SG_TRY(copy_piece(stream, (char *)to + done, (const char *)from + done,
                          bytes - done < PIECE_BYTES ? bytes - done : PIECE_BYTES, kind));
    return NULL;
}

void sg_cuda_stream_watch(sg_cuda_stream *stream, sg_cuda_watch *watch) {
    if (watch->linked) return;
    sg_cuda_watch **last = &stream->watches;
    while (*last) last = &(*last)->next;
    *last = watch;
    watch->next = NULL;
    watch->linked = true;
}

void sg_cuda_stream_forget(sg_cuda_stream *stream, sg_cuda_watch *watch) {
    sg_cuda_watch **link = &stream->watches;
    while (*link && *link != watch) link = &(*link)->next;
    if (*link) *link = watch->next;
    watch->linked = false;
}

sg_error *sg_cuda_stream_finish(sg_cuda_stream *stream) {
    const sg_cuda_driver *cu = stream->device->cu;
    bool clocked = stream->started && cu->record_event(stream->end, stream->handle) == CUDA_SUCCESS;
    stream->started = false;
    sg_error *error = drain(stream);
    if (!error && clocked)
        error =
            sg_cuda_check(cu->elapsed_ms(&stream->elapsed_ms, stream->start, stream->end), "read the clock");
    while (stream->watches) {
        sg_cuda_watch *watch = stream->watches;
        if (!error && *watch->status) {
            const sg_node *check = watch->steps[*watch->status - 1].node;
            error = sg_fail(SG_ERR_INVALID, "node '%s': %s", check->source, check->attrs.check.message);
        }
        *watch->status = 0;
        sg_cuda_stream_forget(stream, watch);
    }
    return error;
}
