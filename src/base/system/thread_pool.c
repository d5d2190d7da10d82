#include "base/system/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/shape.h"
#include "base/system/affinity.h"
#include "base/system/deadline.h"

enum { MOST_THREADS = 256, SPINS_PER_CLOCK = 32, LINE_BYTES = 64 };
enum { FRESH_PLACES = 3, FRESH_LINES = 3 };
/* Waking from sleep is slow, so a wait sleeps only after `awake_ms`. */
static const double spinning_ms = 0.05, awake_ms = 1;

/* A worker waits while it is IDLE, and its team's caller waits while it is BUSY. It is LATE from when the
 * caller takes an offer back until it next has a core. */
enum { IDLE, OFFERED, BUSY, LATE, DISMISSED, HAS_SLEEPER = 8 };

typedef struct sg_worker {
    _Alignas(64) atomic_uint state;
    /* The offer, which the worker reads only after it has claimed it. */
    int part;
    sg_pool_body *body;
    const void *context;
    _Atomic uintptr_t fresh[FRESH_PLACES + 1]; /* only to prefetch, so read before the claim */

    /* These belong to the team, or to the pool's lock while the worker is in no team. */
    _Alignas(64) struct sg_worker *next;
    pthread_t thread;
    clockid_t cpu_clock;
    cpu_set_t cores, callers_mask;
} worker;

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static worker *idle_workers; /* the latest to be returned come first, as they may still be awake */
static _Thread_local bool is_worker;

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static unsigned state_of(worker *w) {
    return atomic_load_explicit(&w->state, memory_order_acquire) & ~(unsigned)HAS_SLEEPER;
}

static bool change_state(worker *w, unsigned from, unsigned to) {
    return atomic_compare_exchange_strong(&w->state, &from, to);
}

static void set_state(worker *w, unsigned state) {
    if (atomic_exchange(&w->state, state) & HAS_SLEEPER) syscall(SYS_futex, &w->state, FUTEX_WAKE_PRIVATE, 1);
}

/* False if the time ran out first. */
static bool spin_while(worker *w, unsigned state, double ms) {
    for (double start = 0;;) {
        for (int i = 0; i < SPINS_PER_CLOCK; i++, relax())
            if (state_of(w) != state) return true;
        double now = sg_now_ms();
        if (start == 0) start = now;
        if (now - start >= ms) return false;
    }
}

/* May return early. The limit is optional. */
static void sleep_while(worker *w, unsigned state, const struct timespec *limit) {
    change_state(w, state, state | HAS_SLEEPER);
    syscall(SYS_futex, &w->state, FUTEX_WAIT_PRIVATE, state | HAS_SLEEPER, limit);
}

/* After a short spin, it gives way to any thread that wants its core. */
static void wait_for_offer(worker *w) {
    if (spin_while(w, IDLE, spinning_ms)) return;
    for (double end = sg_now_ms() + awake_ms; sg_now_ms() < end; sched_yield())
        if (spin_while(w, IDLE, 0)) return;
    sleep_while(w, IDLE, NULL);
}

// NOLINTBEGIN(performance-no-int-to-ptr)
static void fetch_fresh_lines(worker *w) {
    for (int i = 0; i < FRESH_PLACES; i++) {
        uintptr_t first = atomic_load_explicit(&w->fresh[i], memory_order_relaxed);
        for (uintptr_t line = 0; first && line < FRESH_LINES; line++)
            __builtin_prefetch((const void *)(first + line * LINE_BYTES));
    }
    __builtin_prefetch((const void *)atomic_load_explicit(&w->fresh[FRESH_PLACES], memory_order_relaxed), 1);
}
// NOLINTEND(performance-no-int-to-ptr)

static void *serve(void *argument) {
    is_worker = true;
    for (worker *w = argument; state_of(w) != DISMISSED; wait_for_offer(w)) {
        if (state_of(w) == LATE) change_state(w, LATE, IDLE);
        fetch_fresh_lines(w);
        if (!change_state(w, OFFERED, BUSY)) continue;
        w->body(w->context, w->part, w->part);
        set_state(w, IDLE);
    }
    return NULL;
}

/* NULL if the system has no thread to spare. */
static worker *start_worker(void) {
    worker *w = aligned_alloc(_Alignof(worker), sizeof *w);
    if (!w) return NULL;
    *w = (worker){0};
    /* The host's signals are for the host's threads. Faults must still reach their handlers. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < SG_COUNT_OF(faults); i++) sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&w->thread, NULL, serve, w);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        free(w);
        return NULL;
    }
    pthread_getcpuclockid(w->thread, &w->cpu_clock);
    pthread_setname_np(w->thread, "symgraph");
    return w;
}

/* Finding the usable cores can be slow, so it is repeated only when the caller's own mask has changed. */
static void move_to_callers_cores(worker *workers) {
    cpu_set_t mask, cores;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0) return;
    while (workers && CPU_EQUAL(&workers->callers_mask, &mask)) workers = workers->next;
    if (!workers || !sg_usable_cores(&cores)) return;
    for (worker *w = workers; w; w = w->next) {
        pthread_setaffinity_np(w->thread, sizeof cores, &cores);
        w->callers_mask = mask;
        w->cores = cores;
    }
}

/* The link that follows the first `count` workers. */
static worker **link_after(worker **link, int count) {
    for (; count > 0; count--) link = &(*link)->next;
    return link;
}

