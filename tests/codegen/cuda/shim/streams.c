/* Streams, events and captures.
 *
 * A stream that defers its work does it at the last moment that CUDA allows: when the host waits for it, or
 * when work that follows it is due. So a missing wait shows as a wrong result. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "shim.h"

/* All that a stream was given before this position. */
typedef struct mark {
    CUstream stream;
    size_t position;
} mark;

/* Work, or else a wait for a mark. */
typedef struct entry {
    CUgraph work;
    mark awaited;
} entry;

/* Never freed, since marks may outlive it. */
struct CUstream_st {
    CUstream next;
    bool blocking, defers;
    entry *entries;
    size_t count, done;
    CUresult failure; /* of deferred work, for the next wait to return */
    CUgraph capture;
    bool captures_globally, capture_broken;
};

struct CUevent_st {
    mark recorded;
    double ms;
};

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct CUstream_st legacy;
static CUstream streams = &legacy;
static _Thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult unlock(CUresult result) {
    pthread_mutex_unlock(&lock);
    return result;
}

static CUstream named(CUstream stream) {
    return stream && stream != CU_STREAM_LEGACY ? stream : &legacy;
}

static mark end_of(CUstream stream) {
    return (mark){stream, stream->count};
}

static void reach(mark goal) {
    for (CUstream stream = goal.stream; stream && stream->done < goal.position;) {
        entry due = stream->entries[stream->done++];
        reach(due.awaited);
        if (!due.work) continue;
        if (!stream->failure) stream->failure = shim_run_graph(due.work);
        cuGraphDestroy(due.work);
    }
}

static void append(CUstream stream, entry added) {
    *SHIM_APPEND(stream->entries, stream->count) = added;
}

static void follow(CUstream stream, mark awaited) {
    if (awaited.stream && awaited.position > awaited.stream->done) append(stream, (entry){NULL, awaited});
}

/* Before anything is queued: the legacy stream and the blocking ones follow each other. */
static CUresult order_with_legacy(CUstream stream) {
    if (stream->blocking) follow(stream, end_of(&legacy));
    for (CUstream other = streams; stream == &legacy && other; other = other->next) {
        if (!other->blocking) continue;
        other->capture_broken |= other->capture != NULL;
        if (other->capture)
            return shim_fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                             "the legacy stream is used during a capture");
        follow(stream, end_of(other));
    }
    return CUDA_SUCCESS;
}

CUresult shim_check_captures(const char *call) {
    CUresult result = CUDA_SUCCESS;
    if (capture_mode != CU_STREAM_CAPTURE_MODE_GLOBAL) return result;
    pthread_mutex_lock(&lock);
    for (CUstream stream = streams; stream; stream = stream->next) {
        if (!stream->capture || !stream->captures_globally) continue;
        stream->capture_broken = true;
        result = shim_fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "%s during a global capture", call);
    }
    return unlock(result);
}

CUresult shim_submit(CUstream stream, CUgraph work) {
    stream = named(stream);
    pthread_mutex_lock(&lock);
    if (stream->capture) {
        shim_chain_graph(stream->capture, work);
        return unlock(cuGraphDestroy(work));
    }
    CUresult result = order_with_legacy(stream);
    if (!result && (stream == &legacy ? shim_setting("SYMGRAPH_SHIM_DEFER", 0) : stream->defers)) {
        append(stream, (entry){work});
        return unlock(result);
    }
    reach(end_of(stream));
    pthread_mutex_unlock(&lock);
    if (!result) result = shim_run_graph(work);
    cuGraphDestroy(work);
    return result;
}

static CUresult await(mark goal) {
    reach(goal);
    CUresult result = goal.stream ? goal.stream->failure : CUDA_SUCCESS;
    if (result) goal.stream->failure = CUDA_SUCCESS;
    return result ? result : shim_fault(false);
}

CUresult shim_await_stream(CUstream stream) {
    pthread_mutex_lock(&lock);
    return unlock(await(end_of(named(stream))));
}

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags) {
    SHIM_NEED_CONTEXT();
    *phStream = SHIM_NEW(struct CUstream_st, 1);
    pthread_mutex_lock(&lock);
    **phStream = (struct CUstream_st){streams, !(Flags & CU_STREAM_NON_BLOCKING),
                                      shim_setting("SYMGRAPH_SHIM_DEFER", 0)};
    streams = *phStream;
    return unlock(CUDA_SUCCESS);
}

CUresult cuStreamDestroy(CUstream hStream) {
    (void)hStream;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream hStream) {
    SHIM_TRY(shim_check_captures(__func__));
    SHIM_TRY(shim_fault(false));
    pthread_mutex_lock(&lock);
    return unlock(named(hStream)->done < named(hStream)->count ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

CUresult cuStreamSynchronize(CUstream hStream) {
    SHIM_TRY(shim_check_captures(__func__));
    if (named(hStream)->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    SHIM_TRY(shim_await_stream(hStream));
    return shim_check_guards();
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned Flags) {
    (void)Flags;
    pthread_mutex_lock(&lock);
    follow(named(hStream), hEvent->recorded);
    return unlock(order_with_legacy(named(hStream)));
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
    if (named(hStream) == &legacy || hStream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    pthread_mutex_lock(&lock);
    hStream->captures_globally = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    hStream->capture_broken = false;
    return unlock(cuGraphCreate(&hStream->capture, 0));
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
    *captureStatus =
        named(hStream)->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
    pthread_mutex_lock(&lock);
    *phGraph = hStream->capture;
    hStream->capture = NULL;
    if (!*phGraph) return unlock(CUDA_ERROR_ILLEGAL_STATE);
    if (!hStream->capture_broken) return unlock(CUDA_SUCCESS);
    cuGraphDestroy(*phGraph);
    *phGraph = NULL;
    return unlock(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags) {
    (void)Flags;
    SHIM_NEED_CONTEXT();
    *phEvent = SHIM_NEW(struct CUevent_st, 1);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
    free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
    if (named(hStream)->capture) return shim_fail(CUDA_ERROR_NOT_SUPPORTED, "an event in a capture");
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    pthread_mutex_lock(&lock);
    CUresult result = order_with_legacy(named(hStream));
    *hEvent =
        (struct CUevent_st){end_of(named(hStream)), (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6};
    return unlock(result);
}

CUresult cuEventSynchronize(CUevent hEvent) {
    SHIM_TRY(shim_check_captures(__func__));
    pthread_mutex_lock(&lock);
    return unlock(await(hEvent->recorded));
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
    *pMilliseconds = (float)(hEnd->ms - hStart->ms);
    return hStart->ms > 0 && hEnd->ms > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}
