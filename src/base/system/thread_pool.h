/* The library's one pool of worker threads. Safe on any thread.
 *
 * A caller starts on its work at once, and waits only for work that a worker has claimed. So it may get fewer
 * threads than it asked for, or do everything itself: no part of the work may wait for another part to start.
 * Work that a worker hands to the pool runs on that worker alone.
 *
 * Workers start when they are first needed, run on the caller's cores (see sg_usable_cores), and take no
 * signals. They end before a fork, and both processes start new ones. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `thread` is below the number of threads asked for, and no two calls at a time share it. The caller is 0. */
typedef void sg_pool_body(const void *context, int64_t item, int thread);

/* Calls `body` once for each item below `count`, and returns when all are done. Threads claim the items in
 * order, one at a time. Item 0 runs on the calling thread. */
void sg_parallel_for(int threads, int64_t count, sg_pool_body *body, const void *context);

/* What the workers will read of the memory that the caller has just written. They fetch all of it at once,
 * where following the pointers would wait for another core's cache at each. Any may be NULL. */
typedef struct sg_fresh_lines {
    const void *shared[3]; /* each starts three cache lines */
    const char *own;       /* a line for each thread */
} sg_fresh_lines;

/* A team is the workers that one thread has borrowed for a series of jobs. The same part of each job goes to
 * the same worker, whose cache is then warm. A team starts zeroed, and only the borrowing thread uses it. */
typedef struct sg_team {
    struct sg_worker *workers;
    int worker_count;
    sg_fresh_lines fresh; /* for the next job; the borrower may set it */
} sg_team;

/* Borrows or returns workers. The result is the number of threads that the team now has, the caller included,
 * from 1 to `threads`. If the job `is_brief`, it leaves out workers that were too late for their last job and
 * have not been scheduled since, because they would be late again. */
int sg_team_resize(sg_team *team, int threads, bool is_brief);
/* Calls `body` for each item below `parts`, which is at most the team's size: on the thread of that number,
 * or on the caller if that thread is late. */
void sg_team_run(sg_team *team, int parts, sg_pool_body *body, const void *context);
/* Returns all the workers. */
void sg_team_release(sg_team *team);

/* For the fork handlers. The first ends the idle workers and locks the pool, and the second unlocks it. */
void sg_thread_pool_before_fork(void);
void sg_thread_pool_after_fork(void);
