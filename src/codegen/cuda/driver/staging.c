#include "codegen/cuda/driver/staging.h"

#include <stdatomic.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/shape.h"
#include "base/system/thread_pool.h"

enum {
    MOST_THREADS = 8,        /* one core copies about an eighth of what the bus can move */
    PIECE_BYTES = 128 << 10, /* that a thread claims at a time */
    /* Each call of the driver costs about as much as moving 200 KB. */
    UPLOAD_CHUNK_BYTES = 1 << 20,
    DOWNLOAD_CHUNK_BYTES = 2 << 20,
    LEAST_BYTES = 1 << 20,
    ALIGNMENT = 256,
    CACHE_LINE = 64,
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static size_t parts_of(size_t bytes, size_t part_bytes) {
    return (bytes + part_bytes - 1) / part_bytes;
}

bool sg_cuda_staging_fits(const sg_cuda_staging *staging, size_t bytes) {
    return staging->used + bytes <= staging->bytes &&
           (size_t)staging->download_count + parts_of(bytes, DOWNLOAD_CHUNK_BYTES) <= SG_CUDA_MOST_DOWNLOADS;
}

sg_error *sg_cuda_staging_grow(sg_cuda_staging *staging, size_t bytes) {
    size_t grown = LEAST_BYTES;
    while (grown < smaller(bytes, SG_CUDA_MOST_STAGED)) grown *= 2;
    if (grown <= staging->bytes) return NULL;
    void *memory;
    SG_TRY(sg_cuda_check(staging->cu->allocate_pinned(&memory, grown, 0), "pin memory"));
    if (staging->memory) staging->cu->free_pinned(staging->memory);
    staging->memory = memory;
    staging->bytes = grown;
    return NULL;
}

void sg_cuda_staging_release(sg_cuda_staging *staging) {
    if (staging->memory) staging->cu->free_pinned(staging->memory);
    for (int i = 0; i < SG_CUDA_MOST_DOWNLOADS; i++)
        if (staging->downloads[i].arrived) staging->cu->destroy_event(staging->downloads[i].arrived);
    *staging = (sg_cuda_staging){staging->cu, staging->threads};
}

static char *take(sg_cuda_staging *staging, size_t bytes) {
    char *staged = staging->memory + staging->used;
    staging->used += parts_of(bytes, ALIGNMENT) * ALIGNMENT;
    return staged;
}

/* Non-temporal stores do not first read the lines that they overwrite, which saves a third of the traffic. */
static void copy_past_caches(char *to, const char *from, size_t bytes) {
    size_t done = 0;
#ifdef __SSE2__
    done = smaller(-(uintptr_t)to % CACHE_LINE, bytes);
    memcpy(to, from, done);
    for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
        const __m128i *line = (const __m128i *)(from + done);
#pragma GCC unroll 4
        for (size_t i = 0; i < CACHE_LINE / sizeof *line; i++)
            _mm_stream_si128((__m128i *)(to + done) + i, _mm_loadu_si128(line + i));
    }
    _mm_sfence();
#endif
    memcpy(to + done, from + done, bytes - done);
}

typedef struct host_copy {
    char *to;
    const char *from;
    size_t bytes;
} host_copy;

static void copy_piece(const void *context, int64_t piece, int thread) {
    (void)thread;
    const host_copy *copy = context;
    size_t start = (size_t)piece * PIECE_BYTES, bytes = smaller(copy->bytes - start, PIECE_BYTES);
    if (copy->bytes > PIECE_BYTES)
        copy_past_caches(copy->to + start, copy->from + start, bytes);
    else
        memcpy(copy->to, copy->from, bytes);
}

static void for_each_piece(const sg_cuda_staging *staging, size_t bytes, sg_pool_body *body,
                           const void *context) {
    sg_parallel_for((int)sg_min(staging->threads, MOST_THREADS), (int64_t)parts_of(bytes, PIECE_BYTES), body,
                    context);
}

/* ---- Uploads ---- */

