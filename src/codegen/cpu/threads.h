/* The OpenMP team that oneDNN and our own loops share. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_THREADS_H
#define SG_CODEGEN_CPU_THREADS_H

#include <stdbool.h>
#include <stdint.h>

/* 1 if so little work would not repay a parallel region, else all of `available`. Never a count in between:
 * GNU OpenMP ends the threads that a smaller team leaves out. */
int sg_threads_for(int available, double cycles);

/* `thread` is below the count given to sg_parallel, and no two calls at a time share it. The team may be
 * smaller than that count, so a result must not depend on how the items are split. Workers compute in the
 * caller's floating-point mode. */
typedef void sg_parallel_body(const void *context, int64_t begin, int64_t end, int thread);
void sg_parallel(int threads, int64_t count, sg_parallel_body *body, const void *context);

/* Calls `work`, all of whose calls of sg_parallel then share one parallel region. It must not lend the team.
 */
void sg_keep_team(int threads, void (*work)(void *context), void *context);
/* Within that: whether runs that shared the cores have ended, so that it pays to begin anew. */
bool sg_team_could_grow(int threads);

/* From begin to end, the calling thread flushes denormals. Runs that share the cores divide their teams by
 * the number of such runs in the process. Runs do not nest. */
void sg_begin_run(bool shares_cores);
void sg_end_run(void);

/* Sets the calling thread's team size, which oneDNN reads, and returns the one before. */
int sg_set_team_size(int threads);

/* During a run: lends oneDNN a team that flushes denormals. Its code is made for one team size, so here the
 * runs that share the cores take turns. */
typedef struct sg_lent_team {
    int threads, callers_size;
    bool has_turn;
} sg_lent_team;
sg_lent_team sg_lend_team(int threads);
void sg_reclaim_team(sg_lent_team team);

#endif
