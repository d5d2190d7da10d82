#include "codegen/cpu/threads.h"

#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "base/shape.h"
#include "codegen/cpu/crew.h"

/* Several times what waking a team and waiting for it costs. */
static const double parallel_cycles = 30000;

/* A fork waits for runs to end, so a child finds these unused. */
static atomic_int sharing_runs;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_sharing;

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

int sg_threads_for(int available, double cycles) {
    return cycles >= parallel_cycles ? available : 1;
}

static int team_size(int threads) {
    if (threads == 1 || !is_sharing) return threads;
    return (int)sg_max(threads / atomic_load_explicit(&sharing_runs, memory_order_relaxed), 1);
}

static int64_t start_of_part(int64_t count, int part, int parts) {
    return count / parts * part + sg_min(part, count % parts);
}

/* The workers also serve the caller's own parallel regions, so each gets its mode back. One that starts here
 * inherits the caller's, which must therefore be the one from before the run. */
static _Thread_local uint64_t mode_before_run;
static _Thread_local bool in_run;

/* The crew that this thread leads, and the size that it asked for. */
static _Thread_local sg_crew *own_crew;
static _Thread_local int asked_size;

typedef struct stretch {
    void (*work)(void *context);
    void *context;
    uint64_t mode;
} stretch;

static void lead(sg_crew *crew, void *context) {
    const stretch *s = context;
    own_crew = crew;
    set_mode(s->mode);
    s->work(s->context);
    own_crew = NULL;
}

void sg_keep_team(int threads, void (*work)(void *context), void *context) {
    asked_size = team_size(threads);
    if (asked_size == 1) {
        work(context);
    } else {
        stretch s = {work, context, get_mode()};
        if (in_run) set_mode(mode_before_run);
        sg_crew_gather(asked_size, lead, &s);
    }
    asked_size = 0;
}

bool sg_team_could_grow(int threads) {
    return team_size(threads) > asked_size;
}

typedef struct job {
    int64_t count;
    sg_parallel_body *body;
    const void *context;
    int parts;
    uint64_t mode;
} job;

static void run_part(const void *context, int part, int thread) {
    const job *j = context;
    uint64_t own_mode = get_mode();
    set_mode(j->mode);
    j->body(j->context, start_of_part(j->count, part, j->parts), start_of_part(j->count, part + 1, j->parts),
            thread);
    set_mode(own_mode);
}

static void split(void *context) {
    job *j = context;
    j->parts = own_crew ? (int)sg_min(j->parts, sg_crew_size(own_crew)) : 1;
    if (j->parts > 1)
        sg_crew_run(own_crew, j->parts, run_part, j);
    else
        j->body(j->context, 0, j->count, 0);
}

void sg_parallel(int threads, int64_t count, sg_parallel_body *body, const void *context) {
    int parts = (int)sg_min(team_size(threads), count);
    if (parts <= 1) {
        body(context, 0, count, 0);
        return;
    }
    job j = {count, body, context, parts, get_mode()};
    if (asked_size)
        split(&j);
    else
        sg_keep_team(threads, split, &j);
}

void sg_begin_run(bool shares_cores) {
    in_run = true;
    mode_before_run = get_mode();
    set_mode(mode_before_run | FLUSHING);
    is_sharing = shares_cores;
    if (is_sharing) atomic_fetch_add_explicit(&sharing_runs, 1, memory_order_relaxed);
}

void sg_end_run(void) {
    if (is_sharing) atomic_fetch_sub_explicit(&sharing_runs, 1, memory_order_relaxed);
    in_run = is_sharing = false;
    set_mode(mode_before_run);
}

int sg_set_team_size(int threads) {
    int before = omp_get_max_threads();
    if (threads != before) omp_set_num_threads(threads);
    return before;
}

/* oneDNN opens its own regions, so the workers keep the flushing mode until they are reclaimed. */
static void set_workers_flushing(int threads, bool flushing) {
    uint64_t callers_mode = mode_before_run;
    set_mode(callers_mode);
#pragma omp parallel num_threads(threads)
    {
        bool is_worker = omp_get_thread_num() > 0;
        /* A worker that oneDNN started has no mode of its own to go back to. */
        if (is_worker && (flushing || !in_run)) mode_before_run = flushing ? get_mode() : callers_mode;
        if (is_worker) in_run = flushing;
        set_mode(mode_before_run | (in_run ? FLUSHING : 0));
    }
}

sg_lent_team sg_lend_team(int threads) {
    sg_lent_team team = {threads, sg_set_team_size(threads), team_size(threads) < threads};
    if (team.has_turn) pthread_mutex_lock(&turn);
    if (threads > 1) set_workers_flushing(threads, true);
    return team;
}

void sg_reclaim_team(sg_lent_team team) {
    if (team.threads > 1) set_workers_flushing(team.threads, false);
    if (team.has_turn) pthread_mutex_unlock(&turn);
    sg_set_team_size(team.callers_size);
}