static void borrow_workers(sg_team *team, int count) {
    worker **first = link_after(&team->workers, team->worker_count), **end = first;
    pthread_mutex_lock(&pool_lock);
    for (; team->worker_count < count && idle_workers; team->worker_count++, end = &(*end)->next) {
        *end = idle_workers;
        idle_workers = idle_workers->next;
    }
    pthread_mutex_unlock(&pool_lock);
    for (; team->worker_count < count && (*end = start_worker()); team->worker_count++) end = &(*end)->next;
    *end = NULL;
    move_to_callers_cores(*first);
}

static void return_workers(sg_team *team, int kept) {
    worker **first = link_after(&team->workers, kept), **end = link_after(first, team->worker_count - kept);
    pthread_mutex_lock(&pool_lock);
    *end = idle_workers;
    idle_workers = *first;
    pthread_mutex_unlock(&pool_lock);
    *first = NULL;
    team->worker_count = kept;
}

/* Moves the late workers to the end, and returns the number of the others. */
static int count_punctual(sg_team *team) {
    worker *late = NULL, **late_end = &late, **link = &team->workers;
    int punctual = 0;
    for (worker *w; (w = *link);) {
        if (state_of(w) == LATE) {
            *link = w->next;
            *late_end = w;
            late_end = &w->next;
        } else {
            punctual++;
            link = &w->next;
        }
    }
    *late_end = NULL;
    *link = late;
    return punctual;
}

int sg_team_resize(sg_team *team, int threads, bool is_brief) {
    int count = is_worker ? 0 : (int)sg_min(sg_max(threads, 1), MOST_THREADS) - 1;
    if (count > team->worker_count) borrow_workers(team, count);
    if (count < team->worker_count) return_workers(team, count);
    return 1 + (is_brief ? count_punctual(team) : team->worker_count);
}

void sg_team_release(sg_team *team) {
    if (team->worker_count > 0) return_workers(team, 0);
}

static int64_t nanoseconds(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* Spins for a while. The caller's own clock shows whether the system counts such short times at all. */
static bool has_lost_its_core(worker *w) {
    int64_t workers = nanoseconds(w->cpu_clock), own = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    return !spin_while(w, BUSY, spinning_ms) && nanoseconds(w->cpu_clock) == workers &&
           nanoseconds(CLOCK_THREAD_CPUTIME_ID) > own;
}

/* A worker that another process has pushed aside would go on only after a time slice of several
 * milliseconds. So it finishes its part on the caller's core. */
static void lend_core(worker *w) {
    cpu_set_t here = {0};
    int core = sched_getcpu();
    if (!CPU_ISSET(core, &w->cores)) return;
    CPU_SET(core, &here);
    pthread_setaffinity_np(w->thread, sizeof here, &here);
    while (state_of(w) == BUSY) sleep_while(w, BUSY, NULL);
    pthread_setaffinity_np(w->thread, sizeof w->cores, &w->cores);
}

/* The caller never yields, as that would hand the rest of its time slice to another process. */
static void wait_for_part(worker *w) {
    if (spin_while(w, BUSY, spinning_ms)) return;
    for (double end = sg_now_ms() + awake_ms; state_of(w) == BUSY;) {
        if (has_lost_its_core(w)) lend_core(w);
        if (state_of(w) == BUSY && sg_now_ms() > end)
            sleep_while(w, BUSY, &(struct timespec){.tv_nsec = 1000000});
    }
}

void sg_team_run(sg_team *team, int parts, sg_pool_body *body, const void *context) {
    worker *w = team->workers;
    for (int part = 1; part < parts; part++, w = w->next) {
        w->part = part;
        w->body = body;
        w->context = context;
        for (int i = 0; i < FRESH_PLACES; i++)
            atomic_store_explicit(&w->fresh[i], (uintptr_t)team->fresh.shared[i], memory_order_relaxed);
        atomic_store_explicit(&w->fresh[FRESH_PLACES],
                              (uintptr_t)team->fresh.own + (uintptr_t)part * LINE_BYTES,
                              memory_order_relaxed);
        set_state(w, OFFERED);
    }
    const worker *end = w;
    body(context, 0, 0);
    for (w = team->workers; w != end; w = w->next)
        if (state_of(w) == OFFERED && change_state(w, OFFERED, LATE)) body(context, w->part, 0);
    for (w = team->workers; w != end; w = w->next) wait_for_part(w);
}

typedef struct loop {
    _Atomic int64_t *next;
    int64_t count;
    sg_pool_body *body;
    const void *context;
} loop;

static void claim_items(const void *context, int64_t part, int thread) {
    const loop *l = context;
    if (part == 0) l->body(l->context, 0, thread);
    for (int64_t item; (item = atomic_fetch_add_explicit(l->next, 1, memory_order_relaxed)) < l->count;)
        l->body(l->context, item, thread);
}

void sg_parallel_for(int threads, int64_t count, sg_pool_body *body, const void *context) {
    if (count <= 0) return;
    _Atomic int64_t next = 1;
    sg_team team = {0};
    int parts = sg_team_resize(&team, (int)sg_min(threads, count), false);
    sg_team_run(&team, parts, claim_items, &(loop){&next, count, body, context});
    sg_team_release(&team);
}

void sg_thread_pool_before_fork(void) {
    pthread_mutex_lock(&pool_lock);
    for (worker *w = idle_workers; w; w = w->next) set_state(w, DISMISSED);
    while (idle_workers) {
        worker *w = idle_workers;
        idle_workers = w->next;
        pthread_join(w->thread, NULL);
        free(w);
    }
}

void sg_thread_pool_after_fork(void) {
    pthread_mutex_unlock(&pool_lock);
}
