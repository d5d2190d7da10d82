#include "base/system/fork.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/system/deadline.h"
#include "base/system/thread_pool.h"

/* A fork waits for a limited time, because the call that it waits for may depend on the forking thread. */
enum { PATIENCE_SECONDS = 5, FORKING = 1 << 30 };

/* The number of threads with a hold, plus FORKING. As one word it needs no ordering between holders, which
 * would hide their races from ThreadSanitizer. */
static atomic_uint state;
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER; /* held throughout a fork */
static _Thread_local unsigned depth;
static bool gave_up;
/* Written only in a new child process, while it still has one thread. */
static bool inconsistent;
static unsigned generation;

bool sg_hold_forks(void) {
    if (inconsistent) return false;
    if (depth++ > 0) return true;
    while (atomic_fetch_add_explicit(&state, 1, memory_order_relaxed) & FORKING) {
        atomic_fetch_sub_explicit(&state, 1, memory_order_relaxed);
        pthread_mutex_lock(&fork_lock);
        pthread_mutex_unlock(&fork_lock);
    }
    return true;
}

sg_error *sg_allow_forks(sg_error *result) {
    if (--depth == 0) atomic_fetch_sub_explicit(&state, 1, memory_order_release);
    return result;
}

sg_error *sg_fork_refusal(void) {
    return sg_fail(SG_ERR_UNSUPPORTED,
                   "symgraph cannot be used in this process: it was forked during a call that did not end "
                   "within %d seconds",
                   PATIENCE_SECONDS);
}

unsigned sg_fork_generation(void) {
    return generation;
}

sg_error *sg_device_lost_in_fork(void) {
    return sg_fail(SG_ERR_DEVICE,
                   "CUDA cannot be used in a process that was forked after its parent had used "
                   "it: fork before creating a CUDA session");
}

static bool holders_leave(void) {
    double end = sg_now_ms() + 1e3 * PATIENCE_SECONDS;
    while (atomic_load(&state) != FORKING) {
        if (depth > 0 || sg_now_ms() > end) return false;
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return true;
}

static void before_fork(void) {
    pthread_mutex_lock(&fork_lock);
    atomic_fetch_or(&state, FORKING);
    gave_up = !holders_leave();
    sg_thread_pool_before_fork();
}

static void in_parent(void) {
    sg_thread_pool_after_fork();
    atomic_fetch_and(&state, ~(unsigned)FORKING);
    pthread_mutex_unlock(&fork_lock);
}

static void in_child(void) {
    sg_thread_pool_after_fork();
    inconsistent |= gave_up;
    generation++;
    atomic_store(&state, depth > 0);
    pthread_mutex_unlock(&fork_lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}
