#include "codegen/cpu/threads.h"

#include <omp.h>
#include <stdbool.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "base/shape.h"

/* Several times what waking a team and waiting for it costs. */
static const double parallel_cycles = 30000;

int sg_threads_for(int available, double cycles) {
    return cycles >= parallel_cycles ? available : 1;
}

void sg_parallel(int threads, int64_t count, sg_parallel_body *body, const void *context) {
    if (threads == 1 || count == 1) {
        body(context, 0, count, 0);
        return;
    }
#pragma omp parallel num_threads(threads)
    {
        int thread = omp_get_thread_num(), team = omp_get_num_threads();
        int64_t share = count / team, extra = count % team;
        int64_t begin = thread * share + sg_min(thread, extra), end = begin + share + (thread < extra);
        if (begin < end) body(context, begin, end, thread);
    }
}

int sg_set_team_size(int threads) {
    int before = omp_get_max_threads();
    if (threads != before) omp_set_num_threads(threads);
    return before;
}

#if defined(__SSE__)
enum { FLUSHING = 0x8040 }; /* results flush to zero, and operands count as zero */

static uint64_t get_mode(void) {
    return _mm_getcsr();
}

static void set_mode(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { FLUSHING = 1 << 24 };

static uint64_t get_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
enum { FLUSHING = 0 };

static uint64_t get_mode(void) {
    return 0;
}

static void set_mode(uint64_t mode) {
    (void)mode;
}
#endif

/* The workers also serve the caller's own parallel regions, so each gets its mode back. One that started
 * during the run inherited the flushing mode and has none saved. */
static _Thread_local struct {
    bool valid;
    uint64_t mode;
} saved;

static void flush(const void *context, int64_t begin, int64_t end, int thread) {
    (void)context, (void)begin, (void)end, (void)thread;
    saved.valid = true;
    saved.mode = get_mode();
    set_mode(saved.mode | FLUSHING);
}

static void restore(const void *callers_mode, int64_t begin, int64_t end, int thread) {
    (void)begin, (void)end, (void)thread;
    set_mode(saved.valid ? saved.mode : *(const uint64_t *)callers_mode);
    saved.valid = false;
}

uint64_t sg_flush_denormals(int threads) {
    sg_parallel(threads, threads, flush, NULL);
    return saved.mode;
}

void sg_restore_denormals(int threads, uint64_t callers_mode) {
    sg_parallel(threads, threads, restore, &callers_mode);
}