typedef struct upload {
    host_copy copy;
    atomic_bool filled[SG_CUDA_MOST_STAGED / PIECE_BYTES];
    /* The rest is the calling thread's, which alone calls the driver. */
    const sg_cuda_driver *cu;
    CUstream stream;
    CUdeviceptr to;
    size_t ready, sent;
    CUresult result;
} upload;

static void send_ready(upload *job, size_t least_bytes) {
    while (job->ready < job->copy.bytes &&
           atomic_load_explicit(&job->filled[job->ready / PIECE_BYTES], memory_order_acquire))
        job->ready = smaller(job->ready + PIECE_BYTES, job->copy.bytes);
    size_t bytes = job->ready - job->sent;
    if (bytes < least_bytes || job->result != CUDA_SUCCESS) return;
    job->result = job->cu->copy_to_device(job->to + job->sent, job->copy.to + job->sent, bytes, job->stream);
    job->sent = job->ready;
}

static void stage_piece(const void *context, int64_t piece, int thread) {
    upload *job = (upload *)context;
    copy_piece(&job->copy, piece, thread);
    atomic_store_explicit(&job->filled[piece], true, memory_order_release);
    if (thread == 0) send_ready(job, UPLOAD_CHUNK_BYTES);
}

sg_error *sg_cuda_staging_upload(sg_cuda_staging *staging, CUdeviceptr to, const char *from, size_t bytes,
                                 CUstream stream) {
    upload job = {{take(staging, bytes), from, bytes}, .cu = staging->cu, .stream = stream, .to = to};
    for_each_piece(staging, bytes, stage_piece, &job);
    send_ready(&job, 1);
    return sg_cuda_check(job.result, "copy to the GPU");
}

/* ---- Downloads ---- */

static bool is_whole_chunk(const sg_cuda_download *download) {
    return download->bytes == DOWNLOAD_CHUNK_BYTES;
}

static CUresult queue_download(const sg_cuda_driver *cu, sg_cuda_download *download, CUdeviceptr from,
                               CUstream stream) {
    CUresult result = cu->copy_to_host((char *)download->staged, from, download->bytes, stream);
    if (result != CUDA_SUCCESS || !is_whole_chunk(download)) return result;
    if (!download->arrived) result = cu->create_event(&download->arrived, CU_EVENT_DISABLE_TIMING);
    return result == CUDA_SUCCESS ? cu->record_event(download->arrived, stream) : result;
}

sg_error *sg_cuda_staging_download(sg_cuda_staging *staging, char *to, CUdeviceptr from, size_t bytes,
                                   CUstream stream) {
    for (size_t done = 0; done < bytes; done += DOWNLOAD_CHUNK_BYTES) {
        sg_cuda_download *download = &staging->downloads[staging->download_count];
        download->to = to + done;
        download->bytes = smaller(bytes - done, DOWNLOAD_CHUNK_BYTES);
        download->staged = take(staging, download->bytes);
        SG_TRY(
            sg_cuda_check(queue_download(staging->cu, download, from + done, stream), "copy from the GPU"));
        staging->download_count++;
    }
    return NULL;
}

static void deliver(const sg_cuda_staging *staging, const sg_cuda_download *download) {
    for_each_piece(staging, download->bytes, copy_piece,
                   &(host_copy){download->to, download->staged, download->bytes});
}

/* A whole chunk goes to its place, with the small ones before it, while the bus moves the next. */
CUresult sg_cuda_staging_drain(sg_cuda_staging *staging, CUstream stream) {
    const sg_cuda_download *next = staging->downloads, *end = next + staging->download_count;
    for (const sg_cuda_download *chunk = next; chunk < end; chunk++)
        if (is_whole_chunk(chunk) && staging->cu->await_event(chunk->arrived) == CUDA_SUCCESS)
            while (next <= chunk) deliver(staging, next++);
    CUresult result = staging->cu->await_stream(stream);
    while (result == CUDA_SUCCESS && next < end) deliver(staging, next++);
    staging->download_count = 0;
    staging->used = 0;
    return result;
}
