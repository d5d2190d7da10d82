/* The threading state of one run of a program: the workers that it has borrowed from the pool, its deadline
 * and its floating-point mode. It is passed to every parallel loop. Only the thread that began a run starts
 * its loops. */
#pragma once

#include "base/system/deadline.h"
#include "base/system/thread_pool.h"
#include "codegen/cpu/threads/float_mode.h"

typedef struct sg_cpu_run {
    sg_team team;
    /* Workers read the rest, so it lies apart from what each loop writes. */
    _Alignas(64) const sg_deadline *deadline;
    bool shares_cores, is_alone;
    sg_float_mode callers_mode;
    /* Set by whoever runs tasks: working memory of which each thread has so many bytes to itself. */
    char *private_memory;
    int64_t private_bytes;
} sg_cpu_run;

/* Until the run ends, the calling thread computes in SG_MODE_IEEE. Runs that share the cores divide their
 * loops' threads by the number of such runs in the process. The deadline may be NULL. */
sg_cpu_run sg_begin_run(bool shares_cores, const sg_deadline *deadline);
void sg_end_run(sg_cpu_run *run);
/* For one thread within a loop of `run`, whose own loops then stay on it. It needs no end. */
sg_cpu_run sg_run_alone(const sg_cpu_run *run, int thread);

/* Any thread may ask. Once it is true, the step's results are discarded, so a kernel may leave at any point.
 * Loops ask between their items; a kernel asks within an item that can take more than some milliseconds. */
static inline bool sg_run_is_stopped(const sg_cpu_run *run) {
    return sg_deadline_passed(run->deadline);
}

/* As many of the threads as the work repays. */
int sg_threads_for(int available, double cycles);

typedef struct sg_workload {
    int threads;
    int64_t count; /* of items */
    double cycles; /* of all the items, roughly; 0 if unknown */
} sg_workload;

/* ---- For the loops in parallel.h and work_stealing.h ---- */

/* Borrows the threads that the loop can have now, and returns their number. */
int sg_loop_threads(sg_cpu_run *run, sg_workload work);
/* As sg_team_run, in the caller's mode. The workers will also read `inner`, which is the context of the
 * loop's own body, and their lines of `own`, which is optional. */
void sg_run_parts(sg_cpu_run *run, int parts, sg_pool_body *body, const void *context, const void *inner,
                  const void *own);
/* How many of the loop's items take about `cycles`; at least 1. */
int64_t sg_items_within(sg_workload work, double cycles);
